from importlib.util import find_spec
from pathlib import Path

import pytest

from harness import compile_cuda, places_in

DATA = Path(__file__).parent / "data"

OPERATIONS = """
import jax, jax.numpy as jnp, numpy as np
a = np.random.default_rng(1).standard_normal((19, 33)).astype(np.float32)
loss = lambda w, row: jax.nn.logsumexp(jax.nn.gelu(w @ row))
for function in [
    lambda x: jax.vmap(jax.grad(loss), (None, 0))(x, x),
    lambda x: jax.lax.scan(lambda total, row: (total + row, total), x[0], x)[1],
    lambda x: jax.lax.top_k(x, 3)[0] + jnp.sort(x)[:, :3],
    lambda x: jnp.fft.irfft(jnp.fft.rfft(x)),
    lambda x: jnp.where(x > 0, jnp.log(x), 0).at[jnp.array([1, 1])].add(1),
]:
    got, wanted = (jax.jit(function)(jax.device_put(a, jax.devices(kind)[0])) for kind in ("cuda", "cpu"))
    np.testing.assert_allclose(got, wanted, atol=0.1)
"""

CUSTOM_CALL = """
import ctypes, sys, jax, jax.numpy as jnp, numpy as np
jax.ffi.register_ffi_target("shift", jax.ffi.pycapsule(ctypes.CDLL(sys.argv[1]).Shift), platform="CUDA")
def shift(x, by=0):
    return jax.ffi.ffi_call("shift", jax.ShapeDtypeStruct(x.shape, x.dtype))(x, by=np.int32(by), means=sys.argv[3])
# The faulty call reads a temporary, which shares its allocation with others.
total = jax.jit(lambda x: shift(shift(shift(shift(x * 2), int(sys.argv[2])))).sum() + shift(x + 1).sum())
print(total(jnp.arange(60.0)))
"""

PALLAS = """
import sys, jax, jax.numpy as jnp
from jax.experimental import pallas
from jax.experimental.pallas.triton import CompilerParams
def double(source, target):
    target[...] = source[pallas.ds(int(sys.argv[1]) + pallas.program_id(0), 64)] * 2
x = jnp.arange(64.0)
call = pallas.pallas_call(double, jax.ShapeDtypeStruct(x.shape, x.dtype), grid=1, compiler_params=CompilerParams())
print(call(x).sum())
"""

MOSAIC = """
import sys, jax.numpy as jnp
from jax.experimental.pallas import mosaic_gpu as gpu
def double(source, target, tile, barrier):
    gpu.copy_gmem_to_smem(source, tile, barrier)
    if sys.argv[1] == "early": gpu.barrier_wait(barrier)
    target[...] = tile[...] * 2
    if sys.argv[1] == "late": gpu.barrier_wait(barrier)
x = jnp.arange(256.0)
print(gpu.kernel(double, out_type=x, scratch_types=[gpu.SMEM(x.shape, x.dtype), gpu.Barrier()])(x).sum())
"""


def test_operations_give_the_results_of_the_cpu_back_end(python):
    result = python(OPERATIONS)
    assert result.clean and result.report["stats"]["launches"] > 10, str(result)


@pytest.mark.parametrize(
    ("means", "access", "line"),
    [("kernel", "4-byte read", 10), ("copy", "`cudaMemcpyAsync` reads", 21), ("library", "`cublasScopy` reads", 26)],
)
def test_a_custom_call_is_bounded_by_its_buffers(python, means, access, line):
    headers = Path(find_spec("jaxlib").origin).parent / "include"
    library = compile_cuda(DATA / "shift.cu", "-shared", "-Xcompiler=-fPIC", f"-I{headers}", "-lcublas")
    fixed, bug = (python(CUSTOM_CALL, library, by, means) for by in "01")
    assert fixed.clean and fixed.stdout == "5370.0\n", str(fixed)
    assert f"error[out-of-bounds]: {access} past the end of an array of 240 bytes" in bug.stderr, str(bug)
    assert {("shift.cu", line), ("script.py", 8)} <= set(places_in(*bug.findings[0]["sites"])), str(bug)


def test_a_pallas_kernel_is_checked(python):
    fixed, bug = (python(PALLAS, offset) for offset in "01")
    assert fixed.clean and fixed.stdout == "4032.0\n", str(fixed)
    assert set(bug.kinds) == {"out-of-bounds"} and ("script.py", 9) in places_in(*bug.findings[0]["sites"]), str(bug)


def test_a_race_in_a_mosaic_kernel_is_at_the_users_lines(python):
    fixed, bug = (python(MOSAIC, wait) for wait in ("early", "late"))
    assert fixed.clean and fixed.stdout == "65280.0\n", str(fixed)
    assert set(bug.kinds) == {"data-race"}, str(bug)
    assert {("script.py", 5), ("script.py", 7)} <= set(places_in(*bug.findings[0]["sites"])), str(bug)


def test_the_cpu_back_end_is_remarked_on(python):
    result = python("import jax\njax.numpy.ones(3)\n", env={"JAX_PLATFORMS": "cpu"})
    assert "JAX ran unchecked on its CPU back end" in result.stderr, str(result)


def test_psum_over_two_devices(python):
    script = """
import jax, jax.numpy as jnp
from jax.sharding import PartitionSpec as P
assert [device.platform for device in jax.devices()] == ["gpu", "gpu"]
print(jax.pmap(lambda x: jax.lax.psum(x, "i"), "i")(jnp.arange(6.0).reshape(2, 3)).tolist())
swap = lambda x: jax.lax.ppermute(x, "i", [(0, 1), (1, 0)])
mesh = jax.sharding.Mesh(jax.devices(), "i")
print(jax.jit(jax.shard_map(swap, mesh=mesh, in_specs=P("i"), out_specs=P("i")))(jnp.arange(4)).tolist())
"""
    result = python(script, options=["--devices", "2"])
    assert result.clean, str(result)
    assert result.stdout == "[[3.0, 5.0, 7.0], [3.0, 5.0, 7.0]]\n[2, 3, 0, 1]\n"
