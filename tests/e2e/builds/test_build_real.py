"""`warpgrind build` around real nvcc, make, CMake and setuptools."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from harness import WARPGRIND, nvcc

MAKEFILE = """
app: a.o b.o
\tnvcc $(FLAGS) -shared $^ -o $@
%.o: %.cu
\tnvcc $(FLAGS) -Xcompiler -fPIC -c $< -o $@
"""
SM90A = "FLAGS=-gencode arch=compute_90a,code=sm_90a"

SETUP = """
import os
from concurrent.futures import ThreadPoolExecutor
from glob import glob
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

class BuildWithNvcc(build_ext):
    def build_extensions(self):
        def compile_all(sources, output_dir, **_):
            os.makedirs(output_dir, exist_ok=True)
            objects = [f"{output_dir}/{source}.o" for source in sources]
            nvcc = os.environ["CUDA_HOME"] + "/bin/nvcc"
            commands = [[nvcc, "-Xcompiler=-fPIC", "-c", s, "-o", o] for s, o in zip(sources, objects)]
            with ThreadPoolExecutor(len(sources)) as pool:
                list(pool.map(self.compiler.spawn, commands))
            return objects
        self.compiler.compile = compile_all
        super().build_extensions()

setup(name="kernels", ext_modules=[Extension("kernels", glob("*.cu"))], cmdclass={"build_ext": BuildWithNvcc})
"""

CMAKE = """
cmake_minimum_required(VERSION 3.22)
set(CMAKE_CUDA_ARCHITECTURES 80-real)
# Without the trial project, which takes longer than the build.
set(CMAKE_CUDA_COMPILER_FORCED ON)
project(kernels CUDA)
file(GLOB sources *.cu)
add_library(kernels STATIC ${sources})
"""


def write_kernels(folder, *names):
    for name in names:
        (folder / f"{name}.cu").write_text(f"__global__ void {name}_kernel(int* out) {{ *out = 1; }}\n")


def modes(done):
    assert done.returncode == 0, done.stderr
    return {Path(job["source"]).name: job["mode"] for job in done.report["compiles"]}


def summary(warpgrind, binary):
    return warpgrind("inspect", binary).report["binaries"][0]


def compilers_in_session(session):
    """The private memory of each process that does a compile's work."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            name, _, rest = (folder / "stat").read_text().partition("(")[2].rpartition(")")
            if int(rest.split()[3]) == session and name in ("cc1plus", "cudafe++", "cicc", "ptxas"):
                _, resident, shared, *_ = map(int, (folder / "statm").read_text().split())
                found[int(folder.name)] = (resident - shared) * os.sysconf("SC_PAGE_SIZE")
    return found


