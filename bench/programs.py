"""The programs of tests/speed: their rates, and their times beside other tools and on more cores."""

import csv
import os
from functools import cache
from statistics import geometric_mean
from typing import NamedTuple

from measuring import ROOT, Cost, compiled, heading, measure, row, under

SPEED = ROOT / "tests/speed"
MANY_CORES = 16


class Program(NamedTuple):
    name: str
    instructions: float
    sanitizer_seconds: float

    @property
    def path(self) -> str:
        return compiled(SPEED / f"{self.name}.cu")


@cache
def programs() -> list[Program]:
    lines = [line for line in (SPEED / "baseline.tsv").read_text().splitlines() if not line.startswith("#")]
    return [Program(name, *map(float, numbers)) for name, *numbers in csv.reader(lines[1:], delimiter="\t")]


@cache
def costs(program: Program) -> list[Cost]:
    """With no checks on one core and on two, and with all on two."""
    return measure(under("none", program.path, jobs=1), under("none", program.path), under("all", program.path))


def rates() -> None:
    heading("With no checks; with all; their cost")
    columns = []
    for program in programs():
        one, plain, checked = (cost.kernel_seconds for cost in costs(program))
        work, cost = program.instructions / 1e9, checked / plain
        figure = f"{work / plain:.2f} G/s; {work / checked:.2f} G/s; {cost:.1f} times"
        row(program.name, figure, "4 times, or 1 G/s", cost <= 4 or work / checked >= 1)
        if program.name != "attention":
            columns.append((work / plain, work / checked, cost, one / plain))
    plain, checked, cost, gain = map(geometric_mean, zip(*columns, strict=True))
    figure = f"{plain:.2f} G/s; {checked:.2f} G/s; {cost:.1f} times"
    row("Geometric mean, attention aside", figure, "2 G/s with none", plain >= 2)
    row("The same, two cores over one, with no checks", f"{gain:.2f} times", "1.7 times", gain >= 1.7)


def cost_of_numbers() -> None:
    heading("What the numeric check and other orders add to the other checks")
    ratios = {}
    for program in programs():
        others = under("memory,init,race,sync,stream,leak,api", "--other-orders=no", program.path, jobs=1)
        without, whole = measure(others, under("all", program.path, jobs=1))
        ratios[program.name] = whole.kernel_seconds / without.kernel_seconds
    row("reduction, in which sums of random words wrap all the time", f"{ratios.pop('reduction') - 1:.0%}")
    for name, ratio in (("Geometric mean", geometric_mean(ratios.values())), ("The most", max(ratios.values()))):
        row(f"{name} of the seven others", f"{ratio - 1:.0%}", "20%", ratio < 1.2)


def beside_compute_sanitizer() -> None:
    heading("The whole run with all checks")
    for program in programs():
        seconds, limit = costs(program)[2].seconds, program.sanitizer_seconds
        row(program.name, f"{seconds:.2f} s", f"compute-sanitizer's {limit:.2f} s", seconds < limit)


def many_cores() -> None:
    if len(os.sched_getaffinity(0)) < MANY_CORES:
        return
    heading(f"{MANY_CORES} cores over one, at scale 8: with no checks; with all")
    columns = []
    for program in programs():
        commands = (under(checks, program.path, "8", jobs=n) for checks in ("none", "all") for n in (1, MANY_CORES))
        seconds = [cost.kernel_seconds for cost in measure(*commands, runs=1)]
        columns.append((seconds[0] / seconds[1], seconds[2] / seconds[3]))
        row(program.name, "{:.1f} times; {:.1f} times".format(*columns[-1]))
    means = [geometric_mean(column) for column in zip(*columns, strict=True)]
    row("Geometric mean", "{:.1f} times; {:.1f} times".format(*means), "10 times", min(means) >= 10)
