"""Conditional nodes and child grids in other builds, and under the tools. The two programs hold the checks' cases."""

import json

import pytest


@pytest.fixture
def children(compile):
    return compile("child_grids.cu", "-rdc=true")


@pytest.mark.parametrize(
    "flags", [("-G",), ("-arch=sm_80", "--default-stream=per-thread")], ids=["debug", "per_thread"]
)
def test_other_builds_give_the_same_verdicts(compile, run, flags):
    program = compile("child_grids.cu", "-rdc=true", *flags)
    options = ["--arch", "sm_80"] if "-arch=sm_80" in flags else []
    for scenario in ("barrier", "tree", "boxes", "heap", "joined_streams", "padded_argument"):
        result = run(program, scenario, options=options)
        assert result.clean, str(result)
    assert set(run(program, "no_barrier", options=options).kinds) == {"data-race"}
    assert run(program, "local_pointer", options=options).kinds == ["api-error"]


def test_order_passes_through_a_parent_that_is_not_checked(children, run):
    assert run(children, "grandchild", options=["--kernel", "^(put|add)\\("]).kinds == []
    assert run(children, "grandchild_beside", options=["--kernel", "^(put|add)\\("]).kinds == ["data-race"]


def test_a_child_can_be_captured_and_its_parent_cannot(children, run, tmp_path):
    refused = run(children, "overrun", options=["--capture", tmp_path / "parent.wgc", "--kernel", "put_from"])
    assert "cannot be captured: it uses the device runtime" in refused.stderr and not refused.complete, str(refused)
    run(children, "overrun", options=["--capture", tmp_path / "child.wgc", "--kernel", "^put\\("])
    assert run(tmp_path / "child.wgc").kinds == ["out-of-bounds"]


@pytest.mark.parametrize(
    ("source", "flags", "scenario", "name", "count"),
    [
        ("child_grids.cu", ("-rdc=true",), "tree", "count_leaves", 127),
        ("conditional_nodes.cu", (), "loop", "mark", 300),
    ],
)
def test_the_timeline_has_each_child_and_each_iteration(compile, run, tmp_path, source, flags, scenario, name, count):
    assert run(compile(source, *flags), scenario, options=["--timeline", tmp_path / "trace.json"]).clean
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert sum(event["ph"] == "X" and event["name"].split("(")[0] == name for event in events) == count


@pytest.mark.parametrize("options", [["--check", "memory,sync"], ["--kernel", "mark"]], ids=["no_stream", "filtered"])
def test_a_loop_whose_accesses_are_not_all_recorded_is_not_taken_for_stuck(compile, run, options):
    result = run(compile("conditional_nodes.cu"), "loop", options=options)
    assert (result.kinds, result.stdout, result.status) == ([], "", 0), str(result)
