"""CUTLASS's kernels for Blackwell give the right product, with every check on and no finding."""

import os
from importlib.metadata import distribution

import pytest

SOURCES = distribution("nvidia-cutlass").locate_file("cutlass_library/source")
SIZES = ["--m=256", "--n=256", "--k=512", "--iterations=0"]
# The examples of `make test-ecosystem`, by the start of their files' names.
EXAMPLES = {"100a": ["72a", "72c", "83", "84a"], "103a": ["89"], "120a": ["79b", "79c", "80a", "80b"]}


def flags(target):
    ptx_only = f"-gencode=arch=compute_{target},code=compute_{target}"
    return [ptx_only, f"-I{SOURCES}/include", "-DNDEBUG", "--expt-relaxed-constexpr"]


@pytest.mark.parametrize(
    ("source", "target", "names"),
    [
        ("sm100_gemms.cu", "100a", ["dense", "paired", "paired-nvfp4"]),
        ("sm120_gemms.cu", "120a", ["fp8", "fp6-fp4", "mxfp8", "nvfp4"]),
    ],
)
def test_gemms_match_a_product_in_f64(compile, run, source, target, names):
    program = compile(f"data/{source}", *flags(target))
    for name in names:
        result = run(program, name, options=["--arch", f"sm_{target}"])
        assert result.clean and result.stdout == "0 wrong\n", f"{name}: {result}"


@pytest.mark.parametrize(
    ("source", "target", "count"), [("cute_tensor_memory.cu", "100a", 20), ("cute_atoms.cu", "120a", 18)]
)
def test_instructions_have_the_layouts_that_cute_gives_them(compile, run, source, target, count):
    result = run(compile(f"data/{source}", *flags(target)), options=["--arch", f"sm_{target}"])
    assert result.clean, str(result)
    assert [line.rpartition(": ")[2] for line in result.stdout.splitlines()] == ["0 wrong"] * count, result.stdout


@pytest.mark.skipif(
    "WARPGRIND_TEST_EXAMPLES" not in os.environ, reason="slow to compile; `make test-ecosystem` runs them"
)
@pytest.mark.parametrize(("target", "number"), [(target, each) for target in EXAMPLES for each in EXAMPLES[target]])
def test_an_example_passes_its_own_comparison(compile, run, target, number):
    [source] = SOURCES.glob(f"examples/*/{number}_*.cu")
    program = compile(source, *flags(target), f"-I{SOURCES}/tools/util/include", f"-I{SOURCES}/examples/common")
    result = run(program, *SIZES, options=["--arch", f"sm_{target}"])
    assert result.clean, str(result)
    assert "Disposition: Passed" in result.stdout
