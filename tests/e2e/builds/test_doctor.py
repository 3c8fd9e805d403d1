"""Each problem, on a machine that is staged in a folder and sound but for that problem."""

import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from harness import WARPGRIND, nvcc

NVCC = """case "$1" in
--version) echo "Cuda compilation tools, release {version}, V{version}.1" ;;
--list-gpu-arch) printf 'compute_%s\\n' {architectures} ;;
--dryrun) echo '#$ _HERE_={home}/bin' ;;
*) [ -z "$FAKE_FAILURE" ] || {{ echo "$FAKE_FAILURE"; exit 1; }} ;;
esac"""
HEADERS = ["cuda_runtime.h", "nv/target", "cublas_v2.h", "cusparse.h", "cusolverDn.h"]

TORCH = """from types import SimpleNamespace as Names
__version__ = {version!r}
version = Names(cuda={cuda!r})
_C = Names(_GLIBCXX_USE_CXX11_ABI={abi}, _cuda_getArchFlags=lambda: {architectures!r})
"""
# Gives the staged Python its own folders.
SITE = """import sysconfig
sysconfig.get_paths = lambda: {{"include": "{root}/python/include", "platlib": "{root}/python/site"}}
"""


class Machine:
    """CUDA 12.4, gcc 12, PyTorch 2.5.1 for CUDA 12.4, driver 550, two H100s and 256 GiB."""

    def __init__(self, root, fakes):
        self.root, self.fakes, self.words = root, fakes, ["--disk", "1M"]
        self.env = {"PYTHONPATH": f"{root}/python/site", "MAX_JOBS": "4"}
        self.env["PATH"] = f"{root}/usr/local/cuda-12.4/bin:{root}/bin"
        self.toolkit("12.4")
        self.compiler("gcc", 12)
        self.script("bin/python3", f'exec {sys.executable} -S -c "import sitecustomize\n$2"')
        self.script("bin/ninja", "")
        self.write("python/site/sitecustomize.py", SITE.format(root=root))
        self.write("python/site/setuptools.py")
        self.write("python/include/Python.h")
        self.torch()
        self.driver()
        self.write("proc/meminfo", "MemTotal: 268435456 kB\nMemAvailable: 268435456 kB\n")

    def write(self, name, text=""):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)

    def script(self, name, text):
        self.write(name, f"#!/bin/sh\n{text}\n")
        (self.root / name).chmod(0o755)

    def remove(self, *names):
        for path in (self.root / name for name in names):
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    def set(self, **variables):
        self.env.update({name: value.replace("~", str(self.root)) for name, value in variables.items()})

    def toolkit(self, version, architectures="70 75 80 86 89 90"):
        home = f"usr/local/cuda-{version}"
        self.script(
            f"{home}/bin/nvcc", NVCC.format(version=version, architectures=architectures, home=self.root / home)
        )
        self.script(f"{home}/bin/ptxas", f"echo 'Cuda compilation tools, release {version}, V{version}.1'")
        for header in HEADERS:
            self.write(f"{home}/include/{header}")
        major, minor = map(int, version.split("."))
        self.write(f"{home}/include/cuda_runtime_api.h", f"#define CUDART_VERSION  {major * 1000 + minor * 10}\n")

    def compiler(self, name, major, macro="__GNUC__", abi=1):
        self.script(f"bin/{name}", f"echo '#define {macro} {major}'; echo '#define _GLIBCXX_USE_CXX11_ABI {abi}'")

    def torch(self, version="2.5.1", cuda="12.4", abi=False, architectures="sm_80 sm_90"):
        text = TORCH.format(version=version, cuda=cuda, abi=abi, architectures=architectures)
        self.write("python/site/torch/__init__.py", text)

    def driver(self, cuda=12040, status=0, capability=90, library="550.54.14", module="550.54.14"):
        shutil.rmtree(self.root / "usr/lib", ignore_errors=True)
        (self.root / "usr/lib").mkdir(parents=True)
        shutil.copy(self.fakes / "libcuda.so", self.root / f"usr/lib/libcuda.so.{library}")
        (self.root / "usr/lib/libcuda.so.1").symlink_to(f"libcuda.so.{library}")
        self.write("proc/driver/nvidia/version", f"NVRM version: NVIDIA UNIX x86_64 Kernel Module  {module}  Thu Feb\n")
        self.env["FAKE_DRIVER"] = f"{cuda} {status} {capability}"

    def no_driver(self):
        self.remove("usr/lib", "proc/driver")
        self.set(TORCH_CUDA_ARCH_LIST="9.0")

    def card_on_bus(self):
        self.write("sys/bus/pci/devices/0000:01:00.0/vendor", "0x10de\n")
        self.write("sys/bus/pci/devices/0000:01:00.0/class", "0x030200\n")

    def cgroup(self, limit):
        self.write("proc/self/cgroup", "0::/job\n")
        self.write("sys/fs/cgroup/job/memory.max", f"{limit}\n")

    def extension_with_cxx11_abi(self):
        site = self.root / "python/site"
        source = 'void fail() asm("_ZN3c105ErrorC2ENSt7__cxx1112basic_stringIcEE"); void f() { fail(); }'
        link = ["gcc", "-shared", "-fPIC", "-x", "c", "-", "-o"]
        subprocess.run([*link, self.root / "libc10.so"], input=b"int c10;", check=True)
        needs = ["-Wl,--no-as-needed", f"-L{self.root}", "-lc10"]
        subprocess.run([*link, site / "flash_attn_2_cuda.so", *needs], input=source.encode(), check=True)


