"""Usage: with_cupy.py COUNT"""

import sys

import cupy

fill = cupy.RawKernel('extern "C" __global__ void fill(float* out) { out[threadIdx.x] = 1; }', "fill")
data = cupy.zeros(100, cupy.float32)
fill((1,), (int(sys.argv[1]),), (data,))
square = cupy.outer(data, data)
cupy.partition(square.ravel(), 7)  # its kernel races by the memory model, which is CuPy's own affair
print(float(cupy.sort((square @ square).ravel()).mean()))