def run_limited(command, limit, **options):
    """Does what a cgroup's limit does, which a test has no right to set: over it, the largest process is killed."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, start_new_session=True, **quiet, **options) as build:
        while build.poll() is None:
            used = compilers_in_session(build.pid)
            if sum(used.values()) > limit:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(max(used, key=used.get), signal.SIGKILL)
            time.sleep(0.05)
    return build.returncode


@pytest.mark.parametrize("system", ["cmake", "setuptools"])
def test_a_build_that_dies_at_full_parallelism_finishes(system, warpgrind, shell, env, tmp_path):
    write_kernels(tmp_path, *"abcde")
    if system == "cmake":
        # The path of nvcc is cached by a configuration that warpgrind never sees.
        (tmp_path / "CMakeLists.txt").write_text(CMAKE)
        shell(f"cmake -G Ninja -B out -DCMAKE_CUDA_COMPILER={nvcc()}")
        command, product = ["cmake", "--build", "out", "-j", "16"], "out/libkernels.a"
    else:
        (tmp_path / "setup.py").write_text(SETUP)
        command, product = [sys.executable, "setup.py", "build_ext", "--inplace"], "kernels*.so"
    one = warpgrind("build", "--", "nvcc", "-c", "a.cu", "-o", "tmp/probe.o").report["compiles"][0]
    limit = one["peak_bytes"] * 3 // 2
    options = {"cwd": tmp_path, "env": {**env, "CUDA_HOME": str(Path(nvcc()).parents[1])}}

    assert run_limited(command, limit, **options) != 0
    wrapped = [WARPGRIND, "build", "--jobs", "16", "--memory", str(limit), "--", *command]
    assert run_limited(wrapped, limit, **options) == 0
    assert len(summary(warpgrind, next(tmp_path.glob(product)))["kernels"]) == 5


def test_flags_are_added_and_objects_of_other_flags_are_not_reused(warpgrind, shell, tmp_path):
    write_kernels(tmp_path, "a", "b")
    (tmp_path / "Makefile").write_text(MAKEFILE)
    shell(f"make '{SM90A}'")
    assert summary(warpgrind, "app")["has_ptx"] == "none"

    done = warpgrind("build", "--ptx", "--only", "a.*", "--", "make", SM90A)
    assert modes(done) == {"a.cu": "ptx"}
    assert done.report["warnings"] == []
    assert all(
        stage["peak_bytes"] > 0 for name, stage in done.report["compiles"][0]["stages"].items() if name != "ptxas"
    )
    built = summary(warpgrind, "app")
    assert (built["machine_code"], built["ptx"]) == (["sm_90a"], ["compute_90a"])
    assert (built["has_ptx"], built["has_line_info"]) == ("some", "some")
    assert modes(warpgrind("build", "--ptx", "--only", "a.*", "--", "make", SM90A)) == {}

    assert modes(warpgrind("build", "--debug", "--", "make", SM90A)) == {"a.cu": "debug", "b.cu": "debug"}
    built = summary(warpgrind, "app")
    assert (built["machine_code"], built["ptx"], built["has_debug_info"]) == ([], ["compute_90a"], "all")
    assert modes(warpgrind("build", "--debug", "--", "make", SM90A)) == {}

    # A build outside warpgrind must not take the debug objects either, and one that needs only a.o leaves b.o be.
    assert b"-c b.cu" in shell("make -n").stdout
    done = warpgrind("build", "--", "make", "a.o")
    assert modes(done) == {"a.cu": "plain"}
    assert [warning["id"] for warning in done.report["warnings"]] == ["stale-kept"]
    assert (tmp_path / "app").stat().st_mtime > time.time() - 3600

    done = warpgrind("build", "--", "nvcc", "-shared", "a.o", "b.o", "-o", "mixed")
    assert done.report["warnings"][0]["id"] == "stale-linked"


def test_a_debug_build_with_device_linking_makes_no_machine_code(warpgrind, tmp_path):
    (tmp_path / "a.cu").write_text("static __global__ void hidden() {}\nvoid launch() { hidden<<<1, 1>>>(); }\n")
    script = "nvcc -arch=sm_80 -dc a.cu -Xcompiler -fPIC && nvcc -arch=sm_80 -shared a.o -o app"
    assert modes(warpgrind("build", "--debug", "--", "sh", "-c", script)) == {"a.cu": "debug"}
    built = summary(warpgrind, "app")
    assert (built["machine_code"], built["ptx"]) == ([], ["compute_80"])
    assert built["kernels"] == ["hidden()"]


@pytest.mark.skipif(not shutil.which("ccache"), reason="ccache is not installed")
def test_ccache_does_not_serve_an_object_of_other_flags(warpgrind, shell, tmp_path):
    write_kernels(tmp_path, "a")
    command = "ccache nvcc -gencode arch=compute_80,code=sm_80 -c a.cu -o a.o"
    shell(command)
    assert modes(warpgrind("build", "--ptx", "--", *command.split())) == {"a.cu": "ptx"}
    assert summary(warpgrind, "a.o")["has_ptx"] == "all"
    shell(command)
    assert summary(warpgrind, "a.o")["has_ptx"] == "none"


def test_the_real_error_comes_last_with_a_command_that_repeats_it(warpgrind, env, tmp_path):
    (tmp_path / "it's.cu").write_text("__global__ void k(int* out) {\n  *out = BlockIdx.x;\n}\n")
    # As under pip, the error is buried and the build's folder is removed.
    script = "mkdir out; (cd out; nvcc -c ../it*.cu >/dev/null 2>&1); rmdir out; yes traceback | head -200; exit 7"
    done = warpgrind("build", "--", "sh", "-c", script)
    assert done.returncode == 7
    failure = done.report["failure"]
    assert (failure["causes"][0]["id"], failure["causes"][0]["line"]) == ("undeclared-identifier", 2)
    assert "blockIdx" in "".join(done.stderr.splitlines()[-6:])
    assert failure["command"] in done.stderr
    again = subprocess.run(failure["command"], shell=True, cwd="/", env=env, capture_output=True, text=True)
    assert again.stderr == failure["output"]


def test_a_compile_out_of_reach_is_named_with_the_mend(warpgrind, env, tmp_path):
    write_kernels(tmp_path, "a")
    done = warpgrind("build", "--ptx", "--", "env", "-i", f"PATH={env['PATH']}", "nvcc", "-c", "a.cu")
    [warning] = done.report["warnings"]
    assert warning["id"] == "not-intercepted"
    assert "a.cu" in warning["message"]
    assert "LD_PRELOAD" in warning["message"]


PROGRAM = """#include <cstdio>
__global__ void arch(int* out) {
#ifdef __CUDA_ARCH__
  *out = __CUDA_ARCH__;
#endif
}
int main() {
  int* out;
  cudaMallocManaged(&out, 4);
  arch<<<1, 1>>>(out);
  cudaDeviceSynchronize();
  printf("%d", *out);
  cudaFree(out);
}
"""


@pytest.mark.parametrize("mode", ["--ptx", "--ptx-only"])
def test_a_stripped_build_for_a_newer_gpu_runs(mode, warpgrind, tmp_path):
    (tmp_path / "a.cu").write_text(PROGRAM)
    script = "nvcc -gencode arch=compute_120,code=sm_120 a.cu -Xlinker -s -o app && strip app"
    done = warpgrind("build", mode, "--", "sh", "-c", script)
    assert [warning["id"] for warning in done.report["warnings"]] == ["architecture-added"]
    assert summary(warpgrind, "app")["warpgrind_runs"] == "all"
    done = warpgrind("run", "./app")
    assert (done.returncode, done.stdout) == (0, "900")


@pytest.mark.parametrize(("mode", "has_line"), [(["--ptx"], True), ([], False)])
def test_a_mode_keeps_host_lines_through_strip(mode, has_line, warpgrind, tmp_path):
    (tmp_path / "a.cu").write_text("int main() {\n  cudaFree((void*)64);\n}\n")
    warpgrind("build", *mode, "--", "sh", "-c", "nvcc -g -cudart shared a.cu -o app && strip app")
    done = warpgrind("run", "./app")
    assert "error[" in done.stderr and ("a.cu:2" in done.stderr) == has_line, done.stderr


def test_a_source_for_a_newer_gpu_alone_still_builds(warpgrind, tmp_path):
    (tmp_path / "a.cu").write_text("#if __CUDA_ARCH__ == 900\n#error\n#endif\n__global__ void k() {}\n")
    done = warpgrind("build", "--ptx", "--", "nvcc", "-arch=sm_120", "-c", "a.cu")
    assert (done.returncode, [warning["id"] for warning in done.report["warnings"]]) == (0, ["architecture-refused"])
    assert "pass --arch sm_120 to the build and the run" in done.report["warnings"][0]["message"]
    assert "can run it as sm_120a" in warpgrind("inspect", "a.o").stdout


def test_pytorch_is_given_an_architecture_if_there_is_no_gpu(warpgrind):
    def seen(*options, **settings):
        command = ["build", *options, "--", "printenv", "TORCH_CUDA_ARCH_LIST"]
        return warpgrind(*command, CUDA_VISIBLE_DEVICES="", **settings).stdout.strip()

    assert (seen(), seen("--ptx"), seen("--ptx-only", "--arch", "sm_80")) == ("", "9.0", "8.0")
    assert seen("--ptx", TORCH_CUDA_ARCH_LIST="8.6") == "8.6"


def test_native_is_the_gpu_of_the_run_if_there_is_none(warpgrind, tmp_path):
    (tmp_path / "a.cu").write_text("#if defined __CUDA_ARCH__ && __CUDA_ARCH__ != 860\n#error\n#endif\n")
    project = "set(CMAKE_CUDA_ARCHITECTURES native)\nproject(a CUDA)\nadd_library(a a.cu)\n"
    (tmp_path / "CMakeLists.txt").write_text("cmake_minimum_required(VERSION 3.24)\n" + project)
    for command in ("nvcc -arch=native -c a.cu", "cmake -B out && cmake --build out"):
        done = warpgrind("build", "--ptx", "--arch", "sm_86", "--", "sh", "-c", command, CUDA_VISIBLE_DEVICES="")
        assert (done.returncode, done.report["warnings"]) == (0, []), done.stdout + done.stderr


def test_a_program_links_to_nvml_if_there_is_no_driver(warpgrind, tmp_path):
    (tmp_path / "main.c").write_text("int nvmlInit_v2(void);\nint main(void) { return nvmlInit_v2(); }\n")
    link = ["gcc", "main.c", "-lnvidia-ml", "-o", "app"]
    done = warpgrind("build", "--ptx", "--", *link, CUDA_VISIBLE_DEVICES="")
    assert done.returncode == 0, done.stderr
    assert b"libwarpgrind" not in (tmp_path / "app").read_bytes()
    assert warpgrind("run", "--require-cuda-init", "no", "./app").returncode == 0


def test_a_program_links_to_a_library_that_needs_the_driver_if_there_is_none(warpgrind, tmp_path):
    # As the toolkit's stub, which not every installation of nvcc has.
    (stubs := tmp_path / "toolkit" / "lib64" / "stubs").mkdir(parents=True)
    (tmp_path / "stub.c").write_text("int cuInit(unsigned flags) { return 34; }\n")
    (tmp_path / "start.c").write_text("int cuInit(unsigned);\nint start(void) { return cuInit(0); }\n")
    (tmp_path / "main.c").write_text("int start(void);\nint main(void) { return start(); }\n")
    script = (
        f"gcc -shared -fPIC stub.c -Wl,-soname,libcuda.so.1 -o {stubs}/libcuda.so && "
        f"gcc -shared -fPIC start.c -L{stubs} -lcuda -o libstart.so"
    )
    assert warpgrind("build", "--", "sh", "-c", script).returncode == 0
    link = ["gcc", "main.c", "./libstart.so", "-o", "app"]
    done = warpgrind("build", "--ptx", "--", *link, CUDA_VISIBLE_DEVICES="", CUDA_HOME=str(tmp_path / "toolkit"))
    assert done.returncode == 0, done.stderr
    assert warpgrind("run", "./app").returncode == 0


def test_what_cmake_and_meson_try_out_and_what_sccache_renames_is_not_called_stale(warpgrind, shell, tmp_path):
    # sccache compiles through temporary files of such a name.
    write_kernels(tmp_path, "x_0", "a")
    shell("nvcc -arch=sm_80 -c x_0.cu")
    assert warpgrind("inspect", "--source", "a.cu", "x_0.o").report["source_checks"][0]["verdict"] == "unknown"
    for probe in ("CMakeFiles/3.25.1/CompilerIdCUDA/a.out", "meson-private/sanity_check_for_cuda.exe"):
        (tmp_path / probe).parent.mkdir(parents=True)
        shutil.copy(tmp_path / "x_0.o", tmp_path / probe)
    done = warpgrind("build", "--ptx", "--", "sh", "-c", "nvcc -c x_0.cu && ar rc x.a x_0.o && gcc -r x_0.o -o all.o")
    assert done.report["warnings"] == []


def test_a_run_names_an_edit_to_a_copy_that_was_not_compiled(warpgrind, tmp_path):
    for folder in ("src", "copy", "other"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "a.cu").write_text(PROGRAM if folder != "other" else "// unrelated\n")
    now = time.time()
    os.utime(tmp_path / "src" / "a.cu", (now - 100, now - 100))
    warpgrind("build", "--ptx", "--", "nvcc", "src/a.cu", "-o", "app")
    assert warpgrind("run", "./app").report["notes"] == []

    (tmp_path / "copy" / "a.cu").write_text(PROGRAM + "// the fix\n")
    # It makes no difference whether the build was run again after the edit.
    for saved in (now - 50, now + 1000):
        os.utime(tmp_path / "copy" / "a.cu", (saved, saved))
        copy, command = warpgrind("run", "./app").report["notes"]
        assert copy == "copy/a.cu has changed, but app was built from src/a.cu, another file of that name"
        assert command.endswith("--ptx -- nvcc src/a.cu -o app`")
