"""CUTLASS's kernels for sm_120 give the right product, and the checks find nothing."""

import os
from importlib.metadata import distribution

import pytest

SOURCES = distribution("nvidia-cutlass").locate_file("cutlass_library/source")
FLAGS = ["-gencode=arch=compute_120a,code=compute_120a", f"-I{SOURCES}/include", "-DNDEBUG", "--expt-relaxed-constexpr"]
OPTIONS = ["--arch", "sm_120a"]


def test_dense_and_block_scaled_gemms_match_a_product_in_f64(compile, run):
    program = compile("data/sm120_gemms.cu", *FLAGS)
    for name in ("fp8", "fp6-fp4", "mxfp8", "nvfp4"):
        result = run(program, name, options=OPTIONS)
        assert result.clean and result.stdout == "0 wrong\n", f"{name}: {result}"


def test_the_matrix_instructions_have_the_layouts_that_cute_gives_them(compile, run):
    result = run(compile("data/cute_atoms.cu", *FLAGS), options=OPTIONS)
    assert result.clean, str(result)
    assert [line.partition(": ")[2] for line in result.stdout.splitlines()] == ["0 wrong"] * 18, result.stdout


@pytest.mark.skipif(
    "WARPGRIND_TEST_EXAMPLES" not in os.environ, reason="slow to compile; `make test-ecosystem` runs them"
)
@pytest.mark.parametrize("number", ["79b", "79c", "80a", "80b"])
def test_an_example_passes_its_own_comparison(compile, run, number):
    [source] = SOURCES.glob(f"examples/*/{number}_*.cu")
    program = compile(source, *FLAGS, f"-I{SOURCES}/tools/util/include", f"-I{SOURCES}/examples/common")
    result = run(program, "--m=256", "--n=256", "--k=512", "--iterations=0", options=OPTIONS)
    assert result.clean, str(result)
    assert "Disposition: Passed" in result.stdout
