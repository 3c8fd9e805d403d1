"""Holds the table of calls to CUDA's headers, to the code, and to what the libraries export."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from harness import BUILD, ROOT, nvcc

DATA = Path(__file__).parent / "data"
LIBRARIES = BUILD / "lib" / "warpgrind"
ON_CPU, ON_GPU = LIBRARIES / "libwarpgrind.so", LIBRARIES / "gpu" / "libwarpgrind-gpu.so"

ROWS = re.findall(r"^WG_(\w+)_CALL\((\w+), (\w+), (.*)\)$", (ROOT / "src/preload/calls/rows.inc").read_text(), re.M)


def names_of(wanted_api, leave_out=None):
    """With their twins. `leave_out` is a word for the last column."""
    return {
        name + suffix
        for api, name, twin, rest in ROWS
        if api == wanted_api and not (leave_out and rest.split(", ")[-1].startswith(leave_out))
        for suffix in {"", f"_{twin.lower()}"} - {"_none"}
    }


def output_of(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


def exports_of(library, pattern):
    return set(re.findall(rf" T ({pattern}\w+)", output_of("nm", "-D", "--defined-only", library)))


def newest(pattern):
    """A file or folder of the newest release on PyPI."""
    if "WARPGRIND_TEST_NEWEST" not in os.environ:
        pytest.skip("`make test-ecosystem` fetches the newest release")
    (path,) = Path(os.environ["WARPGRIND_TEST_NEWEST"]).glob(f"nvidia/*/{pattern}")
    return path


@pytest.fixture(params=["toolkit", "newest"])
def header_text(request, tmp_path):
    source = tmp_path / "headers.c"
    source.write_text("#include <cuda.h>\n#include <cuda_runtime_api.h>\n")
    compiler = ("cc", f"-I{newest('include')}") if request.param == "newest" else (nvcc(),)
    return lambda *flags: output_of(*compiler, "-E", *flags, source)


def test_every_export_of_the_newest_runtime_exists():
    runtime = newest("lib/libcudart.so.*")
    theirs = exports_of(runtime, "_*cuda")
    assert len(theirs) > 250
    assert theirs - exports_of(LIBRARIES / runtime.name, "_*cuda") == set()


def test_each_row_of_the_driver_has_a_version_that_the_newest_headers_give_it():
    declared = set(re.findall(r"\*PFN_(cu\w+)_v(\d+)(?:_pt..)?\)", newest("include/cudaTypedefs.h").read_text()))
    known = {name for name, _ in declared}
    ours = {(name.split("_")[0], rest.split(",")[0]) for api, name, _, rest in ROWS if api == "DRIVER"}
    assert len(ours & declared) > 400
    assert {row for row in ours if row[0] in known and int(row[1]) >= 12000} - declared == set()


@pytest.mark.parametrize("flag", ["-DNOTHING", "-DCUDA_API_PER_THREAD_DEFAULT_STREAM", "-D__CUDA_API_VERSION_INTERNAL"])
def test_every_function_of_the_headers_has_a_row(flag, header_text):
    text = header_text(flag)
    driver = set(re.findall(r"CUresult\s+(cu[A-Z]\w+)\s*\(", text))
    runtime = set(re.findall(r"\bextern\b[^;(){}]*\b(cuda[A-Z]\w+)\s*\(", text))
    assert min(len(driver), len(runtime)) > 250
    assert driver - names_of("DRIVER") <= {"cuGetProcAddress_v2_ptsz"}  # the header defines that one itself
    assert runtime - names_of("RUNTIME") == set()


@pytest.mark.parametrize("library", [ON_CPU, ON_GPU], ids=["cpu", "gpu"])
def test_each_modelled_row_has_code_and_all_code_has_such_a_row(library):
    script = (
        "import ctypes; faults = ctypes.CDLL(None).warpgrindTableFaults; faults.restype = ctypes.c_char_p;"
        "print(faults().decode(), end='')"
    )
    assert output_of(sys.executable, "-c", script, env={**os.environ, "LD_PRELOAD": str(library)}) == ""


TRANSFERS = ("Memcpy", "Memset")
# The calls whose code leaves out its last parameters, each with the reason why that is harmless.
UNREAD = {
    **dict.fromkeys(
        ["cudaLibraryLoadData", "cudaLibraryLoadFromFile", "cuLibraryLoadData", "cuLibraryLoadFromFile"],
        "the library's options spare the driver a copy of the image, or serve unified functions, which are gaps",
    ),
    **dict.fromkeys(
        [name.format(kind) for name in ("cuGraphAdd{}Node", "cuGraphExec{}NodeSetParams") for kind in TRANSFERS],
        "the context chooses who moves the bytes, and all contexts share one address space",
    ),
    **dict.fromkeys(["cudaGraphDebugDotPrint", "cuGraphDebugDotPrint"], "the flags only add detail to a drawing"),
    "cuOccupancyMaxPotentialBlockSizeWithFlags": "the flags concern a cache that no supported GPU turns off",
}


def test_no_parameter_is_dropped_without_a_reason(header_text):
    script = (
        "import ctypes; counts = ctypes.CDLL(None).warpgrindParameterCounts; counts.restype = ctypes.c_char_p;"
        "print(counts().decode(), end='')"
    )
    lines = output_of(sys.executable, "-c", script, env={**os.environ, "LD_PRELOAD": str(ON_CPU)}).splitlines()
    text = header_text()
    column = 2 if "cudaMemDiscardBatchAsync" in text else 1  # it came with CUDA 13
    taken = {words[0]: int(words[column]) for words in map(str.split, lines)}
    declared = {
        name: 0 if parameters.strip() == "void" else parameters.count(",") + 1
        for name, parameters in re.findall(r"\b(cu(?:da)?[A-Z]\w+)\s*\(([^()]*)\)\s*;", text)
        if name in taken
    }
    assert len(declared) > 400
    assert {name for name, count in declared.items() if taken[name] < count} == UNREAD.keys() & declared.keys()


@pytest.mark.parametrize(
    ("pattern", "table"),
    [(r"\bcudaLaunchAttribute(?!Ignore)(\w+)\s*=", "launch_attributes"), (r"\bCU_JIT_(\w+) = ", "jit_options")],
)
def test_every_attribute_and_option_of_the_headers_has_a_rule(pattern, table, header_text):
    names = set(re.findall(pattern, header_text()))
    names = {name for name in names if not name.startswith(("INPUT_", "NUM_", "CACHE_OPTION_"))}
    assert len(names) > 8
    assert names - set(re.findall(r'"(\w+)"', (ROOT / f"src/device/code/{table}.cpp").read_text())) == set()


def test_the_libraries_export_what_the_rows_say():
    assert exports_of(ON_CPU, "cu[A-Z]") == names_of("DRIVER")
    assert exports_of(ON_GPU, "cu[A-Z]") == names_of("DRIVER", leave_out="HARMLESS")
    for major in (12, 13):
        assert exports_of(LIBRARIES / f"libcudart.so.{major}", "_*cuda") == names_of("RUNTIME")


def test_a_call_of_a_later_driver_fails_by_name_and_is_not_offered(run):
    script = """