@pytest.fixture
def machine(tmp_path, fakes):
    return Machine(tmp_path / "machine", fakes)


@pytest.fixture
def doctor(machine, warpgrind):
    return lambda: warpgrind("doctor", "--root", machine.root, *machine.words, **machine.env)


def problems_of(done):
    # Whether tracing is allowed depends on the sandbox that the tests run in.
    return [problem for problem in done.report["problems"] if "the sandbox refuses it" not in problem["summary"]]


CUDA = "usr/local/cuda-12.4"
JITLINK = "libcusparse.so.12: undefined symbol: __nvJitLinkComplete_12_4, version libnvJitLink.so.12"
GLIBC = (
    "/usr/include/x86_64-linux-gnu/bits/mathcalls.h(79): error: exception specification is incompatible with that of "
    'previous function "cospi" (declared at line 2601 of /usr/local/cuda/include/crt/math_functions.h)'
)

# How the machine is spoilt, the one problem that this gives, and words of its summary or fix.
CASES = {
    "no toolkit": (lambda m: m.remove(CUDA), "error cuda-toolkit-not-found", "CUDA 12.4, which PyTorch"),
    "wrong CUDA_HOME": (lambda m: m.set(CUDA_HOME="/nowhere"), "error cuda-toolkit-not-found", "cuda-12.4/bin"),
    "broken nvcc": (lambda m: m.script(f"{CUDA}/bin/nvcc", "exit 3"), "error cuda-toolkit-not-found", "status 3"),
    "nvcc off PATH": (lambda m: m.set(PATH="~/bin"), "warning nvcc-not-on-path", "export CUDA_HOME="),
    "two toolkits": (
        lambda m: (m.toolkit("11.8"), m.set(CUDA_HOME=f"~/{CUDA}", PATH="~/usr/local/cuda-11.8/bin:~/bin")),
        "error mixed-cuda-toolkits",
        "PATH gives CUDA 11.8",
    ),
    "other ptxas": (
        lambda m: m.script(f"{CUDA}/bin/ptxas", "echo 'tools, release 12.1, V12.1'"),
        "error mixed-cuda-toolkits",
        "ptxas from CUDA 12.1",
    ),
    "other headers": (
        lambda m: m.write(f"{CUDA}/include/cuda_runtime_api.h", "#define CUDART_VERSION 12060\n"),
        "error mixed-cuda-toolkits",
        "from CUDA 12.6",
    ),
    "headers on CPATH": (
        lambda m: (m.toolkit("11.8"), m.set(CPATH="~/usr/local/cuda-11.8/include")),
        "error mixed-cuda-toolkits",
        "out of CPATH",
    ),
    "no cusparse.h": (lambda m: m.remove(f"{CUDA}/include/cusparse.h"), "error missing-cuda-header", "libcusparse-dev"),
    "no gcc": (lambda m: m.remove("bin/gcc"), "error host-compiler-not-found", "Install g++"),
    "gcc too new": (
        lambda m: (m.compiler("gcc", 14), m.compiler("g++-12", 12)),
        "error unsupported-host-compiler",
        "Use g++-12, which is installed",
    ),
    "the toolkit's own limit": (
        lambda m: m.write(f"{CUDA}/include/crt/host_config.h", "#if __GNUC__ > 11\n"),
        "error unsupported-host-compiler",
        "only up to 11",
    ),
    "clang too new": (
        lambda m: (m.compiler("clang++", 19, "__clang_major__"), m.set(CUDAHOSTCXX="clang++")),
        "error unsupported-host-compiler",
        "CUDA 12.8 or later",
    ),
    "gcc too old": (lambda m: m.compiler("gcc", 7), "error unsupported-host-compiler", "needs 9 or later"),
    "no Python.h": (lambda m: m.remove("python/include"), "error missing-python-headers", "-dev"),
    "no setuptools": (lambda m: m.remove("python/site/setuptools.py"), "error missing-build-dependency", "setuptools"),
    "no ninja": (lambda m: m.remove("bin/ninja"), "warning missing-build-dependency", "pip install ninja"),
    "CPU torch": (lambda m: m.torch("2.5.1+cpu", None), "error torch-cpu-only", "torch==2.5.1 --index-url"),
    "torch of another major": (
        lambda m: (m.torch(cuda="11.8"), m.toolkit("11.8")),
        "error torch-cuda-version-mismatch",
        "Use CUDA 11.8, which is installed",
    ),
    "torch of another minor": (lambda m: m.torch(cuda="12.1"), "note torch-cuda-version-mismatch", "seldom matters"),
    "torch's libraries": (
        lambda m: m.write("python/site/torch/__init__.py", f"raise ImportError('/site/nvidia/{JITLINK}')"),
        "error cuda-library-conflict",
        "LD_LIBRARY_PATH",
    ),
    "torch crashes": (
        lambda m: m.write("python/site/torch/__init__.py", "import os; os._exit(5)"),
        "error torch-import-failed",
        "status 5",
    ),
    "ABI flag": (lambda m: m.set(CXXFLAGS="-D_GLIBCXX_USE_CXX11_ABI=1"), "error cxx11-abi-mismatch", "out of CXXFLAGS"),
    "ABI of the compiler": (
        lambda m: (m.torch(abi=True), m.compiler("gcc", 11, abi=0)),
        "error cxx11-abi-mismatch",
        "only for the old",
    ),
    "ABI of an extension": (Machine.extension_with_cxx11_abi, "error cxx11-abi-mismatch", "flash_attn_2_cuda.so"),
    "no GPU": (Machine.no_driver, "note no-gpu-visible", "warpgrind run"),
    "a card with no driver": (lambda m: (m.no_driver(), m.card_on_bus()), "error no-gpu-visible", "modprobe"),
    "a module with no library": (lambda m: m.remove("usr/lib"), "error no-gpu-visible", "--gpus all"),
    "hidden GPUs": (
        lambda m: (m.driver(status=100), m.set(CUDA_VISIBLE_DEVICES="")),
        "warning no-gpu-visible",
        "unset CUDA_VISIBLE_DEVICES",
    ),
    "the stub library": (lambda m: m.driver(status=34, library="0"), "error no-gpu-visible", "stub"),
    "updated, not rebooted": (
        lambda m: m.driver(status=803, library="550.90.07"),
        "error driver-library-mismatch",
        "550.90.07, and the kernel module is 550.54.14",
    ),
    "no fabric manager": (lambda m: m.driver(status=802), "error driver-not-ready", "fabricmanager"),
    "the driver crashes": (lambda m: m.driver(status=-1), "error driver-not-ready", "crashes"),
    "driver of an older major": (
        lambda m: (m.driver(cuda=11080), m.remove("python/site/torch")),
        "error driver-too-old",
        "525 or later",
    ),
    "driver of an older minor": (lambda m: m.driver(cuda=12020), "warning driver-too-old", "550.54.14 or later"),
    "arch too new": (
        lambda m: m.set(TORCH_CUDA_ARCH_LIST="9.0;12.0+PTX"),
        "error unsupported-gpu-arch",
        "12.8 or later",
    ),
    "arch dropped": (lambda m: m.set(CUDAARCHS="35-real;90"), "error unsupported-gpu-arch", "11.8 or earlier"),
    "arch misspelt": (lambda m: m.set(TORCH_CUDA_ARCH_LIST="sm_90"), "error unsupported-gpu-arch", "8.0;9.0"),
    "GPU too new for nvcc": (
        lambda m: (m.driver(capability=120), m.remove("python/site/torch")),
        "error unsupported-gpu-arch",
        "12.8 or later",
    ),
    "archs miss the GPU": (lambda m: m.words.extend(["--arch", "80,86"]), "error no-kernel-image", "Add 90"),
    "torch misses the GPU": (lambda m: m.driver(capability=70), "error no-kernel-image", "sm_80, sm_90"),
    "native with no GPU": (
        lambda m: (m.no_driver(), m.set(CUDAARCHS="native")),
        "error arch-not-detected",
        "Name the architectures",
    ),
    "torch with no GPU": (
        lambda m: (m.no_driver(), m.set(TORCH_CUDA_ARCH_LIST="")),
        "warning arch-not-detected",
        "TORCH_CUDA_ARCH_LIST=",
    ),
    "little memory": (lambda m: m.cgroup(1 << 30), "error compiler-killed-oom", "cgroup"),
    "too many jobs": (
        lambda m: (m.cgroup(16 << 30), m.set(MAX_JOBS="64")),
        "warning compiler-killed-oom",
        "MAX_JOBS=4",
    ),
    "no TMPDIR": (lambda m: m.set(TMPDIR="/nowhere"), "error temporary-folder-unusable", "/nowhere"),
    "gVisor": (
        lambda m: m.write("proc/version", "Linux version 4.4.0 #1 SMP Sun Jan 10 15:06:54 PST 2016\n"),
        "warning sandbox-gvisor",
        "compute-sanitizer",
    ),
    "no ptrace": (lambda m: m.write("proc/sys/kernel/yama/ptrace_scope", "3\n"), "warning sandbox-ptrace", "is 3"),
    "a newer glibc": (lambda m: m.set(FAKE_FAILURE=GLIBC), "error nvcc-host-header-conflict", "ten-line program"),
    "an unknown failure": (lambda m: m.set(FAKE_FAILURE="gremlins"), "error trial-compile-failed", "gremlins"),
}


