"""Runs random kernels under warpgrind, which must report nothing and give the results recorded on a GPU."""

import argparse
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import recording

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("WARPGRIND_BUILD", HERE.parent.parent / "build"))
MOST_EXPLAINED = 3
PATIENCE_SECONDS = 30  # for one kernel, which should take a hundredth of a second

# The options of each, and the highest SIMD level that it may use.
MODES = {
    "checked": (["--check", "all"], "avx512"),
    "unchecked": (["--check", "none"], "avx512"),
    "reordered": (["--check", "all", "--seed", "7"], "avx512"),
    "avx2": (["--check", "none"], "avx2"),
    "sse2": (["--check", "none"], "sse2"),
}


def run(warpgrind: Path, mode: str, arguments: Sequence[object]) -> subprocess.CompletedProcess[str]:
    options, simd = MODES[mode]
    command = [warpgrind, "run", *options, "--fail-on", "warning", "--progress=0"]
    command += ["--suppressions", HERE / "suppressions.toml", "--"]
    return subprocess.run(
        [
            str(word)
            for word in (*command, sys.executable, HERE / "run.py", f"--patience={PATIENCE_SECONDS}", *arguments)
        ],
        env={**os.environ, "WARPGRIND_SIMD": simd},
        capture_output=True,
        text=True,
    )


def explain(warpgrind: Path, mode: str, seed: int, folder: Path) -> None:
    run(warpgrind, mode, [seed, "--dump", folder])
    print(f"The PTX of seed {seed} is in {folder / f'{seed}.ptx'}.")
    print("  To find the first wrong value, run this on a GPU, or under a warpgrind that gets it right:")
    print(f"    python3 {HERE / 'run.py'} {seed} --dump right")
    print(f"  and then:\n    python3 {HERE / 'locate.py'} {seed} right {folder}")


def compare(warpgrind: Path, mode: str, expected: dict[int, recording.Digests], folder: Path) -> bool:
    done = run(warpgrind, mode, list(expected))
    found = recording.parse(done.stdout)
    stale = [seed for seed in found if found[seed].kernel != expected[seed].kernel]
    wrong = [seed for seed in found if found[seed] != expected[seed] and seed not in stale]
    print(f"{mode}: {len(found) - len(stale) - len(wrong)} of {len(expected)} kernels give the GPU's result")
    if stale:
        print(f"The generator has changed: {len(stale)} kernels, from seed {stale[0]} on, are not those recorded.")
        print(f"  Undo the change, or run {HERE / 'record.py'} on a GPU.")
    for seed in wrong:
        print(f"seed {seed}: the result is {found[seed].result}, and the GPU's was {expected[seed].result}")
    unfinished = [seed for seed in expected if seed not in found][:1]
    if unfinished:
        print(f"seed {unfinished[0]}: the run ended here")
    reported = []
    if done.returncode != 0:
        print(f"warpgrind's exit status is {done.returncode}:\n{done.stderr}")
        reported = [int(seed) for seed in re.findall(r"\brandom_(\d+)", done.stderr)]
    for seed in list(dict.fromkeys(wrong + unfinished + reported))[:MOST_EXPLAINED]:
        explain(warpgrind, mode, seed, folder / mode)
    return done.returncode == 0 and found == expected


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", nargs="*", type=recording.seeds, help="SEED or FIRST:END[:STEP] (default: all)")
    parser.add_argument("--mode", action="append", choices=MODES, help="may be repeated (default: each in turn)")
    parser.add_argument("--warpgrind", type=Path, default=BUILD / "bin" / "warpgrind")
    parser.add_argument("--recorded", type=Path, default=recording.RECORDED)
    parser.add_argument("--keep", type=Path, default=BUILD / "random_kernels", help="where kernels that differ go")
    options = parser.parse_args()
    expected = recording.parse(options.recorded.read_text())
    if options.seeds:
        expected = {seed: expected[seed] for seed in expected if any(seed in span for span in options.seeds)}
    if not expected:
        parser.error("none of these seeds is recorded")
    verdicts = [compare(options.warpgrind, mode, expected, options.keep) for mode in options.mode or MODES]
    sys.exit(0 if all(verdicts) else 1)


if __name__ == "__main__":
    main()
