"""--launches, and the note about a source that is newer than its binary."""

import os
import re
import subprocess
import time

from harness import WARPGRIND, nvcc


def test_each_launch_is_listed_with_its_arguments(run, streams, place):
    result = run(streams, "arguments", options=["--launches"])
    assert result.clean, str(result)
    text = re.sub(r"0x[0-9a-f]{9,}", "ADDRESS", result.stderr)
    text = re.sub(r"process \d+", "process N", re.sub(r"/\S+/", "", text))
    data = "a device allocation of 1,024 bytes"
    assert text.splitlines()[:18] == [
        "launch 1 of process N: typed(float*, int, unsigned char, float, double, bool, __half, Pair, int const*)"
        " <<<(2,3,1), 32, 64>>>, stream 1",
        f"  from {place('void typed')}, in streams",
        f"  launched at {place('  typed<<<')}",
        f"  1: float* = ADDRESS (byte 16 of {data})",
        "  2: int = -7",
        "  3: unsigned char = 200",
        "  4: float = 0.5",
        "  5: double = 1e+100",
        "  6: bool = true",
        "  7: __half = 1.5",
        f"  8: Pair = {{ADDRESS ({data}), 9, 0x40000000 (2 as float)}}",
        "  9: int const* = null",
        "launch 2 of process N: untyped <<<1, 1>>>, default stream",
        f"  from {place('void untyped')}, in streams",
        f"  launched at {place('untyped<<<1, 1>>>')}",
        f"  1: 8-byte = ADDRESS ({data})",
        "  2: 4-byte = -3",
        "  3: 4-byte = 0x3f800000 (1 as float)",
    ]


def test_a_clean_run_notes_a_changed_source_but_not_one_that_was_only_touched(run, tmp_path):
    header = tmp_path / "value.cuh"
    header.write_text("__global__ void put(int* at) { *at = 1; }\n")
    (tmp_path / "app.cu").write_text(
        '#include "value.cuh"\nint main() { int* at; cudaMalloc(&at, 4); put<<<1, 1>>>(at); cudaFree(at); }\n'
    )
    cache = {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    build = [WARPGRIND, "build", "--", nvcc(), "-lineinfo", "app.cu", "-o", "app"]
    subprocess.run(build, cwd=tmp_path, check=True, capture_output=True, env=os.environ | cache)

    def notes_after(text):
        header.write_text(text)
        os.utime(header, (time.time() + 60,) * 2)
        result = run("./app", env=cache)
        assert result.clean, str(result)
        return result.report["notes"]

    assert notes_after(header.read_text()) == []
    changed, rebuild = notes_after(header.read_text().replace("1", "2"))
    assert changed == "value.cuh changed after app was built, so the code that ran may be out of date"
    assert rebuild.startswith("to rebuild what has changed: ")