@pytest.mark.parametrize("case", CASES)
def test_problem(machine, doctor, case):
    spoil, expected, words = CASES[case]
    spoil(machine)
    done = doctor()
    severity, kind = expected.split()
    problems = problems_of(done)
    if not done.report["gpus"]:
        problems = [p for p in problems if p["id"] == kind or p["id"] not in ("no-gpu-visible", "arch-not-detected")]
    assert [(problem["severity"], problem["id"]) for problem in problems] == [(severity, kind)]
    assert words in problems[0]["summary"] + problems[0]["fix"]
    assert problems[0]["fix"].splitlines()[0] in done.stdout
    assert done.returncode == (severity == "error")


def snapshot(folder):
    return {path: path.lstat().st_mtime_ns for path in folder.rglob("*")}


def test_a_sound_machine_has_no_problem_and_is_left_as_it_was(machine, doctor, tmp_path):
    machine.toolkit("11.8")
    machine.set(TORCH_CUDA_ARCH_LIST="Ampere 9.0a", CUDAARCHS="80-virtual")
    # A forward-compatibility library differs from the module, and works.
    machine.driver(module="535.54.03")
    before = snapshot(machine.root)
    done = doctor()
    assert (done.returncode, problems_of(done)) == (0, [])
    assert [toolkit["version"] for toolkit in done.report["toolkits"]] == ["12.4", "11.8"]
    assert "2 x Staged GPU, sm_90, 80.0 GiB" in done.stdout
    assert snapshot(machine.root) == before
    assert list((tmp_path / "tmp").iterdir()) == []


