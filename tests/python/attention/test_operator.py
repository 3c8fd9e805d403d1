"""examples/attention, installed with pip and run on both of its paths with every check on."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness import ROOT, nvcc, run_warpgrind

DATA = Path(__file__).parent / "data"


def build(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=900, **options)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """A copy of the example, which pip has built and installed into `site` beside it."""
    copy = tmp_path_factory.mktemp("attention") / "sources"
    shutil.copytree(ROOT / "examples" / "attention", copy, ignore=shutil.ignore_patterns("build", "*.so", "*.egg-info"))
    offline = ["--no-build-isolation", "--no-deps", "--no-index"]
    pip = [sys.executable, "-m", "pip", "install", *offline, "--target", copy.parent / "site", copy]
    build(*pip, env={**os.environ, "PTX_ONLY": "1"})
    return copy


@pytest.fixture(scope="module", params=["sm_80", "sm_90a"])
def arch(request):
    return request.param


@pytest.fixture(scope="module")
def cases(python, sources, arch):
    def outcomes(*groups, options=()):
        env = {"PYTHONPATH": str(sources.parent / "site"), "OMP_NUM_THREADS": "1"}
        result = python(DATA / "cases.py", *groups, options=["--arch", arch, "--strict", *options], env=env)
        assert result.clean, str(result)
        return json.loads(result.stdout)

    return outcomes


@pytest.fixture(scope="module")
def found(cases):
    return cases("accuracy", "bits", "interface", "memory", "refusals")


def test_the_error_is_at_most_twice_that_of_plain_attention(found):
    errors = {(case, name): pair for case, results in found["accuracy"].items() for name, pair in results.items()}
    assert errors and {key: (ours, plain) for key, (ours, plain) in errors.items() if not ours <= 2 * plain} == {}


def test_the_deterministic_pass_gives_the_same_bits_in_any_schedule(found, cases):
    serial = [["--seed", seed, "--jobs", "1", "--check", "sync"] for seed in ("2", "3")]
    runs = [found["bits"], *(cases("bits", options=options)["bits"] for options in serial)]
    for run in runs:
        assert run["deterministic"] == run["by PyTorch's switch"] == runs[0]["deterministic"]
    # Or these schedules would prove nothing.
    for case in runs[0]["free"]:
        assert len({run["free"][case] for run in runs}) > 1, case


def test_layouts_edge_sizes_streams_and_graphs_work(found):
    assert found["interface"] and [name for name, works in found["interface"].items() if works is not True] == []


def test_memory_is_linear_in_the_length(found):
    short, twice_as_long = found["memory"]
    assert short < twice_as_long <= 2 * short


REFUSALS = {
    "cpu": "ValueError: attention: q, k and v must be on one CUDA device, not cpu, cpu and cpu",
    "two devices": "ValueError: attention: q, k and v must be on one CUDA device, not cuda:0, cpu and cuda:0",
    "float32": "TypeError: attention: q, k and v must be all float16 or all bfloat16, not Float, Float and Float",
    "two types": "TypeError: attention: q, k and v must be all float16 or all bfloat16, not Half, Half and BFloat16",
    "rank": "ValueError: attention: q must be [batch, queries, heads, head size]",
    "lengths": "not [1, 8, 4, 64], [1, 8, 2, 64] and [1, 7, 2, 64]",
    "head size": "ValueError: attention: the head size must be 64 or 128, not 32",
    "heads": "the number of query heads (3) must be a positive multiple of that of key heads (2)",
    "scale": "ValueError: attention: the scale must be positive and finite",
    "window": "ValueError: attention: a window size must be -1 (no limit) or more",
    "dropout": "NotImplementedError: attention: dropout_p is not supported",
    "softcap": "NotImplementedError: attention: softcap is not supported",
    "alibi": "NotImplementedError: attention: alibi_slopes is not supported",
    "probabilities": "NotImplementedError: attention: return_attn_probs is not supported",
    "path": "ValueError: attention: the path must be 'best', 'sm80' or 'sm90a', not 'sm70'",
    "second derivative": "NotImplementedError: attention: second derivatives are not supported",
    "valid": "accepted",
}


def test_what_is_not_supported_is_named(found, arch):
    hopper = "accepted" if arch == "sm_90a" else "the sm90a path needs compute capability 9.0, but this GPU has 8.0"
    expected = {**REFUSALS, "sm90a": hopper}
    assert {name: text for name, text in found["refusals"].items() if expected[name] not in text} == {}
    assert found["refusals"].keys() == expected.keys()


@pytest.fixture(scope="module")
def program(sources):
    path = sources.parent / "interface"
    library = sources / "build" / "libattention.a"
    build(nvcc(), "-std=c++20", "--no-device-link", f"-I{sources}/src", DATA / "interface.cpp", library, "-o", path)
    return path


@pytest.mark.parametrize("gpu", ["sm_86", "sm_90a"])
def test_the_cpp_interface_checks_its_arguments(program, gpu):
    result = run_warpgrind(program, options=["--arch", gpu])
    assert result.clean, str(result)
    assert result.stdout.splitlines() == [
        "valid: accepted",
        "new thread: accepted",
        "negative: attention: a sequence length must be 0 to 2^28, not -1",
        "huge: attention: the problem is too large",
        "no scale: attention: the scale must be positive and finite",
        "null: attention: v is null",
        "misaligned: attention: k must be aligned to 16 bytes",
        "stride: attention: dk has a stride of 68, which is not 0 or a positive multiple of 8",
        "no workspace: attention: workspace is null",
    ]


def test_an_older_gpu_is_refused(program):
    result = run_warpgrind(program, options=["--arch", "sm_75"])
    assert "valid: attention: compute capability 8.0 or later is needed, but this GPU has 7.5" in result.stdout
