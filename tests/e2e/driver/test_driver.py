"""The driver API. The .expected files are what data/answers.cpp printed on an H100."""

import sys
from pathlib import Path

import pytest

from harness import WARPGRIND, nvcc

DATA = Path(__file__).parent / "data"
LIBRARIES = WARPGRIND.parent.parent / "lib" / "warpgrind"
LINK = (f"-L{LIBRARIES}", "-l:libcuda.so.1", "-lwarpgrind")


@pytest.fixture
def misuse(compile):
    return compile("data/misuse.cu", *LINK)


@pytest.mark.parametrize("expected", sorted(DATA.glob("answers.*.expected")), ids=lambda path: path.suffixes[0][1:])
def test_answers_are_those_of_a_real_driver(compile, run, expected):
    program = compile("data/answers.cpp", "-cudart=none", *LINK)
    result = run(program, expected.suffixes[0][1:], options=["--check", "none"])
    assert result.stdout.splitlines() == expected.read_text().splitlines()
    assert result.complete, str(result)


@pytest.mark.parametrize(
    ("scenario", "stdout"), [("remapped", "42\n"), ("legacy", "2\n"), ("released", "1\n"), ("context_event", "2\n")]
)
def test_correct_use_beside_the_runtime_is_silent(misuse, run, scenario, stdout):
    result = run(misuse, scenario)
    assert (result.stdout, result.clean) == (stdout, True), str(result)


@pytest.mark.parametrize(
    ("scenario", "kind"),
    [
        ("unmapped", "use-after-free"),
        ("read_only", "out-of-bounds"),
        ("per_thread", "stream-race"),
        ("early_context_event", "stream-race"),
    ],
)
def test_mistakes_are_found(misuse, run, scenario, kind):
    result = run(misuse, scenario)
    assert result.kinds == [kind], str(result)


@pytest.mark.parametrize(("scenario", "form"), [("file", "-ptx"), ("file", "-fatbin"), ("linked", "-dc")])
def test_code_loads_from_files(compile, misuse, run, scenario, form):
    result = run(misuse, scenario, compile("data/bump.cu", form))
    assert (result.stdout, result.clean) == ("7\n", True), str(result)


@pytest.fixture
def compiles_at_run_time(compile):
    toolkit = Path(nvcc()).resolve().parent.parent
    libraries = [next(toolkit.glob(f"lib*/lib{name}.so.*"), None) for name in ("nvrtc", "nvJitLink")]
    if None in libraries or not all((toolkit / "include" / name).exists() for name in ("nvrtc.h", "nvJitLink.h")):
        pytest.skip("this toolkit lacks NVRTC or nvJitLink")
    folder = libraries[0].parent
    flags = (f"-L{folder}", *(f"-l:{library.name}" for library in libraries), f"-Xlinker=-rpath={folder}")
    return compile("data/compiled_at_run_time.cpp", "-cudart=none", *LINK, *flags)


@pytest.mark.parametrize("form", ["ptx", "cubin", "linked", "lto"])
def test_what_nvrtc_compiles_runs_and_has_its_source_lines(compiles_at_run_time, run, tmp_path, form):
    result = run(compiles_at_run_time, form, "3", env={"XDG_CACHE_HOME": str(tmp_path)})
    assert (result.stdout, result.clean) == ("42\n", True), str(result)

    result = run(compiles_at_run_time, form, "4", env={"XDG_CACHE_HOME": str(tmp_path)})
    assert result.kinds == ["out-of-bounds"], str(result)
    lines = [
        Path(frame["file"]).read_text().splitlines()[frame["line"] - 1]
        for frame in result.findings[0]["sites"][0]["stack"]
    ]
    assert lines == ["__device__ void put(int* at) { *at = 42; }", "  put(x + at);  // calls"]


def test_nvrtc_still_gives_its_own_errors(compiles_at_run_time, run):
    result = run(compiles_at_run_time, "broken", "0")
    assert (result.status, result.findings) == (3, []), str(result)
    assert "mark.cu(1): error" in result.stdout


def test_a_cubin_is_refused_with_the_flag_to_add(compile, misuse, run):
    result = run(misuse, "file", compile("data/bump.cu", "-cubin", "-arch=sm_80", defaults=False))
    assert (result.stdout, result.status) == ("", 125)
    assert "-gencode arch=compute_80,code=compute_80" in result.stderr


@pytest.mark.parametrize(
    ("scenario", "stdout", "name"),
    [("unsupported", "801\n", "cuDestroyExternalMemory"), ("private", "801 0\n", "cuGetExportTable")],
)
def test_what_is_missing_fails_by_name(misuse, run, scenario, stdout, name):
    result = run(misuse, scenario)
    assert (result.stdout, result.status) == (stdout, 125)
    assert f"`{name}`" in result.stderr


@pytest.mark.parametrize(("name", "script"), [("tensor_maps", "encode_maps"), ("im2col_maps", "encode_im2col_maps")])
def test_tensor_maps_have_the_bytes_that_an_h100_gives(run, name, script):
    recorded = DATA / f"{name}.recorded"
    assert run(sys.executable, DATA / f"{script}.py", recorded).stdout == recorded.read_text()
