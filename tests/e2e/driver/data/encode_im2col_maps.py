"""Encodes the im2col map on each line of a file, and prints the line with the status and the bytes, less their last 0s.

A line has the type, rank, interleave, swizzle, promotion, fill, address, channels and pixels, then five times an
extent, a stride, a step, a lower corner and an upper one.
"""

import ctypes
import sys
from pathlib import Path

driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
driver.cuInit(0)
driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
driver.cuCtxSetCurrent(context)
for line in Path(sys.argv[1]).read_text().splitlines():
    numbers = [int(word) for word in line.split()[:34]]
    kind, rank, *modes, address, channels, pixels = numbers[:9]
    types = (ctypes.c_uint64, ctypes.c_uint64, ctypes.c_uint32, ctypes.c_int, ctypes.c_int)
    extents, strides, steps, *corners = [(each * 5)(*numbers[9 + index :: 5]) for index, each in enumerate(types)]
    result = ctypes.create_string_buffer(128)
    status = driver.cuTensorMapEncodeIm2col(
        result, kind, rank, ctypes.c_void_p(address), extents, strides, *corners, channels, pixels, steps, *modes
    )
    print(*numbers, status, result.raw.hex().rstrip("0") if status == 0 else "-")
