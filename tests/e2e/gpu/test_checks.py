"""What is found in every launch on a GPU, with no deep check."""

import json
import os
import subprocess

import pytest

from harness import WARPGRIND, places_in, run_warpgrind

NO_GUARDS = ("--guard-budget", "0")


@pytest.fixture
def on_gpu(on_gpu):
    return lambda scenario, *options, **keywords: on_gpu(scenario, "--deep-checks", "no", *options, **keywords)


def only(run, kind, severity="error"):
    assert [(finding["kind"], finding["severity"]) for finding in run.findings] == [(kind, severity)], str(run)
    assert run.complete, str(run)
    return run.findings[0]


@pytest.mark.parametrize("options", [(), NO_GUARDS, ("--check", "stream,api")], ids=["guards", "cells", "unguarded"])
@pytest.mark.parametrize(
    "scenario",
    [
        "churn",
        "stale_spare",
        "ordered",
        "ordered_by_prefetch",
        "shared_input",
        "chunks",
        "blocking",
        "told_by_callback",
        "graph",
        "updated_child",
        "after_reset",
        "repeats.sound",
        "repeats.ordered",
    ],
)
def test_correct_programs_are_silent(on_gpu, scenario, options):
    run = on_gpu(scenario, *options)
    assert run.clean, str(run)


def test_a_program_gets_its_results_and_the_summary_names_what_is_left_out(on_gpu):
    run = on_gpu("correct")
    assert run.clean, str(run)
    assert run.stdout == "1004\n1 4000\n"
    assert "checking memory,stream,api and NOT init,race,sync,leak,numeric: 2 launches" in run.stderr
    assert run.report["options"]["on"] == "gpu"
    assert run.report["options"]["gpu"] in run.stderr


def test_a_fault_is_tied_to_its_launch_and_lists_the_shortest_buffer_first(on_gpu, line_of):
    finding = only(on_gpu("far_overflow"), "out-of-bounds")
    assert (finding["kernel"], finding["launch"]["number"]) == ("add", 3)
    launch, shortest, _ = finding["sites"]
    assert line_of("the launch that overflows") in places_in(launch)
    assert line_of("the short buffer") in places_in(shortest)
    assert shortest["label"] == "argument 2 points to a device allocation of 4,096 bytes"


def test_a_fault_is_found_though_the_program_never_waits(on_gpu):
    assert only(on_gpu("never_waits"), "out-of-bounds")["kernel"] == "fill"


@pytest.mark.parametrize("options", [(), NO_GUARDS], ids=["guards", "cells"])
def test_a_write_into_the_slack_is_tied_to_its_launch(on_gpu, line_of, options):
    finding = only(on_gpu("near_overflow", *options), "out-of-bounds")
    assert finding["message"] == "`fill` writes past the end of a device allocation of 4,000 bytes, at byte 4000"
    assert line_of("the launch that writes one more") in places_in(finding["sites"][0])
    assert finding["count"] == 1


def test_a_write_before_a_buffer_is_found(on_gpu):
    assert "before the start" in only(on_gpu("underflow"), "out-of-bounds")["message"]


def test_a_buffer_that_no_argument_names_is_inspected_when_it_is_freed(on_gpu):
    assert "at byte 40" in only(on_gpu("through_table"), "out-of-bounds")["message"]


@pytest.mark.parametrize("options", [(), NO_GUARDS], ids=["guards", "cells"])
@pytest.mark.parametrize(("scenario", "severity"), [("stale_used", "error"), ("stale_unused", "warning")])
def test_a_stale_pointer_warns_until_an_access_confirms_it(on_gpu, line_of, scenario, severity, options):
    finding = only(on_gpu(scenario, *options), "use-after-free", severity)
    launch, _, free = finding["sites"]
    assert "byte 0 of argument 1" in launch["label"]
    assert line_of("the launch after the free") in places_in(launch)
    assert line_of("the early free") in places_in(free)


def test_a_stream_race_shows_both_launches(on_gpu, line_of):
    second, first, _ = only(on_gpu("unordered"), "stream-race")["sites"]
    assert (first["role"], second["role"]) == ("write", "read")
    assert line_of("the first of the pair") in places_in(first)
    assert line_of("the second of the pair") in places_in(second)


@pytest.mark.parametrize("scenario", ["non_blocking", "free_elsewhere", "graph_race"])
def test_stream_races(on_gpu, scenario):
    only(on_gpu(scenario), "stream-race")


@pytest.mark.parametrize("options", [(), NO_GUARDS], ids=["guards", "cells"])
def test_slots_that_are_used_again_keep_their_data(on_gpu, options):
    run = on_gpu("repeats.reuse", *options)
    assert run.clean, str(run)
    assert (run.stdout, run.report["stats"]["launches"]) == (f"{12 * 63}\n", 600)


def test_an_overflow_after_many_sound_launches_is_found_at_its_line(on_gpu, line_of):
    finding = only(on_gpu("repeats.near_overflow"), "out-of-bounds")
    assert finding["message"] == "`fill` writes past the end of a device allocation of 4,000 bytes, at byte 4000"
    assert line_of("the late overflow") in places_in(finding["sites"][0])


def test_a_fault_after_many_sound_launches_lists_those_that_may_have_made_it(on_gpu, line_of):
    assert line_of("the late overflow") in places_in(*only(on_gpu("repeats.far_overflow"), "out-of-bounds")["sites"])
    finding = only(on_gpu("repeats.far_overflow", env={"CUDA_LAUNCH_BLOCKING": "1"}), "out-of-bounds")
    assert (finding["launch"]["number"], finding["notes"]) == (1 + 3 * 197 + 2, [])


