"""Runs random kernels, on a GPU or under `warpgrind run`, and prints the digests of each kernel and its result."""

import argparse
import gzip
import signal
import sys
from pathlib import Path

import recording
from cuda_driver import Driver, DriverError
from generator import generate
from tracing import traced


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", nargs="+", type=recording.seeds, help="SEED or FIRST:END[:STEP]")
    parser.add_argument("--optimise", action="store_true", help="let the driver optimise; skips kernels that recurse")
    parser.add_argument("--patience", type=int, default=0, metavar="SECONDS", help="die if one kernel takes longer")
    parser.add_argument("--dump", type=Path, metavar="FOLDER", help="write the PTX, the result and a trace there")
    options = parser.parse_args()
    try:
        driver = Driver()
    except DriverError as error:
        sys.exit(str(error))
    for seed in (seed for span in options.seeds for seed in span):
        kernel = generate(seed)
        # After divergent recursion, optimised code from ptxas 13.0 can run a collective with lanes missing, or hang.
        if options.optimise and kernel.plan.recurses:
            print(f"# {seed} recurses", flush=True)
            continue
        signal.alarm(options.patience)
        try:
            if options.dump:
                options.dump.mkdir(parents=True, exist_ok=True)
                (options.dump / f"{seed}.ptx").write_text(kernel.text)
            result = driver.run(kernel, options.optimise)
            print(seed, kernel.digest, recording.digest(result), flush=True)
            if options.dump:
                (options.dump / f"{seed}.result").write_bytes(result)
                trace = driver.run(traced(kernel), options.optimise)
                (options.dump / f"{seed}.trace.gz").write_bytes(gzip.compress(trace, 1))
        except DriverError as error:
            sys.exit(f"seed {seed}: {error}")


if __name__ == "__main__":
    main()
