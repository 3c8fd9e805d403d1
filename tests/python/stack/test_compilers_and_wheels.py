"""Each program reads or writes one element too far if its argument is 1."""

import pytest

from harness import places_in

PYCUDA = """
import sys, numpy, pycuda.autoinit
from pycuda import compiler, gpuarray
module = compiler.SourceModule("__global__ void twice(float* x, int by) { x[threadIdx.x + by] *= 2; }")
x = gpuarray.to_gpu(numpy.ones(20, numpy.float32))
module.get_function("twice")(x, numpy.int32(sys.argv[1]), block=(20, 1, 1))  # launch
assert (x.get() == 2).all() or sys.argv[1] == "1"
"""

TAICHI = """
import sys, taichi as ti
ti.init(arch=ti.cuda, enable_fallback=False, offline_cache=False, device_memory_GB=0.1)
@ti.kernel
def number(x: ti.types.ndarray(), by: int):
    for i in range(77):
        x[i + by] = i
x = ti.ndarray(ti.i32, 77)
number(x, int(sys.argv[1]))  # launch
assert x[76] == 76 - int(sys.argv[1])
"""

TILELANG = """
import sys, tilelang, tilelang.language as T, torch
@tilelang.jit(out_idx=[1], pass_configs={"tl.disable_safe_memory_legalize": True})
def shifted(by):
    @T.prim_func
    def kernel(x: T.Tensor((96,), "float32"), y: T.Tensor((96,), "float32")):
        with T.Kernel(1, threads=96):
            y[T.get_thread_binding()] = x[T.get_thread_binding() + by]
    return kernel
x = torch.arange(96.0, device="cuda")
y = shifted(int(sys.argv[1]))(x)  # launch
assert sys.argv[1] == "1" or torch.equal(x, y)
"""

CUPY = """
import sys, cupy
twice = cupy.RawKernel('extern "C" __global__ void twice(float* x, int by) { x[threadIdx.x + by] *= 2; }', "twice")
x = cupy.ones(20, "f")
twice((1,), (20,), (x, cupy.int32(sys.argv[1])))  # launch
assert sys.argv[1] == "1" or cupy.sort(x).sum() == 40
"""

TORCHVISION = """
import sys, torch, torchvision
image, box = torch.rand(1, 1, 6, 6), torch.tensor([[int(sys.argv[1]), 1, 1, 4, 5.0]])  # it starts with a batch index
got = torchvision.ops.roi_align(image.cuda(), box.cuda(), 2).cpu()  # launch
assert sys.argv[1] == "1" or torch.allclose(got, torchvision.ops.roi_align(image, box, 2))
"""

BITSANDBYTES = """
import sys, torch
from bitsandbytes import functional
x = torch.randn(32, 64, device="cuda")
packed, state = functional.quantize_4bit(x, quant_type="nf4")
state.absmax = state.absmax[: 32 - int(sys.argv[1])].clone()
got = functional.dequantize_4bit(packed, state)  # launch
assert sys.argv[1] == "1" or (got - x).abs().mean() < 0.1
"""

PROGRAMS = {name.lower(): text for name, text in list(globals().items()) if name.isupper()}


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_bug_is_found_and_its_twin_is_silent(python, name, tmp_path):
    text = PROGRAMS[name]
    caches = {"TILELANG_CACHE_DIR": str(tmp_path), "PYCUDA_CACHE_DIR": str(tmp_path), "TI_SKIP_VERSION_CHECK": "ON"}
    fixed, bug = (python(text, argument, env=caches) for argument in "01")
    assert fixed.clean and fixed.report["stats"]["launches"] > 0, str(fixed)
    launch = next(number for number, line in enumerate(text.splitlines(), 1) if line.endswith("# launch"))
    assert set(bug.kinds) == {"out-of-bounds"}, str(bug)
    assert ("script.py", launch) in places_in(*bug.findings[0]["sites"]), str(bug)
    assert {path.name for path in tmp_path.iterdir()} <= {"warpgrind"}
