"""The corners of the runtime's rules, and the variables that change what a program sees."""

import os
import sys
from pathlib import Path

import pytest

from harness import BUILD, nvcc

DATA = Path(__file__).parent / "data"
COUNT = (
    "import ctypes; cuda = ctypes.CDLL('libcuda.so.1'); count = ctypes.c_int(); started = cuda.cuInit(0);"
    "cuda.cuDeviceGetCount(ctypes.byref(count)); print(started, count.value)"
)


def test_the_corners_are_as_on_a_real_gpu(compile, run):
    if not list(Path(nvcc()).resolve().parent.parent.glob("lib*/libcudart.so.13")):
        pytest.skip("the answers were recorded with CUDA 13")
    driver = (f"-L{BUILD / 'lib' / 'warpgrind'}", "-l:libcuda.so.1", "-lwarpgrind")
    result = run(compile("data/corners.cu", *driver), options=["--check", "none"])
    assert result.stdout == (DATA / "corners.txt").read_text()


@pytest.mark.parametrize(("flags", "answer"), [((), "too large\n"), (("-maxrregcount=64",), "fits\n")])
def test_ptxas_gives_the_registers_of_a_kernel_that_has_only_ptx(compile, run, flags, answer):
    program = compile("data/hungry.cu", "-gencode=arch=compute_80,code=compute_80", *flags)
    assert run(program, env={"PATH": f"{Path(nvcc()).parent}:{os.environ['PATH']}"}).stdout == answer


@pytest.mark.parametrize(
    ("visible", "answer", "status"),
    [
        ("1", "0 1", 0),
        ("2, 0x,", "0 2", 0),
        ("0,7,1", "0 1", 0),
        ("GPU-8932f937,GPU-5b1c", "0 2", 0),
        ("", "100 0", 0),
        ("-1", "100 0", 0),
        ("0,0", "101 0", 0),
        ("3", "100 0", 125),
    ],
)
def test_visible_devices(run, visible, answer, status):
    result = run(sys.executable, "-c", COUNT, options=["--devices", "3"], env={"CUDA_VISIBLE_DEVICES": visible})
    assert (result.stdout.strip(), result.status) == (answer, status), str(result)


@pytest.mark.parametrize("name", ["conditional_answers", "device_answers"])
def test_conditional_nodes_and_the_device_runtime_answer_as_on_an_h100(compile, run, name):
    if not list(Path(nvcc()).resolve().parent.parent.glob("lib*/libcudart.so.13")):
        pytest.skip("the answers were recorded with CUDA 13")
    result = run(compile(f"data/{name}.cu", "-rdc=true"), options=["--check", "none"])
    assert result.stdout == (DATA / f"{name}.txt").read_text()
    assert result.complete, str(result)
