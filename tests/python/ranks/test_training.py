import sys
from pathlib import Path

import pytest

from harness import run_warpgrind

DATA = Path(__file__).parent / "data"
WAYS = ["data_parallel", "sharded", "sharded_flat", "tensor_parallel"]


def torchrun(ranks, script, *arguments):
    launcher = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", f"--nproc-per-node={ranks}"]
    return run_warpgrind(sys.executable, *launcher, DATA / script, *arguments, options=["--devices", str(ranks)])


@pytest.mark.parametrize("ranks", [2, 4])
def test_training_matches_one_process(ranks):
    result = torchrun(ranks, "training.py", *WAYS)
    assert result.clean, str(result)
    assert result.stdout.count("matches on rank") == ranks * len(WAYS)
    assert "no longer checked" not in result.stderr


def test_every_call_of_the_process_group():
    result = torchrun(3, "calls.py", "correct")
    assert result.clean, str(result)


def test_a_collective_is_work_on_its_stream():
    result = torchrun(2, "calls.py", "unawaited")
    assert result.kinds == ["stream-race"], str(result)
    assert "in rank 0, rank 1" in result.stderr or "in rank 1, rank 0" in result.stderr


def test_the_watchdog_may_free_tensors_and_pass_on_results():
    result = torchrun(2, "calls.py", "left_to_the_watchdog")
    assert result.clean, str(result)


def test_a_finding_of_every_rank_stands_once():
    result = torchrun(2, "calls.py", "unwritten")
    assert result.kinds == ["uninitialized-read"], str(result)
    assert "in rank 0, rank 1" in result.stderr or "in rank 1, rank 0" in result.stderr


def test_a_skipped_collective_shows_the_line_of_each_rank():
    result = torchrun(2, "calls.py", "skipped")
    assert result.kinds == ["api-error"], str(result)
    assert "dist.all_reduce(loss)" in result.stderr
    assert "dist.broadcast(loss, 0)" in result.stderr
