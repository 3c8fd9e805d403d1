"""launch_from_file.py IMAGE [COMMAND]: runs COMMAND, then the kernel `k` of IMAGE with 8 threads on 7 words."""

import ctypes
import subprocess
import sys

if len(sys.argv) > 2:
    subprocess.run(sys.argv[2], shell=True, check=True)
driver = ctypes.CDLL("libcuda.so")
context, module, kernel, words = (ctypes.c_void_p() for _ in range(4))
driver.cuInit(0)
driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
driver.cuCtxSetCurrent(context)
if driver.cuModuleLoad(ctypes.byref(module), sys.argv[1].encode()) == 0:
    driver.cuModuleGetFunction(ctypes.byref(kernel), module, b"k")
    driver.cuMemAlloc_v2(ctypes.byref(words), ctypes.c_size_t(28))
    arguments = (ctypes.c_void_p * 1)(ctypes.addressof(words))
    driver.cuLaunchKernel(kernel, 1, 1, 1, 8, 1, 1, 0, None, arguments, None)
    driver.cuMemFree_v2(words)
