"""Crashes, signals, child processes, repeated runs, and `warpgrind env`."""

import json
import os
import pty
import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness import WARPGRIND


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1][0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def started(tmp_path, *arguments):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([WARPGRIND, "--json", "report.json", *arguments], cwd=tmp_path, **pipes)


def report_in(folder):
    return json.loads((folder / "report.json").read_text())


@pytest.mark.parametrize("number", [signal.SIGSEGV, signal.SIGABRT, signal.SIGKILL])
def test_findings_survive_the_programs_death(run, reporter, number):
    result = run(reporter, "launch", "error=1", f"signal={number:d}")
    assert (result.status, result.kinds, result.complete) == (1, ["out-of-bounds"], False)
    assert (result.report["exit_code"], result.report["stats"]["launches"]) == (128 + number, 1)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_finding_shows_at_once_and_a_signal_ends_all_with_a_report(reporter, tmp_path, eventually, number):
    if signal.getsignal(number) == signal.SIG_IGN:
        pytest.skip("the tests were started with this signal ignored")
    script = f"sleep 60 & echo $!; exec {reporter} warning=1 sleep=60000"
    with started(tmp_path, "sh", "-c", script) as process:
        child = int(process.stdout.readline())
        assert process.stderr.readline().startswith("warning[out-of-bounds]")
        process.send_signal(number)
        assert f"ended by signal {number:d}" in process.stderr.read()
    assert process.returncode == 128 + number
    assert len(report_in(tmp_path)["findings"]) == 1
    eventually(lambda: has_ended(child))


def test_ctrl_c_reaches_the_program_and_then_the_shell(reporter, tmp_path):
    ours, theirs = pty.openpty()
    words = ["setsid", "--ctty", "env", "--default-signal=INT", WARPGRIND, reporter, "warning=1", "sleep=60000"]
    with subprocess.Popen(words, stdin=theirs, stderr=subprocess.PIPE, text=True, cwd=tmp_path) as process:
        process.stderr.readline()
        os.write(ours, b"\x03")
        assert "1 warning, and the run is incomplete" in process.stderr.read()
    os.close(ours)
    os.close(theirs)
    assert process.returncode == -signal.SIGINT


def test_killing_warpgrind_kills_the_program_and_leaves_no_clean_report(run, reporter, tmp_path, eventually):
    (tmp_path / "report.json").write_text(json.dumps(run(reporter, "launch").report))
    with started(tmp_path, "sh", "-c", "echo $$; exec sleep 60") as process:
        program = int(process.stdout.readline())
        process.kill()
    eventually(lambda: has_ended(program))
    assert report_in(tmp_path)["complete"] is False
    assert sorted(os.listdir(tmp_path)) == ["kernel.cu", "report.json"]


def test_a_timeout_ends_children_that_resist_and_names_the_kernel(run, reporter):
    script = f"trap '' TERM; setsid sleep 60 & echo $!; {reporter} progress=spin error=1 sleep=60000"
    result = run("sh", "-c", script, options=["--timeout", "1.5"])
    assert (result.kinds, result.complete) == (["out-of-bounds"], False)
    assert "stopped by --timeout after 1.5 s, in `spin` with 3 of 8 blocks done" in result.stderr
    assert has_ended(int(result.stdout))


def test_child_processes_share_one_report(run, reporter):
    script = f"for n in 1 2 3 4; do {reporter} launch error=1 & done; wait; {reporter} close-files launch fork=2"
    result = run("sh", "-c", script)
    assert [finding["count"] for finding in result.findings] == [4, 1]
    assert (result.complete, result.report["stats"]["launches"], result.report["stats"]["processes"]) == (True, 5, 6)


def test_a_cuda_child_that_outlives_the_program_is_waited_for(run, reporter):
    script = f"({reporter} launch print=begun flush sleep=1500 error=1 &) | head -n 1"
    result = run("sh", "-c", script)
    assert (result.status, result.kinds, result.complete) == (1, ["out-of-bounds"], True)


def test_a_daemon_is_named_and_left_alone(run, reporter):
    result = run("sh", "-c", f"sleep 60 >/dev/null 2>&1 & echo $!; {reporter} launch")
    assert not has_ended(int(result.stdout))
    os.kill(int(result.stdout), signal.SIGKILL)
    assert result.clean
    assert "left `sleep` running" in result.stderr


def test_closed_standard_streams_do_no_harm(reporter, tmp_path):
    script = '"$0" --json report.json --log-file log "$1" error=1 print=x <&- >&- 2>&-'
    assert subprocess.run(["sh", "-c", script, WARPGRIND, reporter], cwd=tmp_path).returncode == 1
    assert report_in(tmp_path)["complete"]


def test_schedules_merge_findings_and_print_the_seed_that_repeats_each(run, command, reporter):
    steps = ["print=once", "launch", "warning=1", "end-unless-seed=7", "error=2", "exit=3"]
    result = run(reporter, *steps, options=["--seed", "5", "--schedules", "4"])
    assert (result.status, result.stdout, result.report["stats"]["launches"]) == (1, "once\n", 4)
    assert [(finding["seed"], finding["count"]) for finding in result.findings] == [(5, 1), (7, 1)]
    assert "with --seed 7 the program's exit status is 3" in result.stderr
    assert "seeds 5 to 8" in result.stderr
    repeat = result.stderr.split("to repeat: warpgrind ")[-1].splitlines()[0]
    assert "kernel.cu:2" in command(*repeat.split()).stderr


@pytest.mark.parametrize("feed", ["cat input |", "<input"])
def test_each_schedule_reads_the_same_input(reporter, tmp_path, feed):
    data = os.urandom(3_000_000)
    (tmp_path / "input").write_bytes(data)
    script = f"{feed} \"$0\" --schedules 3 sh -c 'cat >>seen; {reporter} launch'"
    subprocess.run(["sh", "-c", script, WARPGRIND], cwd=tmp_path, check=True, capture_output=True)
    assert (tmp_path / "seen").read_bytes() == data * 3


def test_schedules_do_not_wait_for_input_that_never_comes(command, reporter):
    reading, writing = os.pipe()
    assert command("--schedules", "2", reporter, "launch", stdin=reading).returncode == 0
    os.close(reading)
    os.close(writing)


@pytest.fixture
def under_env(tmp_path):
    """Runs a shell script with the variables of `warpgrind env OPTIONS`."""

    def finished(options, script):
        script = f'eval "$("$0" env {options})" && {script}'
        return subprocess.run(["sh", "-c", script, WARPGRIND], cwd=tmp_path, capture_output=True, text=True, timeout=60)

    return finished


@pytest.mark.parametrize(
    ("steps", "status"),
    [
        ("flush launch _exit=0", 0),
        ("flush error=1 _exit=0", 9),
        ("flush pending _exit=0", 125),
        ("launch", 0),
        ("launch exit=7", 7),
        ("error=1 exit=7", 9),
        ("gap=no", 125),
        ("exit=0", 0),
    ],
)
def test_under_env_a_process_takes_warpgrinds_exit_status(under_env, reporter, steps, status):
    done = under_env("--error-exitcode 9", f"{reporter} print=kept {steps}")
    assert (done.returncode, done.stdout) == (status, "kept\n"), done.stderr


def test_under_env_the_text_is_that_of_run_and_names_the_process(under_env, command, reporter):
    text = under_env("", f"{reporter} launch error=2").stderr
    assert re.search(r"= process: pid \d+: \S+ launch error=2\n", text)
    assert text.startswith(command(reporter, "launch", "error=2").stderr.partition("\n  |\n\n")[0].partition("\n\n")[0])


def test_a_finding_names_the_processes_that_had_it(run, reporter):
    result = run("sh", "-c", f"{reporter} launch; RANK=2 {reporter} error=1; {reporter} print=x error=1")
    witnesses = result.findings[0]["witnesses"]
    assert [(each["rank"], each["command"][1:]) for each in witnesses] == [
        ("2", ["error=1"]),
        (None, ["print=x", "error=1"]),
    ]
    assert re.search(r"= process: rank 2, pid \d+: \S+ error=1\n", result.stderr) and ", in rank 2, " in result.stderr


def test_under_env_many_processes_share_the_report_files(under_env, reporter, tmp_path):
    (tmp_path / "report.json").write_text("left from an earlier run")
    (tmp_path / "sub folder").mkdir()
    script = f"cd sub*; for n in 1 1 1 2 2 3; do {reporter} launch error=$n & done; wait; {reporter} launch fork=3"
    under_env("--json report.json --sarif 'the report.sarif'", script)
    report = report_in(tmp_path)
    assert sorted(finding["count"] for finding in report["findings"]) == [2, 2, 3]
    assert (report["complete"], report["status"], report["stats"]["launches"]) == (True, 1, 7)
    results = json.loads((tmp_path / "the report.sarif").read_text())["runs"][0]["results"]
    assert sorted(result["occurrenceCount"] for result in results) == [2, 2, 3]


def test_under_env_a_report_with_no_process_is_incomplete(under_env, tmp_path):
    under_env("--json report.json", "/bin/true")
    assert report_in(tmp_path)["complete"] is False


@pytest.mark.parametrize(("options", "step"), [("", "signal=9"), ("--timeout 0.3", "sleep=60000")])
def test_under_env_findings_survive_the_processs_death(under_env, reporter, tmp_path, options, step):
    done = under_env(f"--json report.json {options}", f"{reporter} error=1 {step}")
    assert done.returncode != 0
    assert "1 error, and the run is incomplete" in done.stderr
    assert len(report_in(tmp_path)["findings"]) == 1


def test_under_env_a_process_that_cannot_report_does_not_pass(under_env, reporter, tmp_path):
    (tmp_path / "known.toml").write_text("format = 1")
    done = under_env("--suppressions known.toml", f"rm known.toml; {reporter} warning=1")
    assert done.returncode == 125
    assert "warning[out-of-bounds]" in done.stderr


def test_plain_variables_need_no_shell(command, reporter):
    variables = dict(line.split("=", 1) for line in command("env", "--plain", "--kernel", "a b").stdout.splitlines())
    assert "kernel=a b " in subprocess.run([reporter, "options"], env=variables, capture_output=True, text=True).stdout
