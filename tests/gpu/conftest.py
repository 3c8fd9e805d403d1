"""These tests need a GPU from sm_90 on, and an interpreter with PyTorch, Triton, CuPy and JAX for it."""

import sys
from pathlib import Path

import pytest

from harness import run_warpgrind


@pytest.fixture
def python(tmp_path):
    """python(script, *arguments, options=[...]), for a script in data/, with `--on gpu`."""

    def finished(script, *arguments, options=()):
        path = Path(__file__).parent / "data" / script
        return run_warpgrind(sys.executable, path, *arguments, options=["--on", "gpu", *options], cwd=tmp_path)

    return finished
