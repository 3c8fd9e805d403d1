"""Host stacks of real nvcc programs, however they were built."""

import re
import subprocess
from pathlib import Path

import pytest

from harness import WARPGRIND
from harness.tools import lines_in

SOURCE = Path(__file__).parent / "data" / "launches.cu"
LAUNCH_LINES = [17, 18, 19, 20, 21, 23]


def stacks(result, role):
    return [site["stack"] for finding in result.findings for site in finding["sites"] if site["role"] == role]


@pytest.mark.parametrize("flags", [[], ["-O2"]], ids=str)
def test_with_debug_information_the_users_line_leads(compile, run, flags):
    result = run(compile(SOURCE, *flags))
    assert [stack[0]["line"] for stack in stacks(result, "launch")] == LAUNCH_LINES, str(result)
    assert {(stack[0]["line"], len(stack)) for stack in stacks(result, "allocation")} == {(29, 1)}, str(result)
    assert result.report["notes"] == []


@pytest.mark.parametrize("flags", [["-lineinfo"], ["-O2"]], ids=str)
def test_without_it_the_users_function_leads_and_the_flags_are_named(compile, run, flags):
    result = run(compile(SOURCE, *flags, defaults=False))
    functions = [[frame["function"] for frame in stack] for stack in stacks(result, "launch")]
    assert functions == [["launch_all(int*)", "main"]] * len(LAUNCH_LINES), str(result)
    assert {stack[0]["function"] for stack in stacks(result, "allocation")} == {"main"}, str(result)
    assert "compile with -g" in result.stderr
    assert ("compile with -lineinfo" in result.stderr) == ("-lineinfo" not in flags)


def test_a_crash_keeps_the_findings_before_it(compile, run):
    result = run(compile(SOURCE), "crash")
    assert (result.status, result.report["exit_code"], result.complete) == (1, 139, False), str(result)
    assert all(line in lines_in(found, SOURCE) for line, found in zip(LAUNCH_LINES, result.findings, strict=True))


def test_a_program_built_with_address_sanitizer_is_checked(compile, run):
    result = run(compile(SOURCE, "-Xcompiler=-fsanitize=address"), env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert (result.stdout, result.complete, len(result.findings)) == ("done\n", True, 6), str(result)


def test_under_env_the_program_reports_by_itself(compile, run, tmp_path):
    script = 'eval "$("$0" env --jobs 1)"; "$1"'
    done = subprocess.run(
        ["sh", "-c", script, WARPGRIND, compile(SOURCE)], capture_output=True, text=True, cwd=tmp_path
    )
    assert (done.returncode, done.stdout) == (1, "done\n")
    unnamed = re.sub(r" *= process: .*\n|, in \S+/launches(?=\n)|, in pid \d+", "", done.stderr)
    assert done.stderr != unnamed == run(compile(SOURCE), options=["--jobs=1"]).stderr


@pytest.mark.parametrize(
    ("options", "kernels"),
    [
        ("--kernel ^(plain|unmangled)", ["plain(int*)", "unmangled"]),
        ("--kernel-name kne=_Z5plainPi", ["plain(int*)"]),
        ("--kernel-name-exclude kns=templated,kns=anonymous -s 1 -c 1", ["unmangled"]),
        ("--kernel nothing", []),
    ],
)
def test_kernels_that_are_left_out_make_the_run_incomplete(compile, run, options, kernels):
    result = run(compile(SOURCE), options=options.split())
    assert [finding["kernel"] for finding in result.findings] == kernels, str(result)
    assert (result.status, result.complete) == (1 if kernels else 125, False)
    assert f"{6 - len(kernels)} of 6 launches ran unchecked" in result.stderr


def test_a_deep_stack_in_a_kernel_keeps_the_lines_nearest_the_kernel(compile, run, tmp_path):
    layers = "".join(f"__device__ __forceinline__ void f{n + 1}(int* x) {{ f{n}(x); }}\n" for n in range(9))
    (source := tmp_path / "deep.cu").write_text(
        "__device__ __forceinline__ void f0(int* x) { *x = 1; }\n" + layers + "__global__ void top(int* x) { f9(x); }\n"
        "int main() { top<<<1, 1>>>(nullptr); cudaDeviceSynchronize(); }\n"
    )
    text = run(compile(source)).stderr
    assert "called through 4 more functions" in text and "deep.cu:11, in top" in text, text
    assert "deep.cu:6, in f5" in text and "deep.cu:5," not in text, text
