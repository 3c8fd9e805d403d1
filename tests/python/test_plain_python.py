"""Python with no framework."""


def test_ctypes_reaches_the_runtime(python):
    result = python(
        "import ctypes\n"
        "runtime, pointer = ctypes.CDLL('libcudart.so.13'), ctypes.c_void_p()\n"
        "print(runtime.cudaMalloc(ctypes.byref(pointer), ctypes.c_size_t(64)))\n"
    )
    assert (result.stdout, result.kinds) == ("0\n", ["leak"]), str(result)


def test_each_row_of_the_table_has_an_adapter_and_is_alone_in_its_runs(python):
    result = python(
        "from pathlib import Path\n"
        "from warpgrind import adapters\n"
        "stems = [Path(adapters.__file__).parent / name.replace('.', '/') for _, name, _ in adapters.TABLE]\n"
        "print([stem for stem in stems if not stem.is_dir() and not stem.with_suffix('.py').exists()])\n"
        "for run in (adapters.CPU, adapters.GPU | adapters.DEEP_CHECKS):\n"
        "    modules = [module for module, _, runs in adapters.TABLE if runs & run]\n"
        "    print(len(modules) - len(set(modules)))\n"
    )
    assert result.stdout == "[]\n0\n0\n", str(result)
