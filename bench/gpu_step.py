#!/usr/bin/env python3
"""Times a training step on a real GPU: by itself, under `warpgrind --on gpu`, and under compute-sanitizer.

Usage: bench/gpu_step.py [WARPGRIND], with an interpreter that has PyTorch. Exits 1 if the target is missed.
"""

import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WARM_STEPS, ROUNDS, STEPS = 10, 5, 10
TARGET = 2


def time_steps() -> None:
    import torch

    layer = torch.nn.TransformerEncoderLayer(1024, 16, 4096, batch_first=True).cuda().bfloat16()
    tokens = torch.randn(8, 1024, 1024, device="cuda", dtype=torch.bfloat16)

    def milliseconds(steps: int) -> float:
        started = time.perf_counter()
        for _ in range(steps):
            layer.zero_grad()
            layer(tokens).sum().backward()
        torch.cuda.synchronize()
        return (time.perf_counter() - started) * 1000 / steps

    milliseconds(WARM_STEPS)
    print("step", statistics.median(milliseconds(STEPS) for _ in range(ROUNDS)))


def measure(*tool: str) -> float:
    done = subprocess.run([*tool, sys.executable, __file__, "--steps"], capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(f"{' '.join(tool)} failed:\n{done.stdout}{done.stderr}")
    return next(float(line.split()[1]) for line in done.stdout.splitlines() if line.startswith("step "))


def main() -> int:
    warpgrind = sys.argv[1] if len(sys.argv) > 1 else str(ROOT / "build/bin/warpgrind")
    native, ours = measure(), measure(warpgrind, "--on", "gpu", "--fail-on", "warning")
    rows = {"By itself": native, "`warpgrind --on gpu`": ours}
    if shutil.which("compute-sanitizer"):
        rows["`compute-sanitizer --tool memcheck`"] = measure("compute-sanitizer", "--tool", "memcheck")
    print("| Run | Milliseconds a step | Times its own |\n|---|---|---|")
    for name, milliseconds in rows.items():
        print(f"| {name} | {milliseconds:.2f} | {milliseconds / native:.2f} |")
    return 0 if ours <= TARGET * native else 1


if __name__ == "__main__":
    if sys.argv[1:] == ["--steps"]:
        time_steps()
    else:
        sys.exit(main())
