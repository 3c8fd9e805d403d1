"""FlashInfer's adapter, on a package that has the two modules which it adapts and builds a library in the same way."""

PACKAGE = {
    "__init__.py": "",
    "jit/__init__.py": "",
    "jit/env.py": """
from pathlib import Path
FLASHINFER_WORKSPACE_DIR = Path(__file__).parents[2] / "cache"
FLASHINFER_JIT_DIR = FLASHINFER_WORKSPACE_DIR / "cached_ops"
FLASHINFER_AOT_DIR = Path(__file__).parents[2] / "wheel"
""",
    "jit/cpp_ext.py": """
import subprocess
def run_ninja(folder):
    subprocess.run(["ninja", "-C", str(folder)], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=True)
""",
}

SCRIPT = '''
import ctypes, sys, torch
sys.path.insert(0, sys.argv[1])
from flashinfer.jit import cpp_ext, env
assert not env.FLASHINFER_AOT_DIR.exists()
env.FLASHINFER_JIT_DIR.mkdir(parents=True)
(env.FLASHINFER_JIT_DIR / "fill.cu").write_text("""__global__ void fill(float* x) { x[threadIdx.x] = 1; }
extern "C" void start(float* x, int n) { fill<<<1, n>>>(x); }
""")
(env.FLASHINFER_JIT_DIR / "build.ninja").write_text("""
rule compile
  command = nvcc -gencode=arch=compute_90a,code=sm_90a -Xcompiler=-fPIC -c $in -o $out
rule link
  command = nvcc -shared $in -o $out
build fill.o: compile fill.cu
build fill.so: link fill.o
""")
cpp_ext.run_ninja(env.FLASHINFER_JIT_DIR)
x = torch.zeros(20, device="cuda")
ctypes.CDLL(env.FLASHINFER_JIT_DIR / "fill.so").start(ctypes.c_void_p(x.data_ptr()), 21)
assert x.sum() == 20
'''


def test_a_library_that_asks_for_machine_code_is_checked_and_kept_apart(python, tmp_path):
    for name, text in PACKAGE.items():
        (path := tmp_path / "flashinfer" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    (tmp_path / "wheel").mkdir()
    result = python(SCRIPT, str(tmp_path), env={"XDG_CACHE_HOME": str(tmp_path / "home")})
    assert result.kinds == ["out-of-bounds"] and result.complete and result.report["exit_code"] == 0, str(result)
    assert "fill.cu:1" in result.stderr
    assert [path.name for path in (tmp_path / "cache").iterdir()] == ["warpgrind"]
