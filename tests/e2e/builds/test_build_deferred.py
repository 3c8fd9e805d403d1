"""`warpgrind build --ptx-only`, and the runs that compile what it has put off."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import WARPGRIND, nvcc

SOURCES = Path(__file__).parent / "data" / "deferred"


class Project:
    def __init__(self, home):
        self.folder = home / "project"
        self.cache = home / "cache" / "warpgrind" / "deferred-1"
        self.env = {"PATH": f"{Path(nvcc()).parent}:{os.environ['PATH']}", "XDG_CACHE_HOME": str(home / "cache")}
        shutil.copytree(SOURCES, self.folder)
        (self.folder / "linked").symlink_to("include")

    def __call__(self, subcommand, *words, cwd=None):
        command = [
            WARPGRIND,
            subcommand,
            "--json",
            report := self.folder.parent / f"{os.urandom(4).hex()}.json",
            *words,
        ]
        done = subprocess.run(
            command, cwd=cwd or self.folder, env=self.env, capture_output=True, text=True, timeout=300
        )
        done.report = json.loads(report.read_text())
        return done

    def output_of(self, *command, cwd=None):
        done = self("run", *command, cwd=cwd)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def cached(self, suffix):
        return {path.name: path.stat().st_ino for path in self.cache.glob("*" + suffix)}


def deferred(done):
    assert done.returncode == 0, done.stderr
    return {Path(job["source"]).name: job["deferred"] for job in done.report["compiles"]}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("deferred"))
    project.build = project("build", "--ptx-only", "--", "make", "-j2")
    return project


def test_only_files_that_just_instantiate_are_put_off_whole(project):
    whole = {f"add_{number}.cu": "file" for number in (1, 2, 3, 4)}
    others = {"add_5.cu": "kernels", "main.cu": "kernels", "bad_asm.cu": "kernels", "bias.c": None}
    assert deferred(project.build) == whole | others
    assert project.build.report["warnings"] == []
    assert "add.h" in (project.folder / "add_1.d").read_text()

    [app] = project("inspect", "app").report["binaries"]
    assert (app["machine_code"], app["ptx"], app["runs_on"]) == ([], ["compute_90"], [])
    assert (app["deferred"], app["warpgrind_runs"]) == (True, "all")
    assert {"void set<3>(int*)", "void add_kernel<5>(int*, int)"} <= set(app["kernels"])
    assert {Path(source).name for source in app["sources"]} == {*whole, *others, "add.h"}


def test_kernels_are_compiled_one_by_one_unless_they_share_variables(project):
    assert project.output_of("./app", "kernels") == "10"
    assert not project.cached(".fatbin")
    compiled = project.cached(".ptx")
    assert project.output_of("./app", "kernels") == "10"
    assert project.cached(".ptx") == compiled
    assert project.output_of("./app", "variables") == "14"


def test_runs_at_once_load_files_that_share_the_programs_state(project):
    with ThreadPoolExecutor(3) as pool:
        outputs = set(pool.map(lambda _: project.output_of("./app", "files"), range(3)))
    assert outputs == {"106 initialisers, 12.5, 69, 2 calls, 31"}
    assert len(project.cached(".so")) == 2


def test_a_finding_has_the_lines_of_the_users_own_files(project):
    [finding] = project("run", "./app", "overrun").report["findings"]
    lines = (SOURCES / "include" / "add.h").read_text().splitlines()
    places = {
        site["role"]: lines[frame["line"] - 1].strip()
        for site in finding["sites"]
        for frame in site["stack"]
        if Path(frame["file"]).name == "add.h"
    }
    assert places.pop("launch") == "add_kernel<N><<<1, 1>>>(value, index);"
    assert list(places.values()) == ["value[index] += N;"]


@pytest.mark.parametrize(
    ("scenario", "words"),
    [
        ("bad-file", ["add_4.cu", "four is too many", "add.h:24"]),
        ("bad-asm", ["bad_asm.cu", "Unknown modifier '.such'"]),
    ],
)
def test_an_error_that_was_put_off_makes_the_run_incomplete(project, scenario, words):
    done = project("run", "./app", scenario)
    assert (done.returncode, done.report["complete"]) == (125, False)
    text = " ".join(done.stderr.split())
    assert all(word in text for word in ["does not compile", *words]), done.stderr


def test_without_warpgrind_the_program_says_what_it_needs(project):
    done = subprocess.run(["./app", "kernels"], cwd=project.folder, capture_output=True, text=True, env={})
    assert (done.returncode, done.stdout) == (125, "")
    assert "--ptx-only" in done.stderr


def test_the_code_of_the_build_runs_until_the_printed_command_has_rebuilt_it(project, tmp_path):
    header = project.folder / "include" / "add.h"
    header.write_text(header.read_text().replace("+= N", "+= 2 * N"))
    shutil.rmtree(project.cache, ignore_errors=True)
    done = project("run", "./app", "files")
    assert done.stdout.endswith(" 31\n")
    changed, rebuild = (note for note in done.report["notes"] if "uncompiled" not in note)
    assert changed.startswith("include/add.h changed after app was built")

    built = subprocess.run(rebuild.split("`")[1], shell=True, cwd="/", env=project.env, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    assert "add_1.cu" in built.stdout
    assert "bad_asm.cu" not in built.stdout

    # As after pip, which removes the folder that it built in.
    subprocess.run(["strip", "app", "-o", tmp_path / "installed"], cwd=project.folder, check=True)
    away = project.folder.rename(project.folder.with_name("away"))
    try:
        assert project.output_of("./installed", "files", cwd=tmp_path).endswith(" 52")
    finally:
        away.rename(project.folder)


def test_a_family_whose_templates_register_themselves_is_compiled(warpgrind, tmp_path):
    (tmp_path / "entry.h").write_text(
        "int enrol(int);\n"
        "template <int N> struct Entry { static inline int number = enrol(N); };\n"
        "template <int N> int entry() { return Entry<N>::number; }\n"
    )
    for number in range(4):
        (tmp_path / f"e{number}.cu").write_text(f'#include "entry.h"\ntemplate int entry<{number}>();\n')
    assert deferred(warpgrind("build", "--ptx-only", "--", "nvcc", "-c", "e2.cu")) == {"e2.cu": "kernels"}


def test_a_family_is_put_off_though_its_header_has_extern_templates(tmp_path):
    project = Project(tmp_path)
    (project.folder / "times.h").write_text("""
