"""How time and memory grow with the size of a launch."""

from pathlib import Path

from measuring import ROOT, RUNS, compiled, heading, measure, row, under
from peers import irregular_programs
from programs import programs

BYTES_A_STREAM_BLOCK = 2048


def scaling(checks: str, kernel: str, blocks: int) -> list[str]:
    return under(checks, compiled(ROOT / "bench/scaling.cu"), kernel, str(blocks))


def tenfold(name: str, small: list[str], large: list[str], runs: int = RUNS, limit: float = 12) -> None:
    before, after = measure(small, large, runs=runs)
    time, memory = after.kernel_seconds / before.kernel_seconds, after.megabytes / before.megabytes
    row(name, f"{time:.1f} times; {memory:.1f} times", f"{limit:.0f} times", time <= limit and memory <= 12)


def growth() -> None:
    heading("At ten times the size, with all checks: time; memory")
    # How long the blocks of `look-back` spin depends on how the workers meet, so it takes more runs.
    for kernel, blocks, runs in (("stream", 40_000, RUNS), ("lock", 40_000, RUNS), ("look-back", 10_000, 3 * RUNS)):
        sizes = (scaling("all", kernel, size) for size in (blocks, 10 * blocks))
        tenfold(f"`{kernel}`, from {blocks:,} blocks", next(sizes), next(sizes), runs)
    for path in [program.path for program in programs()]:
        tenfold(Path(path).name, under("all", path, "1"), under("all", path, "10"), runs=3)
    # These outgrow the processor's caches, which slows them down with no checks too.
    for path in irregular_programs():
        before, after = measure(under("none", path, "1", jobs=1), under("none", path, "10", jobs=1), runs=3)
        limit = max(12, 1.5 * after.kernel_seconds / before.kernel_seconds)
        small, large = (under("all", path, scale, jobs=1) for scale in ("1", "10"))
        tenfold(f"{Path(path).name}, on one core", small, large, runs=3, limit=limit)


def memory() -> None:
    heading("Memory, with all checks")
    blocks = 100_000
    plain, checked = measure(scaling("none", "stream", blocks), scaling("all", "stream", blocks))
    shadow = (checked.megabytes - plain.megabytes) * 2**20 / (blocks * BYTES_A_STREAM_BLOCK)
    row("Shadow for each byte that `stream` touches", f"{shadow:.2f} bytes", "8 bytes", shadow <= 8)
    for what, kernel, size in (
        ("1,000 KiB touched in an allocation of 40 GiB", "sparse", 1000),
        ("An empty kernel on 1,000,000 blocks", "empty", 1_000_000),
    ):
        (cost,) = measure(scaling("all", kernel, size))
        row(what, f"{cost.megabytes:.0f} MB", "100 MB", cost.megabytes < 100)
