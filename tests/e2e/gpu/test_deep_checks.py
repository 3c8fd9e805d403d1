"""Launches that run on a GPU, and on the engine too."""

import pytest

from harness import places_in


def test_a_race_inside_a_kernel_takes_a_deep_check(on_gpu, line_of):
    assert on_gpu("racy").clean
    run = on_gpu("racy", "--kernel", "reverse")
    assert run.kinds == ["data-race"], str(run)
    assert line_of("the write of reverse") in places_in(*run.findings[0]["sites"])
    assert (run.report["stats"]["launches"], run.report["stats"]["deep_launches"]) == (2, 1)
    assert run.complete


@pytest.mark.parametrize(
    ("scenario", "kernel", "mark"),
    [
        ("far_overflow", "add", "the load of add"),
        ("near_overflow", "fill", "the store of fill"),
    ],
)
def test_an_overflow_is_reported_once_and_at_its_line(on_gpu, line_of, scenario, kernel, mark):
    run = on_gpu(scenario, "--kernel", kernel)
    assert run.kinds == ["out-of-bounds"], str(run)
    assert line_of(mark) in places_in(run.findings[0]["sites"][0])


def test_the_snapshot_follows_pointers_in_memory(on_gpu, line_of):
    run = on_gpu("through_table", "--kernel", "table")
    assert line_of("the store through the table") in places_in(run.findings[0]["sites"][0]), str(run)


def test_memory_that_nothing_has_written_is_undefined(on_gpu):
    run = on_gpu("unwritten", "--kernel", "add")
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


@pytest.mark.parametrize(
    ("scenario", "kernel", "reason"), [("correct", "nothing", "no launch with PTX"), ("graph", "add", "ran in a graph")]
)
def test_a_deep_check_that_did_not_happen_leaves_the_run_incomplete(on_gpu, scenario, kernel, reason):
    run = on_gpu(scenario, "--kernel", kernel)
    assert not run.complete
    assert reason in run.stderr