template <int N> __global__ void multiply(int* x) { *x *= N; }
namespace steps {
template <int N, bool Twice> void times(int* x) { for (int i = 0; i <= Twice; ++i) multiply<N><<<1, 1>>>(x); }
}
#define TIMES(N) template void steps::times<N, (N > 2)>(int* x)
extern TIMES(2); extern TIMES(3); extern TIMES(4);
""")
    for number in (2, 3, 4, 5):
        (project.folder / f"times_{number}.cu").write_text(f'#include "times.h"\nTIMES({number});\n')
    (project.folder / "use.cu").write_text("""
#include <cstdio>
#include "times.h"
int main() {
  int* x;
  cudaMallocManaged(&x, 4);
  *x = 1;
  steps::times<3, true>(x);
  cudaDeviceSynchronize();
  printf("%d\\n", *x);
  cudaFree(x);
}
""")
    # The other members are not built, so the link fails if an object still refers to them.
    commands = "nvcc -arch=sm_90 -c times_3.cu && nvcc -arch=sm_90 -c use.cu && nvcc use.o times_3.o -o use"
    assert deferred(project("build", "--ptx-only", "--", "sh", "-c", commands))["times_3.cu"] == "file"
    assert project.output_of("./use") == "9"


def test_an_eager_build_has_the_ptx_of_one_architecture(warpgrind, tmp_path):
    (tmp_path / "a.cu").write_text("__global__ void k(int* out) { *out = 1; }\n")
    flags = [f"-gencode=arch=compute_{arch},code=sm_{arch}" for arch in (75, 80, 90)]
    done = warpgrind("build", "--ptx-only", "--eager", "--arch", "sm_86", "--", "nvcc", *flags, "-c", "a.cu")
    assert deferred(done) == {"a.cu": None}
    [found] = warpgrind("inspect", "a.o").report["binaries"]
    assert (found["machine_code"], found["ptx"], found["deferred"]) == ([], ["compute_80"], False)


def test_a_library_that_hides_its_symbols_and_is_opened_by_a_relative_path_runs(tmp_path):
    project = Project(tmp_path)
    (project.folder / "entry.cpp").write_text(
        "template <int N> double add(int*, int, double);\n"
        'extern "C" int entry(int* value) { return int(add<3>(value, 0, 1)); }\n'
    )
    (project.folder / "only.map").write_text("{ global: entry; local: *; };\n")
    script = (
        "cc -c bias.c && ar rc libbias.a bias.o && "
        "nvcc -Xcompiler -fPIC -Iinclude -c add_3.cu -o shared.o && "
        "nvcc -Xcompiler -fPIC -shared entry.cpp shared.o -L. -lbias -Xlinker --version-script=only.map -o lib.so"
    )
    assert deferred(project("build", "--ptx-only", "--", "sh", "-c", script))["add_3.cu"] == "file"
    program = (
        "from ctypes import *; import os; library = CDLL('./lib.so'); os.chdir('/'); value = c_void_p(); "
        "runtime = CDLL('libcudart.so.13'); runtime.cudaMallocManaged(byref(value), c_size_t(4), 1); "
        "memset(value, 0, 4); "
        "print(library.entry(value)); runtime.cudaFree(value)"
    )
    assert project.output_of(sys.executable, "-c", program) == "10"
