"""CuPy, numba-cuda and Triton. Each script of data/ runs once with its bugs, and once with their corrected twins.

`# ~ KIND[: TEXT]`, or `//~` inside CUDA source, marks a finding as in the end-to-end tests.
"""

import os
import re
import sys
from pathlib import Path

import pytest

from harness import run_warpgrind
from harness.scenario import Scenario

SCRIPTS = sorted((Path(__file__).parent / "data").glob("*_cases.py"))


def scenario_of(script):
    scenario = Scenario(script, "")
    for number, line in enumerate(script.read_text().splitlines(), 1):
        for mark in re.split(r"(?:# |//)~", line)[1:]:
            scenario.apply("finding", mark.strip(), number)
    return scenario


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_bugs_are_found_at_their_lines_and_correct_code_is_silent(python, script):
    correct = python(script, "correct")
    assert (correct.stdout, correct.clean) == ("done\n", True), str(correct)

    # This run takes its kernels from the cache that the first one filled.
    buggy = python(script, "buggy")
    assert (buggy.stdout, scenario_of(script).faults(buggy, refresh=False)) == ("done\n", []), str(buggy)


def test_autotuning_can_be_cut_short_and_the_real_cache_is_left_alone(python):
    case = ("data/triton_cases.py", "buggy", "only_one_configuration_overflows")
    result = python(*case, env={"WARPGRIND_TRITON_CONFIGS": "1"})
    assert result.clean and "only 1 of the configurations of `clear` ran" in result.stderr, str(result)
    assert [path.name for path in Path(os.environ["TRITON_HOME"], ".triton/cache").iterdir()] == ["warpgrind"]


def test_a_reason_is_noted_once_however_many_names_it_has(python):
    result = python("""
import triton.testing as t
for benchmark in t.do_bench, t.do_bench_cudagraph, t.do_bench:
    benchmark(lambda: None)
""")
    reason = "`do_bench` ran its function once, and its time says nothing about a GPU"
    assert result.report["notes"] == [reason + "; the same goes for `do_bench_cudagraph`"], str(result)


def test_adapters_switch_on_where_pytest_rewrites_every_module(tmp_path):
    (tmp_path / "pytest.ini").write_text("[pytest]\npython_files = *.py\n")
    (tmp_path / "bounds.py").write_text("import cupy\ndef test(): assert cupy.empty(3, 'i1').data.mem.size == 3\n")
    result = run_warpgrind(sys.executable, "-m", "pytest", "bounds.py", cwd=tmp_path)
    assert "1 passed" in result.stdout, str(result)
