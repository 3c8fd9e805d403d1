#!/usr/bin/env python3
"""Times real workloads on a GPU, by themselves and under `warpgrind --on gpu`, and compares their GPU memory.

Usage: PYTHON bench/gpu_cost.py [WORKLOAD...], with a PYTHON that has torch, torchvision, transformers and
nvidia-ml-py, and with nothing else on the GPU. Exits 1 if a target is missed.
"""

import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

from measuring import ROOT, WARPGRIND

NAMES = ["train", "generate", "resnet", "graphs", "ddp", "linalg"]
LLAMA = "transformers.models.llama.modeling_llama"
SLOW_IMPORTS = {"train": LLAMA, "generate": LLAMA, "resnet": "torchvision", "graphs": "torch._inductor.compile_fx"}
FIRST_STEPS, ROUNDS, ROUND_SECONDS = 3, 21, 0.1
MEAN_TARGET, WORST_TARGET, MEMORY_TARGET = 1.25, 1.6, 1.2


def serve(name: str) -> None:
    """Answers each number in the input with the milliseconds of one step, as the mean of that many."""
    workloads = runpy.run_path(str(ROOT / "tests/gpu/data/workloads.py"))
    __import__(SLOW_IMPORTS.get(name, "torch"))  # while the other runs load theirs
    print("answer 0", flush=True)
    step = None
    for line in sys.stdin:
        step = step or workloads[name]()
        print("answer", workloads["milliseconds"](step, int(line)), flush=True)


def megabytes_in_use() -> float:
    import pynvml

    pynvml.nvmlInit()
    return float(pynvml.nvmlDeviceGetMemoryInfo(pynvml.nvmlDeviceGetHandleByIndex(0)).used) / 2**20


class Run:
    def __init__(self, tool: list[str], name: str) -> None:
        self.caches = tempfile.TemporaryDirectory()
        caches = [f"{cache}={self.caches.name}/{cache}" for cache in ("TORCHINDUCTOR_CACHE_DIR", "CUDA_CACHE_PATH")]
        command = ["env", *caches, *tool, sys.executable, __file__, "--serve"]
        self.process = subprocess.Popen([*command, name], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.megabytes = self.peak = 0.0

    def answer(self) -> float:
        assert self.process.stdout is not None
        return next(float(line.split()[1]) for line in self.process.stdout if line.startswith("answer "))

    def steps(self, count: int) -> float:
        """No other run works meanwhile, so any change in the GPU's memory is this one's."""
        others = megabytes_in_use() - self.megabytes
        print(count, file=self.process.stdin, flush=True)
        with ThreadPoolExecutor(1) as pool:
            answer = pool.submit(self.answer)
            while not self.megabytes and not answer.done():  # polling would slow the timed rounds
                self.peak = max(self.peak, megabytes_in_use() - others)
                time.sleep(0.02)
        self.megabytes = megabytes_in_use() - others
        self.peak = max(self.peak, self.megabytes)
        return answer.result()


def compare(name: str, runs: list[Run]) -> tuple[float, float]:
    """Prints a row, and returns the ratios of time and memory."""
    first = [run.steps(FIRST_STEPS) * FIRST_STEPS / 1000 for run in runs]
    count = max(1, round(ROUND_SECONDS * 1000 / runs[0].steps(3)))
    # The host sets the pace of most of these, and its speed drifts, so the runs take turns.
    rounds = [[run.steps(count) for run in runs] for _ in range(ROUNDS)]
    native, checked = (statistics.median(column) for column in zip(*rounds, strict=True))
    for run in runs:
        run.process.communicate()
    memory = runs[1].peak / runs[0].peak
    cells = [f"{native:.3g} ms", f"{checked:.3g} ms", f"{checked / native:.2f}", f"{first[0]:.1f} s, {first[1]:.1f} s"]
    print("|", " | ".join([name, *cells, f"{runs[0].peak:,.0f} MiB", f"{memory - 1:+.0%}"]), "|", flush=True)
    return checked / native, memory


def main(names: list[str]) -> int:
    tools = [[], [WARPGRIND, "--on", "gpu", "--fail-on", "warning"]]
    pairs = {name: [Run(tool, name) for tool in tools] for name in names}
    runs = [run for pair in pairs.values() for run in pair]
    for run in runs:
        run.answer()
    print("| Workload | By itself | Checked | Times | First steps, without and with | Memory | Checked |")
    print("|---" * 7 + "|")
    times, memories = zip(*(compare(name, pair) for name, pair in pairs.items()), strict=True)
    mean = statistics.geometric_mean(times)
    print(f"The geometric mean is {mean:.2f}.")
    is_silent = not any(run.process.returncode for run in runs)
    return int(not is_silent or mean > MEAN_TARGET or max(times) > WORST_TARGET or max(memories) > MEMORY_TARGET)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--serve"]:
        serve(sys.argv[2])
    else:
        sys.exit(main(sys.argv[1:] or NAMES))
