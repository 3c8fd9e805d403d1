"""What all checks cost on one core, beside compiled code or our own run with none.

Each limit is about half as much again as the usual figure, so that a busy machine meets it and a slowdown does not.
"""

import ctypes.util
import sys
from pathlib import Path
from statistics import geometric_mean

from measuring import ROOT, compiled, heading, measure, row, under
from programs import SPEED

ONE_THREAD = ["env", "POCL_MAX_PTHREAD_COUNT=1", "OMP_NUM_THREADS=1", "MKL_NUM_THREADS=1"]


def summarise(ratios: list[float], limit: float) -> None:
    mean = geometric_mean(ratios)
    row("Geometric mean", f"{mean:.1f} times", f"{limit} times", mean <= limit)


def beside(pairs: dict[str, tuple[list[str], list[str]]], limit: float) -> None:
    """Each pair is a program for the engine, and its peer."""
    ratios = []
    for name, (program, peer) in pairs.items():
        ours, theirs = measure([*ONE_THREAD, *under("all", *program, jobs=1)], [*ONE_THREAD, *peer])
        ratios.append(ours.kernel_seconds / theirs.kernel_seconds)
        row(name, f"{ratios[-1]:.1f} times")
    summarise(ratios, limit)


def regular() -> None:
    heading("One core with all checks, over PoCL's compiled code with none")
    if not ctypes.util.find_library("OpenCL"):
        return row("Not measured: PoCL is not installed", "")
    twins = {twin.name.removesuffix("_cl.c"): twin for twin in sorted(SPEED.glob("*_cl.c"))}
    beside({name: ([compiled(SPEED / f"{name}.cu"), "2"], [compiled(twin), "2"]) for name, twin in twins.items()}, 3)


def tensor_cores() -> None:
    heading("Triton on tensor cores, one core with all checks, over PyTorch's float32 kernels for the CPU")
    script = [sys.executable, str(ROOT / "bench/triton_kernels.py")]
    beside({name: ([*script, name], [*script, name, "--peer"]) for name in ("matmul", "attention")}, 12)
    heading("The same on sm_100a, over its time on sm_90a")
    for name, limit in (("matmul", 1.0), ("attention", 2.0)):
        runs = ([*ONE_THREAD, *under("all", "--arch", arch, *script, name, jobs=1)] for arch in ("sm_100a", "sm_90a"))
        blackwell, hopper = measure(*runs)
        ratio = blackwell.kernel_seconds / hopper.kernel_seconds
        row(name, f"{ratio:.2f} times", f"{limit} times", ratio <= limit)


def irregular_programs() -> list[str]:
    return [compiled(source) for source in sorted((ROOT / "bench/irregular").glob("*.cu"))]


def irregular() -> None:
    heading("Irregular code on one core, all checks over none: time; memory")
    ratios = []
    for path in irregular_programs():
        plain, checked = measure(under("none", path, jobs=1), under("all", path, jobs=1))
        ratios.append(checked.kernel_seconds / plain.kernel_seconds)
        figure = f"{ratios[-1]:.1f} times; {checked.megabytes:.0f} MB against {plain.megabytes:.0f}"
        row(Path(path).name, figure, "3 times and 32 MB", checked.megabytes <= 3 * plain.megabytes + 32)
    summarise(ratios, 9)
