"""What warpgrind adds to PyTorch, which this interpreter must have."""

import statistics
import subprocess
import sys
import time

from measuring import RUNS, WARPGRIND, heading, row

PRELUDE = """
import os, re, time, torch
def megabytes(pid="self", field="VmRSS"):
    return int(re.search(field + r":\\s*(\\d+)", open(f"/proc/{pid}/status").read())[1]) / 1024
"""
PLAIN = PRELUDE + "print(megabytes(field='VmHWM'))"
LAUNCH = """
import ctypes
x = torch.zeros(1, dtype=torch.int32, device="cuda")
driver, module, kernel = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
driver.cuModuleLoadData(ctypes.byref(module), b'''.version 8.0 .target sm_80 .address_size 64
  .entry add(.param .u64 x) { .reg .u64 %at; ld.param.u64 %at, [x]; red.global.add.u32 [%at], 1; ret; }''')
driver.cuModuleGetFunction(ctypes.byref(kernel), module, b"add")
def launch(x):
    pointer = ctypes.pointer(ctypes.c_void_p(x.data_ptr()))
    driver.cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, None, ctypes.byref(pointer), None)
launch(x)
assert x.item() == 32
"""
FIRST_LAUNCH = PRELUDE + LAUNCH + "print(megabytes(field='VmHWM') + megabytes(os.getppid(), 'VmHWM'))"
CHURN = """
for _ in range(3):
    started = time.perf_counter()
    for _ in range(100_000):
        launch(torch.zeros(1000, dtype=torch.int32, device="cuda"))
    print(megabytes())
print((time.perf_counter() - started) * 10)
"""


def run(script: str, *prefix: str) -> tuple[float, list[float]]:
    started = time.perf_counter()
    done = subprocess.run([*prefix, sys.executable, "-c", script], capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(done.stderr)
    return time.perf_counter() - started, [float(word) for word in done.stdout.split()]


def overheads() -> None:
    heading("PyTorch, with all checks")
    pairs = [(run(PLAIN), run(FIRST_LAUNCH, WARPGRIND)) for _ in range(RUNS)]
    seconds = statistics.median(checked[0] - plain[0] for plain, checked in pairs)
    megabytes = statistics.median(checked[1][0] - plain[1][0] for plain, checked in pairs)
    added = f"{seconds:.2f} s, {megabytes:.0f} MB"
    row("Added to `import torch`, with a first launch", added, "1 s, 200 MB", seconds < 1 and megabytes < 200)
    _, (before, *after, microseconds) = run(PRELUDE + LAUNCH + "print(megabytes())" + CHURN, WARPGRIND)
    growth = ", ".join(f"{each - before:.0f}" for each in after) + " MB"
    row("Gained after 100,000, 200,000 and 300,000 short-lived tensors", growth, "Flat", after[-1] - after[1] <= 5)
    row("Making, zeroing, launching on and freeing one of them", f"{microseconds:.0f} µs")
