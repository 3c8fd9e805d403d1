"""load_modules.py FILE...: prints what cuModuleLoad returns for each."""

import ctypes
import sys

driver = ctypes.CDLL("libcuda.so.1")
context, module = ctypes.c_void_p(), ctypes.c_void_p()
driver.cuInit(0)
driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
driver.cuCtxSetCurrent(context)
for path in sys.argv[1:]:
    print(driver.cuModuleLoad(ctypes.byref(module), path.encode()))