import ctypes
driver, found = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
def find(name, version):
    driver.cuGetProcAddress_v2(name, ctypes.byref(found), version, ctypes.c_uint64(0), None)
    return found.value
print(find(b"cuGraphGetId", 13050), find(b"cuGraphAddNode", 13050) == find(b"cuGraphAddNode", 13000))
print(driver.cuGraphGetId(None, None))
"""
    result = run(sys.executable, "-c", script)
    assert (result.stdout, result.status) == ("None True\n801\n", 125)
    assert "`cuGraphGetId`: this call needs a driver newer than CUDA 13.0" in result.stderr


@pytest.fixture(scope="module")
def newer_driver(tmp_path_factory):
    folder = tmp_path_factory.mktemp("driver")
    flags = ("-shared", "-fPIC", "-Wl,-Bsymbolic,-soname,libcuda.so.1")
    output_of("cc", *flags, DATA / "newer_driver.c", "-o", folder / "libcuda.so.1")
    return {"LD_LIBRARY_PATH": str(folder)}


@pytest.mark.parametrize(
    ("arguments", "stdout", "gap"),
    [
        ("address cuDeviceGetCount count", "0 1\n", None),
        ("address cuIpcOpenMemHandle fail_to_open", "1 65\n", None),
        ("address cuNewerThanTheTable never", "", None),
        ("address cuIpcOpenMemHandle open", "0 65\n", None),
        ("dlsym cuIpcOpenMemHandle_v2 open", "0 65\n", None),
        ("address cuNewerThanTheTable sum", "0 127.5\n", "cuNewerThanTheTable"),
        ("dlsym cuNewerThanTheTable sum", "0 127.5\n", "cuNewerThanTheTable"),
        ("address cuMemcpy sum", "0 127.5\n", "cuMemcpy"),
    ],
)
def test_on_a_gpu_each_call_reaches_the_driver_and_a_gap_is_named(run, newer_driver, arguments, stdout, gap):
    script = DATA / "use_newer_driver.py"
    result = run(sys.executable, script, *arguments.split(), options=["--on", "gpu"], env=newer_driver)
    assert result.stdout == stdout, str(result)
    assert set(re.findall(r"`(\w+)` is not followed on a GPU", result.stderr)) == {gap} - {None}, str(result)
    assert gap is None or (result.status, result.complete) == (125, False)
    assert ("memory was shared between processes" in result.stderr) == arguments.endswith(" open")
