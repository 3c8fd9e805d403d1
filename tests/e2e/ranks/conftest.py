from pathlib import Path

import pytest

from harness import nvcc


def pytest_runtest_setup():
    if not (Path(nvcc()).parent.parent / "include" / "nccl.h").exists():
        pytest.skip("the toolkit lacks NCCL")
