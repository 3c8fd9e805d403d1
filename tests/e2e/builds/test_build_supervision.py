"""Scheduling, retries, warnings and signals, with a compiler that does as it is told."""

import contextlib
import fcntl
import json
import os
import pty
import shutil
import signal
import subprocess
import termios
import time
from pathlib import Path

import pytest

from harness import WARPGRIND


@pytest.fixture
def project(tmp_path, fakes):
    """project(name=steps, ...) writes the sources and a makefile for them."""

    def write(flags="", **sources):
        for name, steps in sources.items():
            (tmp_path / f"{name}.cu").write_text("\n".join(steps.split("; ")) + "\n")
        rule = f"%.o: %.cu\n\t{fakes}/nvcc {flags} -c $<\n"
        (tmp_path / "Makefile").write_text(f"all: {' '.join(f'{name}.o' for name in sources)}\n{rule}")

    return write


def events(folder):
    path = folder / "events"
    return [line.split() for line in path.read_text().splitlines()] if path.exists() else []


def most_at_once(folder):
    running = most = 0
    for event, *_ in events(folder):
        running += 1 if event == "start" else -1
        most = max(most, running)
    return most


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_running(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


def warnings_of(done):
    return [warning["id"] for warning in done.report["warnings"]]


def test_jobs_caps_the_compiles_and_small_ones_run_together(project, warpgrind, tmp_path):
    project(**{f"s{index}": "sleep 300" for index in range(9)})
    done = warpgrind("build", "--jobs", "3", "--memory", "1G", "--", "make", "-j")
    assert done.returncode == 0
    assert most_at_once(tmp_path) == 3


def test_a_wrong_guess_yields_and_the_next_build_knows_better(project, warpgrind, tmp_path):
    # Neither grows until both have started once.
    steps = "shell touch {}.up && sh meet; hold 70; sleep 900"
    (tmp_path / "meet").write_text("until [ -e a.up -a -e b.up ]; do sleep 0.02; done")
    project(a=steps.format("a"), b=steps.format("b"))
    first = warpgrind("build", "--jobs", "2", "--memory", "120M", "--", "make", "-j")
    assert first.returncode == 0
    assert sorted(job["attempts"] for job in first.report["compiles"]) == [1, 2]
    assert "will start again later" in first.stderr

    (tmp_path / "events").unlink()
    second = warpgrind("build", "--jobs", "2", "--memory", "120M", "--", "make", "-j")
    assert [job["attempts"] for job in second.report["compiles"]] == [1, 1]
    assert most_at_once(tmp_path) == 1


def test_a_compile_larger_than_the_budget_still_runs(project, warpgrind):
    project(a="hold 40; sleep 150")
    done = warpgrind("build", "--memory", "8M", "--", "make")
    assert done.returncode == 0
    assert done.report["compiles"][0]["peak_bytes"] > 40 << 20


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSEGV])
def test_a_killed_or_crashed_compiler_is_retried_alone(project, warpgrind, tmp_path, number):
    project(a=f"say attempt; die-once {number.value}; sleep 200", b="sleep 300", c="sleep 300")
    done = warpgrind("build", "--jobs", "2", "--", "make", "-j")
    assert done.returncode == 0
    assert done.stderr.splitlines().count("attempt") == 1
    log = [event[:2] for event in events(tmp_path)]
    retry = [index for index, event in enumerate(log) if event == ["start", "a.cu"]][1]
    assert [event for event, _ in log[:retry]].count("start") * 2 == retry
    assert log[retry + 1] == ["end", "a.cu"]


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ("die 9", "compiler-killed-oom"),
        ("say nvcc error   : 'cicc' died due to signal 9 (Kill signal); exit 9", "compiler-killed-oom"),
        ("die 11", "compiler-crash"),
    ],
)
def test_one_that_dies_alone_too_fails_the_build(project, warpgrind, steps, cause):
    project(a=steps)
    done = warpgrind("build", "--", "make")
    assert done.returncode == 2
    assert done.report["compiles"][0]["attempts"] == 2
    assert done.report["failure"]["causes"][0]["id"] == cause


