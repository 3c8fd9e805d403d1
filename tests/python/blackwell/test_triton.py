"""Triton's kernels for Blackwell match a reference in f64, with every check on and no finding."""

import json

import pytest

# For each target and case, instructions that Triton must have chosen. Without them the case would prove nothing new.
INSTRUCTIONS = {
    "sm_100a": {
        "matmul-f16": ["tcgen05.mma", "kind::f16"],
        "matmul-e4m3": ["kind::f8f6f4"],
        "scaled-mxfp8": ["kind::mxf8f6f4"],
        "scaled-mxfp4": ["kind::mxf4"],
        "scaled-nvfp4": ["kind::mxf4nvf4"],
        "attention": ["tcgen05.st", ".f32x2"],
        "causal-attention": ["tcgen05.st", ".f32x2"],
    },
    "sm_120a": {
        "matmul-f16": ["mma.sync"],
        "matmul-e4m3": [".e4m3.e4m3"],
        "scaled-mxfp8": ["kind::mxf8f6f4"],
        "scaled-mxfp4": ["kind::mxf4nvf4", ".ue8m0"],
        "scaled-nvfp4": ["kind::mxf4nvf4", ".ue4m3"],
        "attention": [".f32x2"],
        "causal-attention": [".f32x2"],
    },
}
CASES = [(target, case) for target, cases in INSTRUCTIONS.items() for case in cases]


@pytest.fixture(scope="module")
def outcomes(python):
    """For a target, what became of each of its cases. They share a run."""
    runs = {}

    def of(target):
        if target not in runs:
            runs[target] = python("data/triton_kernels.py", *INSTRUCTIONS[target], options=["--arch", target])
        assert runs[target].clean, str(runs[target])
        return json.loads(runs[target].stdout)

    return of


@pytest.mark.parametrize(("target", "case"), CASES)
def test_a_kernel_is_accurate_and_silent(outcomes, target, case):
    outcome = outcomes(target)[case]
    assert outcome["error"] <= outcome["tolerance"]
    used = " ".join(outcome["instructions"])
    assert [wanted for wanted in INSTRUCTIONS[target][case] if wanted not in used] == [], used
