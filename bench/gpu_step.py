#!/usr/bin/env python3
"""Times a training step on a real GPU: by itself, under `warpgrind --on gpu`, and under compute-sanitizer.

Usage: PYTHON bench/gpu_step.py, with a PYTHON that has torch. Exits 1 if the target is missed.
"""

import shutil
import statistics
import subprocess
import sys
import time

from measuring import WARPGRIND

WARM_ROUNDS, ROUNDS, STEPS = 3, 11, 10
TARGET = 2


def serve_rounds() -> None:
    """Answers each line of input with the milliseconds of one step."""
    import torch

    layer = torch.nn.TransformerEncoderLayer(1024, 16, 4096, batch_first=True).cuda().bfloat16()
    tokens = torch.randn(8, 1024, 1024, device="cuda", dtype=torch.bfloat16)
    for _ in sys.stdin:
        started = time.perf_counter()
        for _ in range(STEPS):
            layer.zero_grad()
            layer(tokens).sum().backward()
        torch.cuda.synchronize()
        print("step", (time.perf_counter() - started) * 1000 / STEPS, flush=True)


def one_round(process: "subprocess.Popen[str]") -> float:
    assert process.stdin is not None and process.stdout is not None
    print(file=process.stdin, flush=True)
    return next(float(line.split()[1]) for line in process.stdout if line.startswith("step "))


def main() -> int:
    tools = {"By itself": [], "`warpgrind --on gpu`": [WARPGRIND, "--on", "gpu", "--fail-on", "warning"]}
    if shutil.which("compute-sanitizer"):
        tools["`compute-sanitizer --tool memcheck`"] = ["compute-sanitizer", "--tool", "memcheck"]
    command = [sys.executable, __file__, "--serve"]
    processes = [
        subprocess.Popen([*tool, *command], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        for tool in tools.values()
    ]
    # The host sets the pace of this step, and its speed drifts, so the runs take turns.
    rounds = [[one_round(process) for process in processes] for _ in range(WARM_ROUNDS + ROUNDS)][WARM_ROUNDS:]
    times = [statistics.median(column) for column in zip(*rounds, strict=True)]
    for process in processes:
        process.communicate()
    print("| Run | Milliseconds a step | Times its own |\n|---|---|---|")
    for name, milliseconds in zip(tools, times, strict=True):
        print(f"| {name} | {milliseconds:.2f} | {milliseconds / times[0]:.2f} |")
    return 0 if times[1] <= TARGET * times[0] and not any(process.returncode for process in processes) else 1


if __name__ == "__main__":
    if sys.argv[1:] == ["--serve"]:
        serve_rounds()
    else:
        sys.exit(main())
