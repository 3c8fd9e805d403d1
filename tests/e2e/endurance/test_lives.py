"""A real CUDA program that forks, execs, has many threads, unloads a library, or is ended in a launch."""

import os
import signal

import pytest

from harness import WARPGRIND

FAULT = ["out-of-bounds"]
ABRUPT = "ended without a normal exit"


@pytest.mark.parametrize(
    ("words", "kinds", "reason"),
    [
        ("fork fault=1 free end launch", FAULT, None),
        ("start fork start end launch", ["api-error"], None),
        ("fault=1 sync endless fork end _exit", FAULT, ABRUPT),
        ("fault=1 sync endless exec launch", FAULT, ABRUPT),
        ("fault=1 sync endless abort", FAULT, "signal 6"),
        ("fault=1 free exit", FAULT, None),
        ("start block-stream endless", [], "`endless(int*)` had yet to start"),
        ("threads=64", [], None),
        ("threads-stay=16", [], None),
        ("cancel launch", [], None),
        ("small-stack=64", [], None),
        ("daemon fault=1 free", FAULT, None),
        ("start close-files fault=1 free", FAULT, None),
        ("use-up-files fault=1 free", FAULT, None),
        ("start use-up-files fault=1 free", FAULT, None),
        ("close-files=1 faults-and-writes=500 free", FAULT, None),
    ],
)
def test_the_report_has_what_was_found_and_says_what_was_not_checked(check, words, kinds, reason):
    result = check(words, setup="ulimit -n 256")
    assert (result.kinds, result.complete) == (kinds, reason is None), str(result)
    assert reason is None or reason in result.stderr


def test_findings_survive_many_threads_that_exit_at_once(check):
    assert "out-of-bounds" in check("fault=1 free threads-exit=64").kinds


def test_a_child_that_is_forked_while_cuda_starts_does_not_hang(check):
    for _ in range(6):
        result = check("forks=20", "--timeout=60")
        assert result.complete, str(result)
        assert set(result.kinds) <= {"api-error"}


def test_a_kernel_outlives_its_library(check, compile):
    library = compile("data/library.cu", "-shared", "-Xcompiler=-fPIC")
    result = check("library=3 free", env={**os.environ, "LIBRARY": str(library)})
    assert (result.kinds, result.complete, result.stdout) == (FAULT, True, ""), str(result)
    assert "library.cu:6, 3 times" in result.stderr


def test_exit_says_that_it_waits_for_an_endless_kernel(start, steps):
    job = start("--json=report.json", steps, "endless=1", "exit")
    job.wait_for_text("exiting with work still pending")
    job.process.terminate()
    result = job.end()
    assert (result.kinds, result.complete) == (FAULT, False)


@pytest.mark.parametrize("target", ["program", "group", "warpgrind"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_signal_in_a_launch_leaves_the_findings_and_nothing_else(start, steps, tmp_path, target, number):
    # The shell makes the program a grandchild, which Linux does not end along with warpgrind.
    words = ["bash", "-c", 'trap exit INT; "$@" & wait $!', "bash", "env", "--default-signal=INT", steps]
    job = start("--json=report.json", *words, "pid", "fault=1", "sync", "endless", "sync", setup="export TMPDIR=$PWD")
    program = int(job.process.stdout.readline())
    job.wait_for_text("error[out-of-bounds]")
    if number == signal.SIGKILL and target != "program":
        job.wait_until(lambda: job.report()["findings"])
    os.kill({"program": program, "group": -job.process.pid, "warpgrind": job.process.pid}[target], number)
    result = job.end()
    assert (result.kinds, result.complete) == (FAULT, False), str(result)
    assert result.status != 0
    assert os.listdir(tmp_path) == ["report.json"]


@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 1), (signal.SIGKILL, -signal.SIGKILL)])
def test_a_debugger_that_is_ended_in_a_launch_fails_and_leaves_nothing(start, steps, number, status):
    job = start("debug", "--batch", "-ex", "run", "--", "sh", "-c", '"$0" endless pid sync; :', steps)
    job.process.stdout.readline()
    job.process.send_signal(number)
    assert job.end().status == status


def test_the_timeout_ends_a_process_whose_first_thread_has_left(check):
    result = check("launch pthread_exit", "--timeout=0.3")
    assert (result.status, result.complete) == (125, False)


@pytest.mark.parametrize(
    ("setup", "words", "status"), [("ulimit -n 64", "start use-up-files launch", 0), ("ulimit -f 4", "launch", 125)]
)
def test_under_env_a_process_with_no_room_to_report_still_ends(start, steps, setup, words, status):
    result = start("-c", f'eval "$("$0" env)"; {setup}; exec {steps} {words}', WARPGRIND, command="bash").end()
    assert result.status == status, str(result)
