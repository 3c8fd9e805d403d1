"""`--on gpu`, over a real GPU if WARPGRIND_TEST_GPU is set, and else over warpgrind's own driver with no checks."""

import functools
import os
import subprocess
from pathlib import Path

import pytest

from harness import WARPGRIND, compile_cuda, run_warpgrind

DATA = Path(__file__).parent / "data"


@pytest.fixture(scope="session")
def driver():
    """The variables that give a program its driver."""
    if os.environ.get("WARPGRIND_TEST_GPU"):
        return {}
    command = [WARPGRIND, "env", "--plain", "--check", "none", "--quiet"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    return dict(line.split("=", 1) for line in lines)


@functools.cache
def command_for(name):
    """A scenario's name must follow it."""
    kernels = compile_cuda(DATA / "kernels.cu", "-fatbin", "-gencode", "arch=compute_90a,code=compute_90a")
    return compile_cuda(DATA / f"{name}.cu", "-cudart", "none", "-x", "c++", "-ldl"), kernels


@pytest.fixture(scope="session")
def program():
    return command_for("scenarios")


@pytest.fixture
def on_gpu(driver, tmp_path):
    """on_gpu("FILE.scenario", *options), where FILE is `scenarios` if it is left out. Most of them free nothing."""

    def finished(scenario, *options, env=()):
        name, _, scenario = scenario.rpartition(".")
        checks = [] if "--check" in options else ["--check", "memory,init,race,sync,stream,api,numeric"]
        words = ["--on", "gpu", *checks, *options]
        return run_warpgrind(
            *command_for(name or "scenarios"), scenario, options=words, env=driver | dict(env), cwd=tmp_path
        )

    return finished


@pytest.fixture(scope="session")
def line_of():
    """line_of(mark): the file and line that end with `// mark`."""

    @functools.cache
    def find(mark):
        (place,) = (
            (path.name, number)
            for path in DATA.glob("*.cu")
            for number, line in enumerate(path.read_text().splitlines(), 1)
            if line.endswith(f"// {mark}")
        )
        return place

    return find
