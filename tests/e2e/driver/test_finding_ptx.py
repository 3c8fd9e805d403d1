"""Device code that has no entry of PTX for this GPU."""

import subprocess
import sys
from pathlib import Path

import pytest

from harness import WARPGRIND, compile_cuda, nvcc, places_in, run_warpgrind

DATA = Path(__file__).parent / "data"
MACHINE_CODE = "-gencode=arch=compute_90,code=sm_90"
KERNEL = 'extern "C" __global__ void k(int* words) {\n  words[threadIdx.x] = 1;\n}\n'
NVCC, PTXAS, NVLINK = (Path(nvcc()).with_name(tool) for tool in ("nvcc", "ptxas", "nvlink"))


def inspected(program):
    output = subprocess.run([WARPGRIND, "inspect", program], capture_output=True, text=True).stdout
    return next(line for line in output.splitlines() if line.split()[:1] == ["warpgrind"])


@pytest.mark.parametrize("flags", [(), ("-rdc=true",), ("-gencode=arch=compute_80,code=compute_80",)])
def test_machine_code_with_line_tables_runs_and_has_its_inlined_calls(flags):
    program = compile_cuda(DATA / "inlined.cu", MACHINE_CODE, *flags)
    fixed, bug = run_warpgrind(program), run_warpgrind(program, "bug")
    assert fixed.clean and fixed.stdout == "49\n" and "note" not in fixed.stderr, str(fixed)
    assert [frame["line"] for frame in bug.findings[0]["sites"][0]["stack"]] == [4, 8, 12], str(bug)
    assert "no PTX" not in inspected(program)


def test_the_lines_of_machine_code_are_shown_from_a_folder_whose_name_is_not_ascii(tmp_path):
    source = tmp_path / "küche 1" / "inlined.cu"
    source.parent.mkdir()
    source.write_text((DATA / "inlined.cu").read_text() + f"// {tmp_path}\n")  # the cache of programs goes by content
    result = run_warpgrind(compile_cuda(source, MACHINE_CODE), "bug")
    assert "cells[at] = at;" in result.stderr, str(result)


def test_ptx_for_a_later_gpu_runs_with_a_note_only_where_a_gpu_would_run_machine_code():
    later = "-gencode=arch=compute_120,code=compute_120"
    program = compile_cuda(DATA / "inlined.cu", MACHINE_CODE, later, defaults=False)
    result = run_warpgrind(program)
    assert result.clean and result.stdout == "49\n", str(result)
    assert "PTX for compute_120, having none for sm_90" in " ".join(result.stderr.split())
    assert "no PTX" not in inspected(program)
    assert not run_warpgrind(
        compile_cuda(DATA / "inlined.cu", later, defaults=False), options=["--arch", "sm_90"]
    ).clean


@pytest.fixture
def launch(tmp_path):
    (tmp_path / "k.cu").write_text(KERNEL)
    env = {"TMPDIR": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    return lambda *words: run_warpgrind(sys.executable, DATA / "launch_from_file.py", *words, cwd=tmp_path, env=env)


@pytest.mark.parametrize(
    "command",
    [
        f"{NVCC} --cubin -arch sm_90 k.cu",
        f"{NVCC} -ptx -arch=sm_90 k.cu && {PTXAS} -arch sm_90 k.ptx --output-file=k.cubin",
        f"{NVCC} -ptx -arch=sm_90 k.cu && {PTXAS} -c -arch=sm_90 k.ptx -o a.cubin && "
        f"{NVLINK} -arch=sm_90 a.cubin -o k.cubin",
    ],
    ids=["nvcc", "ptxas", "nvlink"],
)
def test_what_a_child_compiles_runs_and_shows_its_deleted_source(launch, command):
    result = launch("k.cubin", f"{command} && rm k.cu")
    assert result.kinds == ["out-of-bounds"] and ("k.cu", 2) in places_in(result.findings[0]["sites"][0]), str(result)
    assert "words[threadIdx.x] = 1;" in result.stderr


def test_an_object_that_a_child_builds_is_left_alone(launch, tmp_path):
    launch("none", f"{NVCC} -c -arch=sm_90 --keep k.cu")
    (cubin,) = tmp_path.glob("*.cubin")
    assert b"warpgrind" not in cubin.read_bytes() and b"debug_line" not in cubin.read_bytes()


@pytest.mark.parametrize(("flags", "kinds"), [(["-lineinfo"], ["out-of-bounds"]), ([], [])])
def test_a_cubin_from_an_earlier_build_needs_line_tables(launch, tmp_path, flags, kinds):
    subprocess.run([NVCC, "--cubin", "-arch=sm_90", *flags, "k.cu"], cwd=tmp_path, check=True)
    result = launch("k.cubin")
    assert (result.kinds, result.complete) == (kinds, bool(flags)), str(result)


@pytest.mark.parametrize("hidden", ["", ", .hidden .param .b8 map[128]"])
def test_cutiles_directives_are_read_and_its_hidden_parameters_are_refused_by_name(launch, tmp_path, hidden):
    (tmp_path / "k.ptx").write_text(
        f".version 9.5\n.target sm_90\n.address_size 64\n.entry k(.param .u64 words{hidden}) .language 7 {{ ret; }}\n"
        '.nv_intermediate_source_section { .code_block { .ir_name: "tile ir" } }\n'
    )
    result = launch("k.ptx")
    assert (result.clean, "hidden parameters" in result.stderr) == (not hidden, bool(hidden)), str(result)
