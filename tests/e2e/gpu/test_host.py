"""The host's own part in a run on a GPU."""

from pathlib import Path

import pytest

from harness import places_in

needs_keys = pytest.mark.skipif("ospke" not in Path("/proc/cpuinfo").read_text(), reason="needs protection keys")


@pytest.mark.parametrize(
    ("scenario", "output"),
    [
        ("read_in_time", 70),
        ("read_beside", 14),
        ("write_other_half", 16384),
        ("read_in_callback", 63),
        ("write_in_callback", 9),
        ("write_in_running_callback", 9),
        ("managed_beside", 7),
    ],
)
def test_accesses_that_race_with_nothing_are_silent(on_gpu, scenario, output):
    run = on_gpu(f"hosts.{scenario}")
    assert run.clean, str(run)
    assert run.stdout == f"{output}\n"


@pytest.mark.parametrize(
    ("scenario", "marks"),
    [
        ("read_early", ["the copy to the host", "the host's read"]),
        ("change_source", []),
        ("write_early", []),
        pytest.param("managed_early", ["the store of fill", "the read of managed memory"], marks=needs_keys),
    ],
)
def test_an_access_that_has_not_waited_is_a_race(on_gpu, line_of, scenario, marks):
    run = on_gpu(f"hosts.{scenario}")
    assert (run.kinds, run.status) == (["stream-race"], 1), str(run)
    assert set(map(line_of, marks)) <= places_in(*run.findings[0]["sites"])


def test_memory_that_no_static_object_leads_to_is_a_leak(on_gpu, line_of):
    (finding,) = on_gpu("hosts.leak", "--check", "all").findings
    assert (finding["kind"], finding["count"]) == ("leak", 1)
    assert line_of("the leak") in places_in(*finding["sites"])


def test_a_reset_ends_memory_that_has_not_been_freed(on_gpu):
    assert on_gpu("after_reset", "--check", "all").kinds == ["leak"]


@pytest.mark.parametrize("options", [(), ("--guard-budget", "0")], ids=["guards", "cells"])
@pytest.mark.parametrize("size", ["small", "large"])
def test_guarded_memory_can_be_shared_with_another_process(on_gpu, size, options):
    run = on_gpu(f"hosts.share_{size}", *options)
    assert (run.stdout, run.findings, run.status) == ("68\n", [], 125), str(run)
    assert "races between them are not checked" in run.stderr
