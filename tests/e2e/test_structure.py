"""The shape of the source tree and of what it builds."""

import graphlib
import os
import re
import subprocess
from pathlib import PurePosixPath

import pytest

from harness import BUILD, ROOT

SOURCE = ROOT / "src"
# The folder, library and prefix of each.
STAND_INS = re.findall(
    r"wg_stand_in\((\w+) .*LIBRARY (\S+) .*PREFIX (\w+)", (SOURCE / "preload/libraries/stand_ins.cmake").read_text()
)

# For each folder that has others inside it, their order from the ground up. Those in one group do not see each other.
# "." stands for the folder's own files.
ORDERS = {
    "": [
        "support",
        "frameworks",
        "report",
        "binary",
        "ptx",
        "memory builds",
        "engine",
        "check",
        "snapshot",
        "device",
        "debugger timeline gpu",
        "preload",
        "cli",
    ],
    "binary": [".", "symbols"],
    "builds": ["compat machine", "provenance explain", "compiler inspect", "defer", "wrap", "build doctor hook"],
    "check": ["common", "order init sync", "numeric stream race", "memory", "."],
    "cli": [".", "run", "debug", "commands"],
    "debugger": ["values code wire", "live", "time", "."],
    "engine": ["ir", "simt", "isa", "passes", "run", "."],
    "engine/isa": [".", "arithmetic async texture", "matrix", "tensor_memory"],
    "device": ["model", "code memory", "queue", "graph", "host"],
    "preload": [".", "calls compilers libraries mpi pytorch", "cudart gpu shims", "driver python", "cpu", "start"],
    "preload/libraries": [".", "routines", "maths", "curand", *(folder for folder, _, _ in STAND_INS)],
    "report": [".", "render"],
    "timeline": [". render"],
}

LIBRARIES = sorted({path.resolve() for path in (BUILD / "lib" / "warpgrind").rglob("*.so*")})
each_library = pytest.mark.parametrize("library", LIBRARIES, ids=lambda path: path.name)

# Beside CUDA's and NVTX's names: the versions and entry point of our stand-ins, and the hook before constructors.
OWN_NAME = re.compile(
    "".join(rf"(__)?{prefix}[A-Z]\w+|{library}\.so\.\d+|" for _, library, prefix in STAND_INS)
    + r"(__)?cuda[A-Z]\w+|cu[A-Z]\w+|libcuda(rt)?\.so\.\d+|warpgrind[A-Z]\w+|__gmon_start__"
    r"|InitializeInjectionNvtx(2|Extension)"
)
# What the core takes over from the C library, its hook before constructors, and its door for the libcudart stand-ins.
HOOK = re.compile(
    r"(__)?(p?(read|write)v?(64)?|f(read|write)(_unlocked)?|recv(from|msg)?|send(to|msg)?)(_chk)?"
    r"|_[eE]xit|fork|sigaction|signal|sigprocmask|pthread_sigmask|__gmon_start__|warpgrindRuntimeEntry"
)
C_LIBRARY = re.compile(r"(libc|libm|libdl|librt|libpthread|libgcc_s|ld-linux[\w-]*|libwarpgrind)\.so[.\d]*")


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def includes():
    """Pairs of a file and one of ours that it includes, both relative to src/."""
    return [
        (PurePosixPath(path.relative_to(SOURCE)), PurePosixPath(other))
        for path in sorted(SOURCE.rglob("*"))
        if path.suffix in (".h", ".c", ".cpp", ".inc")
        for other in re.findall(r'^#include "([^"]+)"', path.read_text(), re.MULTILINE)
        if (SOURCE / other).exists()
    ]


def part_of(path, depth):
    return path.parts[depth] if depth + 1 < len(path.parts) else "."


def levels_in(folder):
    return {part: level for level, group in enumerate(ORDERS.get(folder, [])) for part in group.split()}


def goes_upward(path, other):
    """Judges an include in the deepest folder that holds both files."""
    depth = len(PurePosixPath(os.path.commonpath([path.parent, other.parent])).parts)
    folder = "/".join(path.parts[:depth])
    own, theirs = part_of(path, depth), part_of(other, depth)
    if own == theirs:
        return False
    levels = levels_in(folder)
    return levels[theirs] >= levels[own]


def circle_in(pairs):
    """Some circle among the modules, or None. A module is X.h with X.cpp."""
    modules = graphlib.TopologicalSorter()
    for path, other in pairs:
        if path.with_suffix("") != other.with_suffix(""):
            modules.add(str(path.with_suffix("")), str(other.with_suffix("")))
    try:
        modules.prepare()
    except graphlib.CycleError as error:
        return error.args[1][::-1]
    return None


def test_each_folder_has_its_place_in_an_order():
    folders = {folder for path, _ in includes() for folder in path.parents if folder.name}
    unplaced = [str(folder) for folder in folders if folder.name not in levels_in("/".join(folder.parts[:-1]))]
    assert sorted(unplaced) == []


def test_each_folder_includes_only_folders_below_it():
    assert [f"{path} includes {other}" for path, other in includes() if goes_upward(path, other)] == []


def test_no_modules_form_a_circle():
    assert circle_in(includes()) is None


def test_the_checks_of_structure_notice_a_fault():
    path = PurePosixPath
    assert goes_upward(path("device/memory/pool.cpp"), path("device/queue/executor.h"))
    assert goes_upward(path("gpu/watch.cpp"), path("timeline/recorder.h"))
    assert not goes_upward(path("device/queue/executor.h"), path("device/model/call.h"))
    assert circle_in([(path("a.cpp"), path("b.h")), (path("b.cpp"), path("a.h"))]) is not None
    assert circle_in([(path("a.cpp"), path("a.h")), (path("a.cpp"), path("b.h"))]) is None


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
