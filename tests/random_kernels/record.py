"""Records what a GPU gives for each random kernel. It needs only Python and a driver, on an H100 or H200.

The result that counts is that of unoptimised code, since the driver's optimiser gets some kernels wrong. Optimised code
runs too, and a comment marks each kernel on which the GPU then contradicts itself.
"""

import argparse
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import recording
from cuda_driver import Driver, DriverError

RUNNER = Path(__file__).with_name("run.py")
PATIENCE_SECONDS = 5

Outcomes = dict[int, recording.Digests | str]  # or why there is none


def run_share(seeds: range, flags: tuple[str, ...]) -> Outcomes:
    """A kernel that fails takes its process with it, so a new one goes on after it."""
    outcomes: Outcomes = {}
    while seeds:
        span = f"{seeds.start}:{seeds.stop}:{seeds.step}"
        command = [sys.executable, str(RUNNER), span, f"--patience={PATIENCE_SECONDS}", *flags]
        done = subprocess.run(command, env={**os.environ, "CUDA_CACHE_DISABLE": "1"}, capture_output=True, text=True)
        outcomes.update(recording.parse(done.stdout))
        seeds = seeds[len(done.stdout.splitlines()) :]
        if not seeds:
            break
        if done.returncode < 0:
            outcomes[seeds[0]] = "hangs" if done.returncode == -signal.SIGALRM else "crashes the driver"
        elif done.stderr.startswith(prefix := f"seed {seeds[0]}: "):
            outcomes[seeds[0]] = f"fails in {done.stderr.splitlines()[0].removeprefix(prefix)}"
        else:
            raise DriverError(done.stderr.strip())
        seeds = seeds[1:]
    return outcomes


def run_all(count: int, jobs: int, *flags: str) -> Outcomes:
    with ThreadPoolExecutor(jobs) as pool:
        shares = pool.map(lambda first: run_share(range(first, count, jobs), flags), range(jobs))
        return {seed: outcome for share in shares for seed, outcome in share.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=3000, help="seeds, from 0 (default: %(default)s)")
    parser.add_argument("--jobs", type=int, default=min(os.cpu_count() or 1, 16), help="processes that share the GPU")
    parser.add_argument("--output", type=Path, default=recording.RECORDED)
    options = parser.parse_args()
    try:
        gpu = Driver().describe()
        plain = run_all(options.count, options.jobs)
        optimised = run_all(options.count, options.jobs, "--optimise")
    except DriverError as error:
        sys.exit(str(error))
    agreeing = sum(isinstance(found, recording.Digests) and found == plain[seed] for seed, found in optimised.items())
    lines = [
        f"# Written by record.py on {gpu}.",
        f"# Of the {len(optimised)} kernels that also ran optimised, {agreeing} gave the same result.",
        "# Seed, digest of the kernel, digest of its result.",
    ]
    for seed, found in sorted(plain.items()):
        lines.append(f"# {seed} {found}" if isinstance(found, str) else f"{seed} {found.kernel} {found.result}")
        if (other := optimised.get(seed, found)) != found:
            lines.append(f"# {seed}, optimised, {other if isinstance(other, str) else f'gives {other.result}'}")
    options.output.write_text("\n".join(lines) + "\n")
    print(*(line for line in lines if line.startswith("#")), sep="\n")


if __name__ == "__main__":
    main()
