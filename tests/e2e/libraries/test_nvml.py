"""NVML describes the GPUs that warpgrind poses as, and does not start CUDA."""

import ctypes.util
import sys

import pytest

pytestmark = pytest.mark.skipif(ctypes.util.find_library("nvidia-ml"), reason="the driver's own NVML is left alone")

START = """
import os
from ctypes import *
nvml, cuda, device, count = CDLL("libnvidia-ml.so.1"), CDLL("libcudart.so.13"), c_void_p(), c_uint()
assert nvml.nvmlDeviceGetCount_v2(byref(count)) == 1
assert nvml.nvmlInit_v2() == nvml.nvmlDeviceGetCount_v2(byref(count)) == 0
assert nvml.nvmlDeviceGetHandleByIndex_v2(count, byref(device)) == 2
assert nvml.nvmlDeviceGetHandleByIndex_v2(count.value - 1, byref(device)) == 0
"""


def test_it_agrees_with_cuda(run):
    script = """
text, memory = create_string_buffer(96), (c_uint64 * 3)()
major, minor, same, block = c_int(), c_int(), c_void_p(), c_void_p()
assert nvml.nvmlDeviceGetName(device, text, 4) == 7
nvml.nvmlDeviceGetName(device, text, 96), nvml.nvmlDeviceGetCudaComputeCapability(device, byref(major), byref(minor))
print(count.value, text.value.decode(), major.value, minor.value)
cuda.cudaDeviceGetPCIBusId(text, 96, 1), nvml.nvmlDeviceGetHandleByPciBusId_v2(text, byref(same))
assert same.value == device.value
cuda.cudaSetDevice(1), cuda.cudaMalloc(byref(block), c_size_t(1 << 30)), nvml.nvmlDeviceGetMemoryInfo(device, memory)
print(*(size >> 30 for size in memory), cuda.cudaFree(block))
"""
    result = run(sys.executable, "-c", START + script, options=["--devices", "2", "--arch", "sm_86"])
    assert result.clean and result.stdout == "2 NVIDIA GeForce RTX 3090 8 6\n24 23 1 0\n", str(result)


def test_a_child_that_is_forked_after_it_can_use_cuda(run):
    script = "print(os.wait()[1]) if os.fork() else exit(cuda.cudaFree(None))"
    result = run(sys.executable, "-c", START + script)
    assert result.clean and result.stdout == "0\n", str(result)


def test_it_lists_no_processes(run):
    script = (
        "print(nvml.nvmlDeviceGetComputeRunningProcesses(device, byref(count), None), count.value, cuda.cudaFree(None))"
    )
    result = run(sys.executable, "-c", START + script)
    assert result.clean and result.stdout == "0 0 0\n", str(result)


def test_a_sensor_is_not_supported_and_the_run_stays_complete(run):
    script = "print(nvml.nvmlDeviceGetPowerUsage(device, byref(count)), cuda.cudaFree(None))"
    result = run(sys.executable, "-c", START + script)
    assert result.clean and result.stdout == "3 0\n" and "`nvmlDeviceGetPowerUsage`" in result.stderr, str(result)