def test_an_interrupted_trial_compile_leaves_nothing(machine, tmp_path):
    nvcc_path = machine.root / "usr/local/cuda-12.4/bin/nvcc"
    interrupt = "*trial.cu*) kill -TERM $PPID; exec /bin/sleep 600 ;;"
    nvcc_path.write_text(nvcc_path.read_text().replace("*) [", f'*) case "$*" in {interrupt} esac; ['))
    (scratch := tmp_path / "scratch").mkdir()
    command = [WARPGRIND, "doctor", "--root", machine.root, *machine.words]
    done = subprocess.run(command, env={**machine.env, "TMPDIR": str(scratch)}, capture_output=True, timeout=100)
    assert (done.returncode, list(scratch.iterdir())) == (-signal.SIGTERM, [])


def test_too_little_disk(machine, doctor):
    machine.words = ["--disk", "100000T"]
    assert [problem["id"] for problem in problems_of(doctor())] == ["disk-full", "disk-full"]


def test_a_limit_on_address_space(machine):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (8 << 30, 8 << 30))

    command = [WARPGRIND, "doctor", "--root", machine.root]
    done = subprocess.run(command, env=machine.env, preexec_fn=limit, capture_output=True, text=True)
    assert "warning[sandbox-address-space]: Each process may map only 8.0 GiB" in done.stdout


def test_a_python_that_is_none_is_wrong_usage(warpgrind):
    done = warpgrind("doctor", "--python", "/bin/true")
    assert done.returncode == 2
    assert "does not run as Python 3" in done.stderr


def test_the_real_toolkit_passes_the_trial_compile(warpgrind):
    done = warpgrind("doctor", "--python", sys.executable, "--arch", "90a", CUDA_HOME=str(Path(nvcc()).parents[1]))
    assert done.report["trial_compile"]["passed"], done.stdout
    assert "sm_90a" in done.report["trial_compile"]["command"]
    assert not {"mixed-cuda-toolkits", "missing-cuda-header"} & {problem["id"] for problem in done.report["problems"]}
