"""The programs in tests/cases and tests/conformance, whose answers were recorded on a real GPU."""

import shlex

from harness import compile_cuda
from harness.suites import header, suite
from harness.tools import lines_in

MOST_FINDINGS = 8


@suite("cases")
def test_the_bug_is_caught_on_a_marked_line_and_its_twin_is_silent(source, run):
    program = compile_cuda(source, *shlex.split(header(source, "flags")))
    fixed = run(program, "ok")
    assert fixed.clean, str(fixed)
    assert "ok" in fixed.stdout.split(), str(fixed)

    buggy = run(program, "bug")
    kinds = header(source, "expect").split("|")
    hits = [finding for finding in buggy.findings if finding["kind"] in kinds and finding["severity"] == "error"]
    marked = {number for number, text in enumerate(source.read_text().splitlines(), 1) if "// <- here" in text}
    assert any(lines_in(hit, source) & marked for hit in hits), str(buggy)
    assert all(len(hit["sites"]) >= 2 for hit in hits if hit["kind"].endswith("-race")), str(buggy)
    assert len(buggy.findings) <= MOST_FINDINGS, str(buggy)
    assert buggy.status == 1, str(buggy)


@suite("conformance")
def test_the_output_is_a_gpus_with_every_check_on(source, run):
    result = run(compile_cuda(source, "-O2", *shlex.split(header(source, "flags"))))
    assert result.clean, str(result)
    assert result.stdout.splitlines() == source.with_suffix(".expected").read_text().splitlines()
