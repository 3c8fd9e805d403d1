"""The cost of single instructions and calls."""

import re
import statistics
import subprocess

from measuring import ROOT, RUNS, compiled, heading, measure, row, under
from programs import SPEED

SM_90A = "-gencode=arch=compute_90a,code=compute_90a"


def figures(command: list[str]) -> dict[str, float]:
    """The median of each figure that the program prints after a name."""
    found: dict[str, list[float]] = {}
    for _ in range(RUNS):
        text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        for name, figure in re.findall(r"^(.*\S) +([\d.]+)(?: GFLOP/s)?$", text, re.MULTILINE):
            found.setdefault(name, []).append(float(figure))
    return {name: statistics.median(values) for name, values in found.items()}


def matrices() -> None:
    heading("Matrix products on one core, with no checks")
    for name, rate in figures(under("none", compiled(ROOT / "bench/matrix.cu", SM_90A), jobs=1)).items():
        row("`{}`, {}".format(*name.split()), f"{rate:.1f} GFLOP/s", "20 GFLOP/s", rate >= 20)


def small_operations() -> None:
    heading("Small work, with all checks")
    scaling = compiled(ROOT / "bench/scaling.cu")
    alone, checked, attention = measure(
        [scaling], under("all", scaling, "empty", "1"), under("all", compiled(SPEED / "attention.cu"), "0.0625")
    )
    start = checked.seconds - alone.seconds
    row("Added to a program with one empty launch", f"{start * 1000:.0f} ms", "50 ms", start < 0.05)
    seconds = attention.kernel_seconds
    row("Forward attention: 4 heads, 512 tokens, dimension 64", f"{seconds:.3f} s", "1 s", seconds < 1)
    for name, rate in figures(under("all", compiled(ROOT / "bench/api_speed.cu", SM_90A))).items():
        target = ("50,000", rate >= 50_000) if name == "launch" else ("", True)
        row(name.capitalize(), f"{round(rate, -3):,.0f} a second", *target)