def test_an_error_that_no_rule_knows_is_shown_as_it_is(project, warpgrind):
    project(a="say the gremlins object; exit 3")
    done = warpgrind("build", "--", "make")
    assert done.report["compiles"][0]["attempts"] == 1
    assert done.stderr.endswith("the gremlins object\n")


def test_a_failure_outside_any_compile_is_explained(warpgrind):
    done = warpgrind("build", "--", "sh", "-c", "echo '/usr/bin/ld: cannot find -lcurand' >&2; exit 1")
    assert done.report["failure"]["causes"][0]["id"] == "linker-library-not-found"


def test_a_stalled_compile_is_reported(project, warpgrind):
    project(a="sleep 1800")
    assert warnings_of(warpgrind("build", "--stall", "1", "--", "make")) == ["stalled"]


def test_a_plain_debug_build_of_a_large_kernel_is_reported(project, warpgrind, tmp_path):
    (tmp_path / "ptxas").write_text("#!/bin/sh\nsleep 0.8\n")
    (tmp_path / "ptxas").chmod(0o755)
    with (tmp_path / "large.ptx").open("wb") as ptx:
        ptx.truncate(80 << 20)
    project("-G", a="shell ./ptxas -g large.ptx")
    done = warpgrind("build", "--", "make")
    assert warnings_of(done) == ["large-debug-compile"]
    assert done.stderr.index("80 MiB of PTX") < done.stderr.index("a.cu compiled")


def test_status_streams_and_input_pass_through(env):
    command = [WARPGRIND, "build", "--", "sh", "-c", "cat; echo aside >&2; exit 42"]
    done = subprocess.run(command, input=b"\xff raw", capture_output=True, env=env, cwd=env["HOME"])
    assert (done.returncode, done.stdout) == (42, b"\xff raw")
    assert done.stderr.startswith(b"aside\n")


def test_death_by_a_signal_passes_through(warpgrind):
    assert warpgrind("build", "--", "sh", "-c", "kill -TERM $$").returncode == -signal.SIGTERM


