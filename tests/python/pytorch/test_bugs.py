"""Each tensor has its own bounds, lifetime, definedness and streams."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from harness import WARPGRIND
from harness.marks import read_marks

SCRIPT = Path(__file__).parent / "data" / "twins.py"

# For each case, its kind of finding and the lines that must be in its sites, with their roles.
CASES = read_marks(SCRIPT)


@pytest.fixture(scope="module")
def bugs(python):
    return python(SCRIPT, "bugs")


def marks_of(finding, case):
    return {
        (finding["kind"], site["role"], frame["line"])
        for site in finding["sites"]
        for frame in site["stack"]
        if frame["function"] == case
    }


@pytest.mark.parametrize("case", CASES)
def test_a_bug_is_one_error_with_its_python_lines(bugs, case):
    found = [finding for finding in bugs.findings if marks_of(finding, case)]
    assert [finding["severity"] for finding in found] == ["error"], str(bugs)
    assert marks_of(found[0], case) >= set(CASES[case]), str(bugs)


def test_nothing_else_is_found(bugs):
    assert (bugs.stdout.split(), len(bugs.findings), bugs.complete) == (list(CASES), len(CASES), True), str(bugs)


def test_findings_in_kernels_have_their_lines(bugs):
    assert re.search(r"error\[out-of-bounds\].*\n *--> \S*kernels.cu:4", bugs.stderr), str(bugs)


def test_a_finding_in_a_graph_shows_the_replay(bugs):
    assert re.search(r"graph.replay\(\)\n.*its graph is replayed here, in graph launch \d", bugs.stderr), str(bugs)


def test_the_corrected_twins_are_silent(python):
    result = python(SCRIPT, "fixed")
    assert result.clean and result.stdout.split() == list(CASES), str(result)
    assert result.report["ran_on_host"]["aten::sum"] > 5 and result.report["stats"]["launches"] == 11


def test_the_debuggers_backtrace_goes_on_into_python():
    commands = ["run", "backtrace", "print $param1", "who-wrote $param0[0]"]
    words = [WARPGRIND, "debug", "--batch", *(word for each in commands for word in ("-ex", each))]
    done = subprocess.run([*words, sys.executable, SCRIPT, "bugs"], capture_output=True, text=True, timeout=600)
    assert "error[out-of-bounds]" in done.stdout and "$1 = 101" in done.stdout, done.stdout + done.stderr
    assert re.search(
        r"#0  fill .*kernels.cu:4\n.*host:\n(#.*\n)*#\d+ +overflow_into_next_tensor .*twins.py", done.stdout
    )
    assert "Last written by block (0,0,0) thread (0,0,0) at kernels.cu:4" in done.stdout
