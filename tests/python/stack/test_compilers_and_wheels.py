"""Each program reads or writes one element too far if its argument is 1."""

import pytest

from harness import places_in

PYCUDA = """
import sys, numpy, pycuda.autoinit
from pycuda import compiler, gpuarray
module = compiler.SourceModule("__global__ void twice(float* x, int by) { x[threadIdx.x + by] *= 2; }")
x = gpuarray.to_gpu(numpy.ones(20, numpy.float32))
module.get_function("twice")(x, numpy.int32(sys.argv[1]), block=(20, 1, 1))  # here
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
number(x, int(sys.argv[1]))  # here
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
y = shifted(int(sys.argv[1]))(x)  # here
assert sys.argv[1] == "1" or torch.equal(x, y)
"""

CUTE_DSL = """
import sys, cutlass, cutlass.cute as cute, torch
from cutlass.cute.runtime import from_dlpack
@cute.kernel
def fill(x: cute.Tensor, by: cutlass.Int32):
    x[cute.arch.thread_idx()[0] + by] = 2.0  # here
@cute.jit
def start(x: cute.Tensor, by: cutlass.Int32):
    fill(x, by).launch(grid=(1, 1, 1), block=(20, 1, 1))
x = torch.ones(20, device="cuda")
start(from_dlpack(x), int(sys.argv[1]))
assert sys.argv[1] == "1" or (x == 2).all()
"""

CUTILE = """
import sys, cuda.tile as ct, torch
@ct.kernel
def fill(x, by):
    ct.scatter(x, ct.arange(32, dtype=ct.int32) + by, 2.0, check_bounds=False)  # here
x = torch.ones(32, device="cuda")
ct.launch(torch.cuda.current_stream(), (1,), fill, (x, int(sys.argv[1])))
assert sys.argv[1] == "1" or (x == 2).all()
"""

CUPY = """
import sys, cupy
twice = cupy.RawKernel('extern "C" __global__ void twice(float* x, int by) { x[threadIdx.x + by] *= 2; }', "twice")
x = cupy.ones(20, "f")
twice((1,), (20,), (x, cupy.int32(sys.argv[1])))  # here
assert sys.argv[1] == "1" or cupy.sort(x).sum() == 40
"""

TORCHVISION = """
import sys, torch, torchvision
image, box = torch.rand(1, 1, 6, 6), torch.tensor([[int(sys.argv[1]), 1, 1, 4, 5.0]])  # it starts with a batch index
got = torchvision.ops.roi_align(image.cuda(), box.cuda(), 2).cpu()  # here
assert sys.argv[1] == "1" or torch.allclose(got, torchvision.ops.roi_align(image, box, 2))
"""

BITSANDBYTES = """
import sys, torch
from bitsandbytes import functional
x = torch.randn(32, 64, device="cuda")
packed, state = functional.quantize_4bit(x, quant_type="nf4")
state.absmax = state.absmax[: 32 - int(sys.argv[1])].clone()
got = functional.dequantize_4bit(packed, state)  # here
assert sys.argv[1] == "1" or (got - x).abs().mean() < 0.1
"""

PROGRAMS = {name.lower(): text for name, text in list(globals().items()) if name.isupper()}


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_bug_is_found_and_its_twin_is_silent(python, name, tmp_path):
    text = PROGRAMS[name]
    caches = {f"{each}_CACHE_DIR": str(tmp_path) for each in ("TILELANG", "PYCUDA", "CUTE_DSL", "CUDA_TILE")}
    # The release of cuTile's compiler that goes with PyTorch's toolkit knows no Hopper.
    settings = {"env": caches | {"TI_SKIP_VERSION_CHECK": "ON"}, "options": ["--arch=sm_80"] * (name == "cutile")}
    fixed, bug = (python(text, argument, **settings) for argument in "01")
    assert fixed.clean and fixed.report["stats"]["launches"] > 0, str(fixed)
    line_number = next(number for number, line in enumerate(text.splitlines(), 1) if line.endswith("# here"))
    assert set(bug.kinds) == {"out-of-bounds"}, str(bug)
    assert ("script.py", line_number) in places_in(*bug.findings[0]["sites"]), str(bug)
    assert {path.name for path in tmp_path.iterdir()} <= {"warpgrind"}


def test_the_race_in_torchvisions_nms_is_no_error(python):
    result = python("""
import torch, torchvision
corners, scores = torch.rand(150, 2) * 20, torch.rand(150)
boxes = torch.cat([corners, corners + 6], 1)
assert torch.equal(torchvision.ops.nms(boxes.cuda(), scores.cuda(), 0.4).cpu(), torchvision.ops.nms(boxes, scores, 0.4))
""")
    assert result.status == 0 and {each["severity"] for each in result.findings} == {"warning"}, str(result)


def test_an_operator_that_reaches_its_cuda_kernel_directly_is_served(python):
    result = python("""
import torch
x, powers = torch.ones(3, device="cuda", requires_grad=True), torch.tensor([0, 1, 3], device="cuda", dtype=torch.int32)
y = torch.ldexp(x, powers)
y.sum().backward()
assert y.tolist() == x.grad.tolist() == x.detach().ldexp_(powers).tolist() == [1, 2, 8]
""")
    assert result.clean, str(result)


def test_quack_tunes_a_product_without_timing_it(python, tmp_path):
    text = """
import torch
from quack.gemm_interface import gemm
a, b = (torch.randn(shape, device="cuda", dtype=torch.bfloat16) for shape in [(136, 72), (72, 200)])
torch.testing.assert_close(gemm(a, b), a @ b, atol=0.1, rtol=0.02)
"""
    result = python(text, env={"WARPGRIND_QUACK_CONFIGS": "2", "QUACK_CACHE_DIR": str(tmp_path)})
    assert result.clean and result.report["stats"]["launches"] == 3, str(result)
    assert "only 2 of the configurations" in result.stderr, str(result)


@pytest.mark.parametrize("arch", ["sm_90a", "sm_100a"])
def test_flash_attention_4_is_right_and_silent(python, tmp_path, arch):
    text = """
import torch
from flash_attn.cute import flash_attn_func
q, k, v, g = (torch.randn(1, 150, 2, 64, device="cuda", dtype=torch.bfloat16, requires_grad=True) for _ in range(4))
heads_first = (x.float().transpose(1, 2) for x in (q, k, v))
wanted = torch.nn.functional.scaled_dot_product_attention(*heads_first, is_causal=True).transpose(1, 2).bfloat16()
results = [(o, *torch.autograd.grad(o, (q, k, v), g)) for o in (flash_attn_func(q, k, v, causal=True)[0], wanted)]
torch.testing.assert_close(*results, atol=0.05, rtol=0.02)
"""
    cache = {"FLASH_ATTENTION_CUTE_DSL_CACHE_ENABLED": "1", "FLASH_ATTENTION_CUTE_DSL_CACHE_DIR": str(tmp_path)}
    for _ in ("compiled", "cached"):
        result = python(text, env=cache, options=["--arch", arch])
        assert result.clean and result.report["stats"]["launches"] >= 3, str(result)
        assert [path.name for path in tmp_path.iterdir()] == ["warpgrind"] and any(tmp_path.rglob("*.o"))
