from pathlib import Path

import pytest

from harness import nvcc


def pytest_runtest_setup():
    include = Path(nvcc()).parent.parent / "include"
    if not all(
        (include / header).exists() for header in ("cublas_v2.h", "cufft.h", "curand.h", "cusolverDn.h", "cusparse.h")
    ):
        pytest.skip("the toolkit lacks some of NVIDIA's libraries")
