"""What the sections of the table share: building a program, timing it, and writing a row."""

import os
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
WARPGRIND = os.environ.get("WARPGRIND", str(ROOT / "build/bin/warpgrind"))
RUNS = 5

missed: list[str] = []


class Cost(NamedTuple):
    kernel_seconds: float
    seconds: float
    megabytes: float


def compiled(source: Path, *flags: str) -> str:
    program = ROOT / "build/bench" / source.stem
    if not program.exists() or program.stat().st_mtime < source.stat().st_mtime:
        program.parent.mkdir(parents=True, exist_ok=True)
        if source.suffix == ".c":
            command = ["gcc", "-O2", "-w", str(source), "-lOpenCL", "-lm"]
        else:
            nvcc = os.environ.get("NVCC", "nvcc")
            command = [nvcc, "-std=c++17", "-O2", "-lineinfo", *(flags or ["-arch=sm_90"]), str(source)]
        subprocess.run([*command, "-o", program], check=True)
    return str(program)


def under(checks: str, *program: str, jobs: int = 2) -> list[str]:
    return [WARPGRIND, "--check", checks, "--jobs", str(jobs), *program]


def run_once(command: list[str]) -> Cost:
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr is not None
        text = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        sys.exit(f"{' '.join(command)} failed:\n{text}")
    kernel = re.search(r"kernel_seconds (\S+)", text)
    return Cost(float(kernel[1]) if kernel else 0, time.perf_counter() - started, usage.ru_maxrss / 1024)


def measure(*commands: list[str], runs: int = RUNS) -> list[Cost]:
    """The median cost of each. They take turns, so that a machine whose speed drifts does not skew their ratios."""
    rounds = [[run_once(command) for command in commands] for _ in range(runs)]
    return [Cost(*map(statistics.median, zip(*costs, strict=True))) for costs in zip(*rounds, strict=True)]


def row(measure: str, figure: str, target: str = "", met: bool = True) -> None:
    if not met:
        missed.append(measure)
    print(f"| {measure} | {figure} | {target}{'' if met else ', **missed**'} |", flush=True)


def heading(text: str) -> None:
    print(f"| **{text}** | | |", flush=True)
