"""Encodes the map on each line of a file, and prints the line with the bytes, less their trailing zeros.

A line has the type, rank, interleave, swizzle, promotion, fill and address, then five times an extent, a stride, a box
and a step.
"""

import ctypes
import sys
from pathlib import Path

driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
driver.cuInit(0)
driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
driver.cuCtxSetCurrent(context)
for line in Path(sys.argv[1]).read_text().splitlines():
    numbers = [int(word) for word in line.split()[:27]]
    kind, rank, *modes, address = numbers[:7]
    types = (ctypes.c_uint64, ctypes.c_uint64, ctypes.c_uint32, ctypes.c_uint32)
    arrays = [(each * 5)(*numbers[7 + index :: 4]) for index, each in enumerate(types)]
    result = ctypes.create_string_buffer(128)
    driver.cuTensorMapEncodeTiled(result, kind, rank, ctypes.c_void_p(address), *arrays, *modes)
    print(*numbers, result.raw.hex().rstrip("0"))
