"""Launches that run on a GPU, and on the engine too."""

import pytest

from harness import places_in


@pytest.mark.parametrize(("options", "launches"), [((), 2), (("--kernel", "reverse"), 1)])
def test_a_race_inside_a_kernel_takes_a_deep_check(on_gpu, line_of, options, launches):
    assert on_gpu("racy", "--deep-checks", "no").clean
    run = on_gpu("racy", *options)
    assert run.kinds == ["data-race"], str(run)
    assert line_of("the write of reverse") in places_in(*run.findings[0]["sites"])
    assert (run.report["stats"]["launches"], run.report["stats"]["deep_launches"]) == (2, launches)
    assert run.complete


@pytest.mark.parametrize(
    "scenario",
    ["churn", "stale_spare", "ordered", "chunks", "told_by_callback", "graph", "after_reset", "tensor_map", "tickets"],
)
def test_correct_programs_are_silent(on_gpu, scenario):
    run = on_gpu(scenario)
    assert run.clean, str(run)
    assert run.report["stats"]["deep_launches"] > 0


def test_only_the_first_launches_are_checked_and_the_summary_says_so(on_gpu):
    run = on_gpu("repeats.sound")
    assert run.clean, str(run)
    assert "checking memory,stream,api: 601 launches" in run.stderr
    assert "2 of 2 kernels also ran on the engine, in 16 launches, checking memory,init,race,sync,numeric" in run.stderr


def test_a_new_shape_is_checked_too(on_gpu, line_of):
    (finding,) = on_gpu("repeats.new_shape").findings
    assert line_of("the store of fill") in places_in(finding["sites"][0])


def test_launches_in_a_graph_are_checked(on_gpu):
    run = on_gpu("racy_graph")
    assert (run.kinds, run.stdout) == (["data-race"], "12\n"), str(run)
    assert run.report["stats"]["launches"] == 60 > run.report["stats"]["deep_launches"]


def test_a_fault_outside_the_sample_still_gets_its_line_and_thread(on_gpu, line_of):
    (finding,) = on_gpu("overflow_mid_grid").findings
    assert line_of("the store of one block") in places_in(finding["sites"][0])
    assert finding["sites"][0]["block"] == [2501, 0, 0]


def test_a_program_that_aborts_still_gets_its_checks(on_gpu):
    assert on_gpu("hosts.race_and_abort").kinds == ["data-race"]


@pytest.mark.parametrize(
    ("scenario", "kernel", "mark"),
    [
        ("far_overflow", "add", "the load of add"),
        ("near_overflow", "fill", "the store of fill"),
    ],
)
@pytest.mark.parametrize("is_chosen", [False, True])
def test_an_overflow_is_reported_once_and_at_its_line(on_gpu, line_of, scenario, kernel, mark, is_chosen):
    run = on_gpu(scenario, *(["--kernel", kernel] if is_chosen else []))
    assert run.kinds == ["out-of-bounds"], str(run)
    assert line_of(mark) in places_in(run.findings[0]["sites"][0])


def test_the_snapshot_follows_pointers_in_memory(on_gpu, line_of):
    run = on_gpu("through_table")
    assert len(run.findings) == 1, str(run)
    assert line_of("the store through the table") in places_in(run.findings[0]["sites"][0]), str(run)


def test_garbage_is_followed_through_launches_and_copies_to_the_host(on_gpu, line_of):
    (finding,) = on_gpu("hosts.garbage_copied").findings
    assert (finding["kind"], finding["severity"]) == ("uninitialized-read", "error")
    assert {line_of("the load of add"), line_of("the copy of garbage")} <= places_in(*finding["sites"])


@pytest.mark.parametrize("scenario", ["garbage_overwritten", "garbage_left_out", "infinity_left_out"])
def test_bad_values_that_never_reach_the_host_are_silent(on_gpu, scenario):
    run = on_gpu(f"hosts.{scenario}")
    assert run.clean, str(run)


def test_an_infinity_that_reaches_the_host_is_shown(on_gpu):
    assert on_gpu("hosts.infinity_copied").kinds == ["non-finite"]


def test_garbage_warns_if_a_launch_with_no_deep_check_may_have_used_it(on_gpu):
    run = on_gpu("hosts.garbage_lost", "--kernel", "add")
    (finding,) = run.findings
    assert (finding["kind"], finding["severity"]) == ("uninitialized-read", "warning")
    assert "128 bytes are affected, the first at byte 128" in run.stderr
    assert on_gpu("unwritten", "--kernel", "add", "--strict").status == 1


def test_a_huge_grid_is_sampled_up_to_its_last_block_and_the_report_says_so(on_gpu):
    run = on_gpu("huge_grid", "--kernel", "fill")
    assert run.kinds == ["out-of-bounds"], str(run)
    assert run.findings[0]["sites"][0]["block"] == [4999, 0, 0]
    assert not run.complete
    assert "a sample of 1,024 blocks of the 5000" in run.stderr


def test_a_sample_that_the_user_has_not_asked_for_leaves_the_run_complete(on_gpu):
    run = on_gpu("large_grid")
    assert run.clean, str(run)
    assert "in 1 launch (1 in part)" in run.stderr


@pytest.mark.parametrize(
    ("scenario", "output", "launches"),
    [("correct", "1004\n1 4000\n", 2), ("module_state", "24\n", 4), ("tensor_map", "64\n", 2)],
)
def test_the_engine_and_the_gpu_agree(on_gpu, scenario, output, launches):
    run = on_gpu(scenario, "--compare")
    assert run.clean, str(run)
    assert run.stdout == output
    assert run.report["stats"]["compared_launches"] == launches
    assert not [note for note in run.report["notes"] if "other results" in note]


def test_results_that_depend_on_the_order_of_threads_are_no_mismatch(on_gpu):
    run = on_gpu("tickets", "--compare", "--seed", "3")
    assert run.clean, str(run)
    assert "they depend on the order of its threads" in run.report["notes"][0]


def test_a_difference_is_shown_with_both_values(on_gpu):
    run = on_gpu("changed_code", "--compare")
    assert run.kinds == ["mismatch"], str(run)
    assert "0x00000007 on the GPU, and 0x00000008 on the engine" in run.stderr


def test_a_chosen_deep_check_that_did_not_happen_leaves_the_run_incomplete(on_gpu):
    run = on_gpu("correct", "--kernel", "nothing")
    assert not run.complete
    assert "no launch with PTX" in run.stderr


def test_a_graph_that_is_timed_is_not_taken_apart(on_gpu):
    chosen, usual = (on_gpu("graph", "--timeline", "trace.json", *options) for options in (["--kernel", "add"], []))
    assert (chosen.status, usual.status) == (125, 0)
    assert all("ran in a graph that cannot be taken apart" in run.stderr for run in (chosen, usual))
