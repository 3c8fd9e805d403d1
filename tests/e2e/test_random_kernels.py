"""Two thirds of tests/random_kernels against a GPU's results, and the tools that explain a difference."""

import gzip
import re
import subprocess
import sys

import pytest

from harness import ROOT, WARPGRIND

TOOLS = ROOT / "tests" / "random_kernels"
RECORDED = [line.split() for line in (TOOLS / "recorded.txt").read_text().splitlines() if not line.startswith("#")]

# No two have a seed in common.
SHARES = {
    "checked": range(1, 3000, 3),
    "unchecked": range(0, 3000, 12),
    "reordered": range(2, 3000, 12),
    "avx2": range(3, 3000, 12),
    "sse2": range(5, 3000, 12),
}


def tool(name, *arguments):
    return subprocess.run([sys.executable, TOOLS / name, *arguments], capture_output=True, text=True)


@pytest.fixture
def compare(tmp_path):
    def compared(mode, *arguments, row=None):
        if row:
            (tmp_path / "recorded.txt").write_text(" ".join(row))
            arguments += ("--recorded", tmp_path / "recorded.txt")
        return tool("compare.py", "--warpgrind", WARPGRIND, "--keep", tmp_path, "--mode", mode, *arguments)

    return compared


def test_the_recording_is_large_and_its_results_are_distinct():
    assert len({result for _, _, result in RECORDED}) == len(RECORDED) >= 2000


@pytest.mark.parametrize("mode", SHARES)
def test_kernels_are_silent_and_give_the_gpus_result(compare, mode):
    seeds = SHARES[mode]
    count = sum(int(seed) in seeds for seed, _, _ in RECORDED)
    done = compare(mode, f"{seeds.start}:{seeds.stop}:{seeds.step}")
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout == f"{mode}: {count} of {count} kernels give the GPU's result\n"


def test_a_wrong_result_shows_its_seed_and_leaves_its_ptx(compare, tmp_path):
    seed, kernel, result = RECORDED[5]
    done = compare("checked", row=[seed, kernel, "0" * len(result)])
    assert done.returncode == 1
    assert f"seed {seed}: the result is {result}" in done.stdout
    assert f".entry random_{seed}(" in (tmp_path / "checked" / f"{seed}.ptx").read_text()


def test_a_changed_generator_is_not_blamed_on_the_engine(compare):
    seed, kernel, result = RECORDED[5]
    done = compare("checked", row=[seed, "0" * len(kernel), "0" * len(result)])
    assert done.returncode == 1
    assert "The generator has changed" in done.stdout
    assert "the result is" not in done.stdout


def test_a_wrong_value_is_traced_to_its_thread_and_line(run, tmp_path):
    right, wrong = tmp_path / "right", tmp_path / "wrong"
    for folder, schedule in ((right, "1"), (wrong, "2")):
        result = run(sys.executable, TOOLS / "run.py", "5", "--dump", folder, options=["--seed", schedule])
        assert result.clean, str(result)
    assert tool("locate.py", "5", right, wrong).returncode == 0

    # The logs follow the result. Each entry has 16 bytes, and the first is a count.
    trace = bytearray(gzip.decompress((wrong / "5.trace.gz").read_bytes()))
    entry = ((wrong / "5.result").stat().st_size + 15) // 16 * 16 + 3 * 16
    trace[entry + 8] ^= 1
    (wrong / "5.trace.gz").write_bytes(gzip.compress(trace, 1))
    done = tool("locate.py", "5", right, wrong)
    line = int.from_bytes(trace[entry : entry + 4], "little")
    assert done.returncode == 1
    assert "thread 0 of block 0, step 2\n" in done.stdout
    assert re.findall(r"after line (\d+)", done.stdout) == [str(line)] * 2
