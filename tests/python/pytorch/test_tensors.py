"""Views, pools, saved tensors, and numbers on their way through operators."""

from pathlib import Path

import pytest

from harness.marks import read_marks

SCRIPT = Path(__file__).parent / "data" / "tensors.py"
SCALER = "loss_scaler_probes_for_overflow"  # its kernel is launched on autograd's thread
CASES = {case: set(marks) for case, marks in read_marks(SCRIPT, "(bug)").items()}


@pytest.fixture(scope="module")
def bugs(python):
    return python(SCRIPT, "bugs")


def marks_of(finding, case):
    frames = [frame for site in finding["sites"] for frame in site["stack"]]
    return {(finding["severity"], finding["kind"], frame["line"]) for frame in frames if frame["function"] == case}


@pytest.mark.parametrize("case", [case for case in CASES if case != SCALER])
def test_a_bug_is_one_finding_with_its_lines(bugs, case):
    found = [marks for finding in bugs.findings if (marks := marks_of(finding, case))]
    assert len(found) == bool(CASES[case]) and all(marks >= CASES[case] for marks in found), str(bugs)


def test_with_no_loss_scaler_the_overflow_is_found(bugs):
    others = [each for each in bugs.findings if not any(marks_of(each, case) for case in CASES if case != SCALER)]
    assert [each["message"] for each in others] == ["an infinity that a kernel makes from 100000 reaches `aten::mm`"]


def test_the_corrected_twins_are_silent(python):
    result = python(SCRIPT, "fixed")
    assert result.clean and result.stdout.split() == list(CASES), str(result)
