"""The ways in which a program can hold its runtime and its device code."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, nvcc

DATA = Path(__file__).parent / "data"
LIBRARIES = BUILD / "lib" / "warpgrind"


def toolkit_runtime():
    root = Path(nvcc()).resolve().parent.parent
    found = sorted(path for folder in ("lib", "lib64") for path in (root / folder).glob("libcudart.so.1[23]"))
    return found[0] if found else pytest.skip("the toolkit has no shared runtime")


def exported(library):
    lines = subprocess.run(["nm", "-D", "--defined-only", library], capture_output=True, text=True, check=True).stdout
    return set(re.findall(r" T (\w+)", lines))


def changed_copy(program, folder, change):
    copy = Path(shutil.copy(program, folder / "copy"))
    change(copy)
    return copy


def assert_prints(result, text):
    assert result.clean, str(result)
    assert result.stdout == text


def test_the_runtime_answers_as_a_real_gpu_did(compile, run):
    if toolkit_runtime().suffix != ".13":
        pytest.skip("the answers were recorded with CUDA 13")
    result = run(compile("data/api_answers.cu", "-arch=sm_90", defaults=False), options=["--check", "none"])
    # The share of L2 that persists is the one figure that differs between the H200 and the H100 that we pose as.
    assert result.stdout == (DATA / "api_answers.txt").read_text().replace("11796480", "9830400")


def test_every_function_of_the_toolkits_runtime_exists():
    runtime = toolkit_runtime()
    assert exported(runtime) - exported(LIBRARIES / runtime.name) == set()


def test_a_library_with_a_static_runtime_is_redirected_each_time_it_is_opened(compile, run, tmp_path):
    shutil.copy(compile("data/plugin.cu", "-shared", "-Xcompiler=-fPIC"), tmp_path / "libplugin.so")
    # The bare name is found only through the caller's RUNPATH.
    link = ["cc", DATA / "loader.c", "-o", tmp_path / "loader", "-ldl", "-Wl,--enable-new-dtags,-rpath,$ORIGIN"]
    subprocess.run(link, check=True)
    assert_prints(run(tmp_path / "loader", "libplugin.so"), "2\n4\n")


def test_a_library_that_the_program_is_linked_to_may_use_cuda_in_its_constructor(compile, run, tmp_path):
    """Before glibc 2.34, the loader starts libpthread first, and this library before warpgrind's."""
    library = compile("data/plugin.cu", "-shared", "-Xcompiler=-fPIC")
    (tmp_path / "app.c").write_text('#include <stdio.h>\nint plugin(int);\nint main() { printf("%d\\n", plugin(21)); }')
    subprocess.run(
        ["cc", tmp_path / "app.c", library, "-Wl,--allow-shlib-undefined", "-o", tmp_path / "app"], check=True
    )
    assert_prints(run(tmp_path / "app"), "42\n")


@pytest.mark.parametrize("tags", ["--disable-new-dtags", "--enable-new-dtags"], ids=["rpath", "runpath"])
def test_a_shared_runtime_is_replaced_whatever_path_the_program_names(compile, run, tmp_path, tags):
    runtime = toolkit_runtime()
    unit = compile("data/plugin.cu", "-DPROGRAM", "-c", "--default-stream=per-thread")
    subprocess.run(
        ["c++", unit, runtime, "-s", "-o", tmp_path / "app", f"-Wl,{tags},-rpath,{runtime.parent}"], check=True
    )
    assert_prints(run(tmp_path / "app"), "42\n")


def test_relocatable_device_code_is_linked(compile, run):
    assert_prints(run(compile("data/plugin.cu", "twice.cu", "-DPROGRAM", "-rdc=true")), "42\n")


@pytest.fixture
def program(compile):
    return compile("data/plugin.cu", "-DPROGRAM", "-arch=compute_75", "-Xlinker=-no-pie", "-Xcompiler=-no-pie")


@pytest.mark.parametrize("arch", ["sm_75", "sm_86", "sm_90a"])
def test_ptx_runs_on_every_later_gpu(program, run, arch):
    assert_prints(run(program, options=["--arch", arch]), "42\n")


def test_a_stripped_static_runtime_is_refused_with_the_flag(program, run, tmp_path):
    result = run(changed_copy(program, tmp_path, lambda path: subprocess.run(["strip", path], check=True)))
    assert result.status == 125, str(result)
    assert "-cudart shared" in result.stderr


def test_a_damaged_fatbin_is_named(program, run, tmp_path):
    def damage(path):
        # A fatbin's magic number and header, then its first entry, whose payload size becomes absurd.
        size = re.compile(rb"(?<=\x50\xed\x55\xba\x01\x00\x10\x00.{16}).{4}", re.DOTALL)
        path.write_bytes(size.sub(b"\xff" * 4, path.read_bytes()))

    result = run(changed_copy(program, tmp_path, damage))
    assert result.status == 125, str(result)
    assert "cannot be read" in result.stderr


def test_a_program_with_no_ptx_is_refused_with_the_flag(compile, run):
    result = run(compile("data/plugin.cu", "-DPROGRAM", "-gencode=arch=compute_90a,code=sm_90a", defaults=False))
    assert result.status == 125, str(result)
    assert "-gencode arch=compute_90a,code=compute_90a" in " ".join(result.stderr.split())


def test_children_of_a_shell_are_checked_and_other_programs_are_unharmed(program, run):
    assert_prints(run("sh", "-c", '"$0" | cat && "$0" | sort', program), "42\n42\n")


@pytest.mark.parametrize("place", ["libtorch_demo/app", "libcufft-bench/app", "my-packages/torch/app", "libcublas_app"])
def test_a_name_like_a_frameworks_gets_none_of_its_allowances(compile, run, tmp_path, place):
    (tmp_path / place).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(compile("host_errors.cu"), tmp_path / place)
    assert run(tmp_path / place, "wrong_direction").kinds == ["api-error"]
    assert set(run(tmp_path / place, "leaks").kinds) == {"leak"}
