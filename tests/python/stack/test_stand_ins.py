"""The libraries that the frameworks call for linear algebra."""

import pytest


@pytest.mark.parametrize("framework", ["jax", "cupy"])
def test_linear_algebra_agrees_with_numpy(python, framework):
    result = python("data/linear_algebra.py", framework)
    assert result.clean and result.stdout == "ok\n" and "nvml" not in result.stderr.lower(), str(result)


def test_a_routine_with_no_stand_in_is_named(python):
    result = python("import cupy, cupyx.scipy.sparse as sparse\neye = sparse.identity(3, format='csr')\neye @ eye\n")
    assert "`cusparseSpGEMM_createDescr`" in result.stderr and not result.complete, str(result)
