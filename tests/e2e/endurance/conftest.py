import contextlib
import glob
import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import BUILD, WARPGRIND, Run, compile_cuda

DATA = Path(__file__).parent / "data"
HANG_SECONDS = 120


class Job:
    """A command in a session of its own, so that all that it leaves behind can be found."""

    def __init__(self, words, folder, **options):
        self.folder = folder
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "errors": "surrogateescape", **options}
        self.process = subprocess.Popen(words, cwd=folder, start_new_session=True, **pipes)

    def wait_for_text(self, text):
        assert any(text in line for line in iter(self.process.stderr.readline, "")), f"it ended without `{text}`"

    def report(self):
        path = self.folder / "report.json"
        return json.loads(path.read_text()) if path.exists() else {}

    def members(self):
        found = []
        for path in map(Path, glob.glob("/proc/[0-9]*/task/*/stat")):  # Path.glob fails if a process ends
            with contextlib.suppress(OSError):
                state, _, _, session = path.read_bytes().rpartition(b")")[2].split()[:4]
                if int(session) == self.process.pid and state != b"Z":
                    found.append(int(path.parents[2].name))
        return found

    def wait_until(self, condition):
        deadline = time.monotonic() + HANG_SECONDS
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.01)

    def end(self):
        """Waits for it, and sees that no process stays behind."""
        stdout, stderr = self.process.communicate(timeout=HANG_SECONDS)
        self.wait_until(lambda: not self.members())
        return Run(self.process.returncode, stdout or "", stderr or "", self.report())


@pytest.fixture
def start(tmp_path):
    """start(*words): begins `warpgrind *words` in the scratch folder, after the shell command `setup`."""
    jobs = []

    def started(*words, setup=":", command=WARPGRIND, **options):
        jobs.append(Job(["bash", "-c", f'{setup}; exec "$@"', "bash", command, *words], tmp_path, **options))
        return jobs[-1]

    yield started
    for job in jobs:
        for pid in job.members():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        with job.process:
            pass


@pytest.fixture
def steps():
    return compile_cuda(DATA / "steps.cu")


@pytest.fixture
def check(start, steps):
    """check("STEP STEP ...", *options): a whole run of data/steps.cu."""
    return lambda words, *options, **more: start("--json=report.json", *options, steps, *words.split(), **more).end()


@pytest.fixture
def reporter():
    return BUILD / "tests" / "reporter"