def test_json_on_standard_output_is_alone_there(env):
    command = [WARPGRIND, "build", "--json", "-", "--", "echo", b"noise\xff"]
    done = subprocess.run(command, capture_output=True, env=env, cwd=env["HOME"])
    assert json.loads(done.stdout)["format"] == 1
    assert b"noise" in done.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_an_interrupted_build_leaves_nothing_running(project, env, tmp_path, number):
    project(a="shell trap '' INT TERM HUP && echo $$ > stubborn && exec sleep 100", b="sleep 100000", c="sleep 100000")
    command = [WARPGRIND, "build", "--jobs", "2", "--", "make", "-j"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    (tmp_path / "Makefile").write_text((tmp_path / "Makefile").read_text() + "b.o c.o: | late\nlate:\n\tsleep 0.3\n")
    with subprocess.Popen(
        command, cwd=tmp_path, env=env, preexec_fn=lambda: [signal.signal(n, signal.SIG_DFL) for n in (1, 2)], **quiet
    ) as build:
        wait_for(lambda: len(events(tmp_path)) == 2 and (tmp_path / "stubborn").exists())
        wait_for((tmp_path / "stubborn").read_text)
        pids = [(tmp_path / "stubborn").read_text().strip(), *(event[2] for event in events(tmp_path))]
        build.send_signal(number)
        assert build.wait(60) != 0
    if number == signal.SIGKILL:
        wait_for(lambda: not any(map(is_running, pids)))
        subprocess.run([WARPGRIND, "build", "--", "true"], cwd=tmp_path, env=env, **quiet)
    assert not any(map(is_running, pids))
    assert list((tmp_path / "tmp").iterdir()) == []
    assert len(events(tmp_path)) == 2


def test_a_build_keeps_its_folder_private_and_leaves_those_of_others(env, tmp_path):
    (tmp_path / "tmp/warpgrind-source").mkdir()
    script = 'umask 000; "$0" build -- sh -c \'"$0" build -- true; stat -c %a "$TMPDIR"/*\' "$0"'
    (tmp_path / "tmp/warpgrind-source").chmod(0o755)
    done = subprocess.run(["sh", "-c", script, WARPGRIND], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert sorted(done.stdout.split()) == ["700", "755"]


def test_a_terminal_gets_a_status_line(project, env, tmp_path):
    project(a="sleep 600")
    ours, theirs = pty.openpty()
    shown = b""
    with subprocess.Popen([WARPGRIND, "build", "--", "make"], cwd=tmp_path, env=env, stdout=theirs, stderr=theirs):
        os.close(theirs)
        with contextlib.suppress(OSError):
            while more := os.read(ours, 4096):
                shown += more
    os.close(ours)
    assert b"0 done, 1 running, 0 waiting" in shown
    assert b"\r\x1b[Kwarpgrind: [1] a.cu compiled" in shown


def test_ctrl_c_at_a_terminal_ends_the_build(project, env, tmp_path):
    def take_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)

    project(a="sleep 100000")
    ours, theirs = pty.openpty()
    options = {"stdin": theirs, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "start_new_session": True}
    command = [WARPGRIND, "build", "--", "make"]
    with subprocess.Popen(command, cwd=tmp_path, env=env, preexec_fn=take_terminal, **options) as build:
        wait_for(lambda: events(tmp_path))
        os.write(ours, b"\x03")
        assert build.communicate(timeout=60)[1].endswith(b"the build was interrupted\n")
    os.close(ours)
    os.close(theirs)
    assert build.returncode == -signal.SIGINT
    assert not is_running(events(tmp_path)[0][2])


def test_a_deep_temporary_folder_and_a_damaged_history_do_no_harm(project, warpgrind, tmp_path):
    deep = tmp_path / ("deep " * 30)
    deep.mkdir()
    (tmp_path / "cache" / "warpgrind").mkdir(parents=True)
    (tmp_path / "cache" / "warpgrind" / "compile-peaks-1").write_bytes(bytes(range(256)) * 9)
    project(a="sleep 1")
    assert len(warpgrind("build", "--", "make", TMPDIR=str(deep)).report["compiles"]) == 1


def test_an_installed_tree_may_have_any_name(project, env, tmp_path):
    prefix = tmp_path / "my tools: $LIB"
    (prefix / "bin").mkdir(parents=True)
    shutil.copy(WARPGRIND, prefix / "bin")
    project(a="sleep 1")
    command, options = [prefix / "bin/warpgrind", "build", "--", "make"], {"cwd": tmp_path, "env": env}
    assert b"is missing" in subprocess.run(command, capture_output=True, **options).stderr
    (prefix / "lib/warpgrind").mkdir(parents=True)
    for name in ("libwarpgrind_build_hook.so", "warpgrind-compile"):
        shutil.copy(WARPGRIND.parents[1] / "lib/warpgrind" / name, prefix / "lib/warpgrind")
    assert b"[1] a.cu compiled" in subprocess.run(command, capture_output=True, **options).stderr
    (tmp_path / "a.o").unlink(missing_ok=True)
    env["TMPDIR"] = str(prefix)
    assert b"[1] a.cu compiled" in subprocess.run(command, capture_output=True, **options).stderr


def test_a_build_with_no_compile_says_so(warpgrind):
    assert warnings_of(warpgrind("build", "--ptx", "--", "true")) == ["nothing-compiled"]


def test_a_missing_command_is_127(warpgrind):
    done = warpgrind("build", "--", "no-such-builder")
    assert done.returncode == 127
    assert "cannot run no-such-builder" in done.stderr


@pytest.mark.parametrize(
    "options",
    [
        "--ptx --debug",
        "--ptx --eager",
        "--ptx --arch sm_110",
        "--arch 80",
        "--only a.cu",
        "--memory 16",
        "--memory lots",
        "--jobs 0",
        "--json /no/such/file",
    ],
)
def test_wrong_usage_starts_nothing(warpgrind, tmp_path, options):
    assert warpgrind("build", *options.split(), "--", "touch", "ran").returncode == 2
    assert not (tmp_path / "ran").exists()
