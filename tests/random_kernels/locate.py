"""Finds where two runs of one kernel part, from the folders that `run.py SEED --dump FOLDER` wrote."""

import argparse
import gzip
import itertools
import struct
import sys
from pathlib import Path

from generator import Kernel, generate
from generator.listing import SETS
from tracing import Entry, read_log

MOST_SHOWN = 4


def compare_results(kernel: Kernel, first: bytes, second: bytes) -> bool:
    words = zip(struct.iter_unpack("<I", first), struct.iter_unpack("<I", second), strict=True)
    differing = [(4 * index, a, b) for index, ((a,), (b,)) in enumerate(words) if a != b]
    print(f"Words of the result that differ: {len(differing)}")
    for offset, a, b in differing[:MOST_SHOWN]:
        print(f"  {kernel.plan.describe(offset)}: {a:#x} against {b:#x}")
    return not differing


def describe(kernel: Kernel, entry: Entry | None) -> str:
    if entry is None:
        return "has ended"
    line, index, value = entry
    code, _, variables = kernel.text.splitlines()[line - 1].partition(SETS)
    return f"{variables.split()[index]} = {value:#x} after line {line}: {code.strip()}"


def compare_traces(kernel: Kernel, first: bytes, second: bytes) -> bool:
    """Shows the threads that part soonest. Others may only have been handed a wrong value."""
    partings: list[tuple[int, int, Entry | None, Entry | None]] = []
    for thread in range(kernel.plan.threads):
        steps = itertools.zip_longest(read_log(kernel, first, thread), read_log(kernel, second, thread))
        partings += itertools.islice(((step, thread, a, b) for step, (a, b) in enumerate(steps) if a != b), 1)
    print(f"Threads whose traces differ: {len(partings)} of {kernel.plan.threads}")
    for step, thread, a, b in sorted(partings)[:MOST_SHOWN]:
        block, rank = divmod(thread, kernel.plan.block_threads)
        print(f"  thread {rank} of block {block}, step {step}\n    {describe(kernel, a)}\n    {describe(kernel, b)}")
    return not partings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int)
    parser.add_argument("folders", nargs=2, type=Path)
    options = parser.parse_args()
    kernel = generate(options.seed)
    stems = [folder / str(options.seed) for folder in options.folders]
    try:
        if any(stem.with_suffix(".ptx").read_text() != kernel.text for stem in stems):
            parser.error("a folder holds the kernel of another generator")
        same_result = compare_results(kernel, *(stem.with_suffix(".result").read_bytes() for stem in stems))
        same_trace = compare_traces(
            kernel, *(gzip.decompress(stem.with_suffix(".trace.gz").read_bytes()) for stem in stems)
        )
    except FileNotFoundError as error:
        parser.error(f"{error.filename} is missing")
    if same_trace and not same_result:
        print("Either a store went wrong, or tracing hides the fault, as it may one in optimisation or register rows.")
    sys.exit(0 if same_result and same_trace else 1)


if __name__ == "__main__":
    main()
