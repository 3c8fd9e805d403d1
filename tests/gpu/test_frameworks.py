import sys
from pathlib import Path

import pytest

from harness import compile_cuda, places_in, run_warpgrind

DATA = Path(__file__).parent / "data"


def line_of(mark):
    lines = (DATA / "pytorch.py").read_text().splitlines()
    return "pytorch.py", 1 + next(number for number, line in enumerate(lines) if line.endswith(f"# {mark}"))


@pytest.mark.parametrize(
    ("scenario", "output"),
    [
        ("training", "True True"),
        ("streams", "1000000000.0"),
        ("graph", "True"),
        ("dropout_in_graph", "True"),
        ("no_overflow", "4096.0"),
    ],
)
def test_correct_pytorch_is_silent(python, scenario, output):
    run = python("pytorch.py", scenario)
    assert run.clean, str(run)
    assert run.stdout.strip() == output


def test_every_launch_that_cupti_sees_is_seen(python):
    run = python("pytorch.py", "libraries")
    assert run.clean, str(run)
    assert run.report["stats"]["launches"] == int(run.stdout) > 50


@pytest.mark.parametrize(
    ("scenario", "kind", "mark"),
    [
        ("far_overflow", "out-of-bounds", "the launch of Triton's kernel"),
        ("near_overflow", "out-of-bounds", "the launch of Triton's kernel"),
        ("stale_pointer", "use-after-free", "the call of the extension"),
        ("short_for_cublas", "out-of-bounds", "the call of cuBLAS"),
        ("short_for_cudnn", "out-of-bounds", "cuDNN's"),
        ("small_for_cudnn", "out-of-bounds", "cuDNN's, of a small one"),
        ("late_overflow", "out-of-bounds", "the launch that overflows late"),
        ("race_in_graph", "data-race", "the racy line"),
        ("read_too_early", "stream-race", "the host's read"),
    ],
)
def test_a_bug_is_shown_at_its_line_of_python(python, scenario, kind, mark):
    run = python("pytorch.py", scenario)
    assert run.kinds == [kind], str(run)
    assert run.findings[0]["severity"] == "error"
    assert line_of(mark) in places_in(*run.findings[0]["sites"])


def test_a_tensor_can_be_sent_to_another_process(python):
    run = python("pytorch.py", "shared")
    assert (run.stdout, run.findings) == ("2000.0 2000.0\n", []), str(run)


@pytest.mark.parametrize("name", ["train", "generate", "resnet", "graphs", "ddp", "linalg"])
def test_real_workloads_are_silent(python, name):
    run = python("workloads.py", name)
    assert run.clean, str(run)


@pytest.mark.parametrize(
    ("scenario", "advice"),
    [("no_wait", "wait_stream"), ("late_race", "record the event"), ("no_record", "record_stream")],
)
def test_pytorchs_streams(python, scenario, advice):
    run = python("pytorch.py", scenario)
    assert set(run.kinds) == {"stream-race"}, str(run)
    assert any(advice in finding["help"] for finding in run.findings), str(run)


def test_a_captured_triton_launch_shows_its_line_with_no_gpu(python, tmp_path):
    there = python("pytorch.py", "far_overflow", options=["--capture", "launch.wgc", "--kernel", "^double$"])
    here = run_warpgrind(tmp_path / "launch.wgc", env={"CUDA_VISIBLE_DEVICES": ""})
    assert here.kinds == there.kinds == ["out-of-bounds"], f"{there}\n{here}"
    assert here.findings[0]["message"] == there.findings[0]["message"]
    assert line_of("the store with no mask") in places_in(here.findings[0]["sites"][0])


def test_a_jax_program_is_silent(python):
    run = python("with_jax.py", "training")
    assert run.clean, str(run)
    assert run.stdout == "True\n"


@pytest.mark.parametrize(
    ("extra", "strays", "kinds"),
    [(0, "no", []), (1, "no", ["out-of-bounds"]), (5000, "no", ["out-of-bounds"]), (0, "yes", ["stream-race"])],
)
def test_a_jax_custom_call(python, extra, strays, kinds):
    import jax

    library = compile_cuda(DATA / "custom_call.cu", "-shared", "-Xcompiler=-fPIC", "-I", jax.ffi.include_dir())
    run = python("with_jax.py", library, str(extra), strays)
    assert sorted(set(run.kinds)) == kinds, str(run)
    assert run.status == len(kinds), str(run)


def test_cupys_arrays_are_exact(python):
    assert (run := python("with_cupy.py", "100")).clean, str(run)
    assert python("with_cupy.py", "101").kinds == ["out-of-bounds"]
    deep = python("with_cupy.py", "101", options=["--kernel", "^fill$"])
    assert deep.findings[0]["sites"][0]["thread"] == [100, 0, 0], str(deep)


def test_expandable_segments_take_no_more_memory(python, monkeypatch):
    monkeypatch.setenv("PYTORCH_CUDA_ALLOC_CONF", "expandable_segments:True")
    run = python("pytorch.py", "memory")
    assert run.clean and run.stdout == "4\n", str(run)


def test_pytorch_as_it_is_served_is_silent(tmp_path):
    suite = DATA.parents[1] / "python/pytorch/data/served.py"
    words = ["-m", "pytest", "-q", "-c", "/dev/null", "--noconftest", "-p", "no:cacheprovider", suite]
    words += ["-k", "not out_of_memory"]  # it would starve whatever else uses the GPU
    run = run_warpgrind(sys.executable, *words, options=["--on", "gpu"], cwd=tmp_path, timeout=600)
    assert run.clean, str(run)
