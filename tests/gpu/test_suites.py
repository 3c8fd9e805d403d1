"""The programs of the engine's own tests, which link NVIDIA's runtime statically."""

import shlex

import pytest

from harness import compile_cuda, run_warpgrind
from harness.suites import header, suite


@suite("conformance")
def test_the_engine_and_the_gpu_agree(source):
    program = compile_cuda(source, "-O2", *shlex.split(header(source, "flags")))
    run = run_warpgrind(program, options=["--on", "gpu", "--compare"])
    # No snapshot holds what an earlier launch has left on the device's heap.
    meets_heap = "malloc(" in source.read_text() and "that no snapshot holds" in str(run.report.get("incomplete"))
    assert (run.status, run.findings) == (125 if meets_heap else 0, []), str(run)
    assert run.stdout.splitlines() == source.with_suffix(".expected").read_text().splitlines()
    assert run.report["stats"]["compared_launches"] > 0


@suite("cases")
def test_each_bug_is_found_with_the_default_options(source):
    if source.name.startswith("sync_"):
        pytest.skip("it may hang the GPU")
    run = run_warpgrind(compile_cuda(source, *shlex.split(header(source, "flags"))), "bug", options=["--on", "gpu"])
    assert set(run.kinds) & set(header(source, "expect").split("|")), str(run)


@suite("cases")
def test_the_corrected_twins_are_silent(source):
    program = compile_cuda(source, *shlex.split(header(source, "flags")))
    for options in ([], ["--kernel", "."]):
        run = run_warpgrind(program, "ok", options=["--on", "gpu", *options])
        assert (run.status, run.findings) == (0, []), str(run)
        assert "ok" in run.stdout.split()
