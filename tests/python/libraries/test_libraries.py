"""NVIDIA's libraries as the frameworks load and call them."""

import re
import subprocess
import sysconfig
from pathlib import Path

from harness import BUILD


def test_pytorchs_handle_multiplies_on_the_current_stream_and_within_each_tensor(python):
    result = python("data/torch_handle.py")
    assert (result.stdout, result.kinds, result.complete) == ("True\n", ["out-of-bounds"], True), str(result)
    assert "`cublasGemmEx` writes 30 bytes" in result.findings[0]["message"]


def test_cupys_products_and_transforms_equal_numpys(python):
    result = python("data/cupy_libraries.py")
    assert result.clean, str(result)


def test_the_runtime_of_cuda_bindings_is_the_engines(python):
    result = python("""
from cuda.bindings import runtime
status, pointer = runtime.cudaMalloc(64)
print(int(status), *(int(runtime.cudaMemset(pointer, 0, size)[0]) for size in (64, 65)))
runtime.cudaFree(pointer)
""")
    assert (result.stdout, result.kinds, result.complete) == ("0 0 1\n", ["out-of-bounds"], True), str(result)


def test_each_function_of_the_installed_runtime_exists():
    def exports(library):
        listing = subprocess.run(["nm", "-D", "--defined-only", library], capture_output=True, text=True, check=True)
        return set(re.findall(r" T (\w+)", listing.stdout))

    (theirs,) = Path(sysconfig.get_path("purelib")).glob("nvidia/*/lib/libcudart.so.*")
    assert len(exports(theirs)) > 300
    assert exports(theirs) <= exports(BUILD / "lib/warpgrind" / theirs.name)
