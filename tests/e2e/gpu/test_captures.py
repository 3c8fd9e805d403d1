"""Saving a launch, and running it where there is neither the program nor a GPU."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import WARPGRIND, compile_cuda, places_in, run_warpgrind

DATA = Path(__file__).parent / "data"
RELEASED = DATA / "format-1.wgc"


def gist(run):
    """A capture does not know who wrote its memory."""
    return [
        (each["kind"], each["message"], places_in(*(site for site in each["sites"] if site["role"] != "writer")))
        for each in run.findings
    ]


def test_the_command_in_a_report_captures_the_launch_that_faulted(on_gpu, driver, tmp_path, line_of):
    (fault,) = on_gpu("far_overflow", "--deep-checks", "no").findings
    words = shlex.split(fault["help"].partition(": `warpgrind ")[2].removesuffix("`"))
    subprocess.run([WARPGRIND, *words], env={**os.environ, **driver}, cwd=tmp_path, capture_output=True)
    assert [path.name for path in tmp_path.iterdir()] == ["launch.wgc"]
    run = run_warpgrind(tmp_path / "launch.wgc")
    (finding,) = run.findings
    assert (finding["kind"], finding["launch"]) == ("out-of-bounds", fault["launch"])
    assert line_of("the load of add") in places_in(finding["sites"][0])
    assert line_of("the short buffer") in places_in(*finding["sites"])


@pytest.mark.parametrize(
    ("scenario", "kernel"),
    [("racy", "reverse"), ("stale_used", "struct"), ("unwritten", "add"), ("tensor_map", "tile")],
)
def test_a_capture_shows_what_the_deep_check_did(on_gpu, tmp_path, scenario, kernel):
    there = on_gpu(scenario, "--capture", "one", "--kernel", kernel)
    here = run_warpgrind(tmp_path / "one")
    assert here.complete, str(here)
    assert gist(here) == gist(there)
    assert bool(here.findings) == (scenario != "tensor_map")


def test_a_capture_of_the_engine_carries_its_sources_and_can_be_debugged(tmp_path):
    source = tmp_path / "src" / "küche 1.cu"
    source.parent.mkdir()
    source.write_text(
        "#include <cstdio>\n"
        "__device__ int step = 1;\n"
        "__global__ void shift(int* data) {\n"
        "  int value = data[threadIdx.x + step];\n"
        '  if (threadIdx.x == 0) printf("%d\\n", value);\n'
        "}\n"
        "int main() {\n"
        "  int *data, two = 2, numbers[8] = {0, 10, 20};\n"
        "  cudaMalloc(&data, sizeof numbers);\n"
        "  cudaMemcpy(data, numbers, sizeof numbers, cudaMemcpyHostToDevice);\n"
        "  shift<<<1, 7>>>(data);\n"
        "  cudaMemcpyToSymbol(step, &two, sizeof two);\n"
        "  shift<<<1, 7>>>(data);\n"
        "  cudaFree(data);\n"
        "}\n"
    )
    capture = tmp_path / "second launch.wgc"
    there = run_warpgrind(compile_cuda(source, "-G"), options=["--capture", capture, "--launch-skip", "1"])
    shutil.rmtree(source.parent)
    here = run_warpgrind(capture)
    assert here.kinds == ["out-of-bounds"], str(here)
    assert gist(here) == gist(there)
    assert here.stdout == "20\n"
    assert "data[threadIdx.x + step]" in here.stderr
    assert "cudaMalloc(&data" in here.stderr

    commands = [f"break {source.name}:5", "run", "continue", "print value", "print step", "list"]
    options = [word for command in commands for word in ("-ex", command)]
    done = subprocess.run([WARPGRIND, "debug", "--batch", *options, capture], capture_output=True, text=True)
    assert "= 20\n" in done.stdout, done.stdout + done.stderr
    assert "= 2\n" in done.stdout
    assert "__global__ void shift" in done.stdout


def test_a_capture_in_the_first_format_still_shows_its_finding():
    run = run_warpgrind(RELEASED)
    assert run.kinds == ["out-of-bounds"], str(run)
    assert "out[i] = in[i] * factor + bias" in run.stderr


def test_the_tensor_maps_of_a_capture_in_the_first_format_are_upgraded():
    """It copies a box of 4 by 2 from the numbers 0 to 31 in rows of 8: by a parameter, then by a map in memory."""
    run = run_warpgrind(RELEASED.with_name("format-1-tensor-maps.wgc"))
    assert run.clean and run.stdout == "12 23\n20 31\n", str(run)


def test_running_a_capture_writes_no_file(tmp_path):
    run_warpgrind(RELEASED, cwd=tmp_path, env={name: str(tmp_path) for name in ("HOME", "XDG_CACHE_HOME", "TMPDIR")})
    assert not list(tmp_path.iterdir())


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 0x10]) + data[at:][1:]


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda data: b"", "it is empty"),
        (lambda data: data[:5], "cut short"),
        (lambda data: data[:200], "cut short"),
        (lambda data: data[:-1], "cut short"),
        (lambda data: data + b"\n", "other bytes follow"),
        (lambda data: flipped(data, 100), "damaged"),
        (lambda data: flipped(data, len(data) - 100), "damaged"),
        (lambda data: data.replace(b"\r\n", b"\n"), "as if it were text"),
        (lambda data: data[:8] + b"\2" + data[9:], "its format is 2"),
        (lambda data: b"#!/bin/sh\necho ran\n", "not a capture"),
    ],
)
def test_a_spoiled_capture_gets_a_clear_error(tmp_path, spoil, reason):
    path = tmp_path / "launch.wgc"
    path.write_bytes(spoil(RELEASED.read_bytes()))
    path.chmod(0o755)
    run = run_warpgrind(path)
    assert (run.status, run.stdout) == (2, "")
    assert f"cannot read the capture {path}: " in run.stderr
    assert reason in run.stderr


def test_an_earlier_capture_stays_if_no_launch_is_chosen(on_gpu, tmp_path):
    (tmp_path / "old.wgc").write_text("old")
    run = on_gpu("correct", "--capture", "old.wgc", "--kernel", "nothing")
    assert run.status == 125
    assert "no launch was captured" in run.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_capture_that_could_not_be_written_is_refused_before_the_run(on_gpu):
    run = on_gpu("correct", "--capture", "missing/launch.wgc")
    assert (run.status, run.stdout) == (2, "")
