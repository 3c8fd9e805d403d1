"""The shape of the source tree and of what it builds."""

import re
import subprocess

import pytest

from harness import BUILD, ROOT

# From the ground up. Floors in one group do not see each other.
FLOORS = [
    {"support"},
    {"report"},
    {"binary"},
    {"ptx"},
    {"memory", "order", "builds"},
    {"engine"},
    {"check"},
    {"snapshot"},
    {"device"},
    {"debugger", "timeline", "gpu"},
    {"preload"},
    {"cli"},
]
LEVEL = {floor: level for level, group in enumerate(FLOORS) for floor in group}

LIBRARIES = sorted({path.resolve() for path in (BUILD / "lib" / "warpgrind").rglob("*.so*")})
each_library = pytest.mark.parametrize("library", LIBRARIES, ids=lambda path: path.name)

# Beside CUDA's and NVTX's names: the versions and entry point of our stand-ins, and the hook before constructors.
OWN_NAME = re.compile(
    r"(__)?cu(da|blas|fft)[A-Z]\w+|cu[A-Z]\w+|libcu(da|dart|blas|fft)\.so\.\d+|warpgrind[A-Z]\w+|__gmon_start__"
    r"|InitializeInjectionNvtx2"
)
# What the core takes over from the C library, its hook before constructors, and its door for the libcudart stand-ins.
HOOK = re.compile(
    r"(__)?(p?(read|write)v?(64)?|f(read|write)(_unlocked)?|recv(from|msg)?|send(to|msg)?)(_chk)?"
    r"|fork|sigaction|signal|sigprocmask|pthread_sigmask|__gmon_start__|warpgrindRuntimeEntry"
)
C_LIBRARY = re.compile(r"(libc|libm|libdl|librt|libpthread|libgcc_s|ld-linux[\w-]*|libwarpgrind)\.so[.\d]*")


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_each_floor_includes_only_floors_below_it():
    assert {path.name for path in (ROOT / "src").iterdir()} == set(LEVEL)
    upward = [
        f"{path.relative_to(ROOT)} includes {other}/"
        for floor in LEVEL
        for path in (ROOT / "src" / floor).rglob("*")
        if path.suffix in (".h", ".cpp", ".inc")
        for other in re.findall(r'^#include "([^/"]+)/', path.read_text(), re.MULTILINE)
        if other != floor and LEVEL.get(other, len(FLOORS)) >= LEVEL[floor]
    ]
    assert upward == []


def test_the_preloaded_library_is_built():
    assert "libwarpgrind.so" in [library.name for library in LIBRARIES]


def exports_of(library):
    return {line.split()[-1].split("@")[0] for line in output_of("nm", "-D", "--defined-only", library).splitlines()}


@each_library
def test_a_preloaded_library_exports_only_cuda_names_and_the_c_functions_that_it_wraps(library):
    wrapped = exports_of(output_of("g++", "-print-file-name=libc.so.6").strip()) - {"malloc", "free"}
    assert [name for name in exports_of(library) - wrapped if not OWN_NAME.fullmatch(name)] == []


@each_library
def test_a_preloaded_library_brings_no_other_into_the_program(library):
    needed = re.findall(r"\(NEEDED\).*\[(.+)\]", output_of("readelf", "-d", library))
    assert [name for name in needed if not C_LIBRARY.fullmatch(name)] == []