def test_a_race_between_launches_that_have_often_been_ordered(on_gpu, line_of):
    second, first, *_ = only(on_gpu("repeats.race"), "stream-race")["sites"]
    assert line_of("the repeated write") in places_in(first)
    assert line_of("the repeated read") in places_in(second)


@pytest.mark.parametrize(("scenario", "kind"), [("free", "use-after-free"), ("free_elsewhere", "stream-race")])
def test_a_free_after_many_sound_launches(on_gpu, scenario, kind):
    assert only(on_gpu(f"repeats.{scenario}"), kind)["kernel"] == "fill"


@pytest.mark.parametrize(
    ("scenario", "kind", "mark"),
    [
        ("race_behind_reads", "stream-race", "the repeated fill"),
        ("graph_race", "stream-race", "the replayed node"),
        ("graph_free", "use-after-free", "the replayed node"),
    ],
)
def test_copies_and_graphs_that_repeat_are_still_followed(on_gpu, line_of, scenario, kind, mark):
    assert line_of(mark) in places_in(*only(on_gpu(f"repeats.{scenario}"), kind)["sites"])


def test_a_line_that_keeps_many_small_allocations_leaves_guards_for_others(on_gpu):
    assert "reads or writes outside" in only(on_gpu("repeats.small_among_many"), "out-of-bounds")["message"]


def test_a_race_warns_where_reads_cannot_be_told_from_writes(on_gpu):
    assert " uses memory that " in only(on_gpu("unknown_uses"), "stream-race", "warning")["message"]


def test_kernels_that_may_pass_a_flag_at_most_warn(on_gpu):
    assert "may wait for a flag" in str(only(on_gpu("ordered_by_flag"), "stream-race", "warning")["notes"])


def test_parts_that_are_chosen_by_an_offset_at_most_warn(on_gpu):
    run = on_gpu("chunks_by_offset")
    assert run.status == 0, str(run)
    assert {finding["severity"] for finding in run.findings} == {"warning"}


def test_an_overflow_in_a_graph_is_shown_where_its_node_was_captured(on_gpu, line_of):
    finding = only(on_gpu("graph_overflow"), "out-of-bounds")
    assert line_of("the node of the graph") in places_in(finding["sites"][0])


def test_bad_calls_fail_as_they_would_without_warpgrind(on_gpu):
    run = on_gpu("bad_calls")
    assert run.stdout == "1 1 1 1 1\n", str(run)
    assert run.kinds == ["api-error", "invalid-free", "invalid-free", "out-of-bounds", "use-after-free"], str(run)


def test_a_call_that_is_not_followed_runs_and_makes_the_run_incomplete(on_gpu, line_of):
    run = on_gpu("old_launch")
    assert (run.stdout, run.status) == ("63\n", 125), str(run)
    assert "`cuLaunchGrid` is not followed on a GPU" in run.stderr
    assert "{}:{}".format(*line_of("the launch that is not followed")) in run.stderr


def test_a_failed_assertion_names_its_kernel(on_gpu):
    assert only(on_gpu("assertion"), "assertion")["kernel"] == "insist"


def test_the_timeline_has_the_times_of_the_gpu(on_gpu, tmp_path):
    run = on_gpu("ordered", "--timeline", "trace.json", "--launches")
    assert run.clean, str(run)
    text = (tmp_path / "trace.json").read_text()
    kernels = {event["name"]: event for event in json.loads(text)["traceEvents"] if event["ph"] == "X"}
    assert "GPU times" in text
    assert "not GPU times" not in text
    assert kernels["fill"]["dur"] > 0
    assert kernels["fill"]["ts"] + kernels["fill"]["dur"] <= kernels["add"]["ts"] + 1
    assert "a device allocation of 256 bytes" in run.stderr


def test_with_no_gpu_it_says_so(program):
    run = run_warpgrind(*program, "correct", options=["--on", "gpu"], env={"CUDA_VISIBLE_DEVICES": ""})
    assert run.status == 125
    assert not run.complete
    assert "there is no GPU for `--on gpu`" in run.stderr


def test_the_variables_of_env_do_the_same(program, driver, tmp_path):
    command = [WARPGRIND, "env", "--plain", "--on", "gpu", "--check", "memory", "--json", tmp_path / "report.json"]
    outer = {**os.environ, **driver}
    lines = subprocess.run(command, env=outer, capture_output=True, text=True, check=True).stdout.splitlines()
    done = subprocess.run([*program, "near_overflow"], env=outer | dict(line.split("=", 1) for line in lines))
    assert done.returncode == 1
    (finding,) = json.loads((tmp_path / "report.json").read_text())["findings"]
    assert finding["kind"] == "out-of-bounds"


@pytest.mark.parametrize(
    "options",
    [
        "--compare",
        "--deep-checks no",
        "--guard-budget 1G",
        "--on gpu --arch sm_80",
        "--on gpu --schedules 2",
        "--on gpu --coverage c.info",
    ],
)
def test_options_of_the_other_mode_are_refused(options):
    done = subprocess.run([WARPGRIND, *options.split(), "true"], capture_output=True, text=True)
    assert done.returncode == 2
    assert "`--on gpu`" in done.stderr
