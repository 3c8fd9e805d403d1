"""Gathers, scatters and cluster launch control, as Triton compiles them."""

import pytest


@pytest.mark.parametrize(("target", "cases"), [("sm_100a", "rows tiles pairs"), ("sm_120a", "rows tiles")])
def test_they_are_exact_and_silent(python, target, cases):
    result = python("data/tiles_and_rows.py", *cases.split(), options=["--arch", target, "--jobs", "1"])
    assert result.clean and result.report["stats"]["launches"] == len(cases.split()), str(result)


def test_a_response_that_is_not_awaited_is_a_race(python):
    result = python("data/tiles_and_rows.py", "unawaited", options=["--arch", "sm_100a"])
    assert "data-race" in result.kinds and "clc.load_result" in result.stderr, str(result)
