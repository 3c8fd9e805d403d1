"""Usage: use_newer_driver.py WAY NAME CALL. Finds a function of newer_driver.c in that way, and calls it so."""

import ctypes
import sys

way, name, call = sys.argv[1:]
driver = ctypes.CDLL("libcuda.so.1")
if way == "dlsym":
    function = getattr(driver, name)
else:
    address = ctypes.c_void_p()
    driver.cuGetProcAddress_v2(name.encode(), ctypes.byref(address), 13000, ctypes.c_uint64(0), None)
    function = ctypes.CFUNCTYPE(ctypes.c_int)(address.value)


class Handle(ctypes.Structure):
    _fields_ = (("bytes", ctypes.c_byte * 64),)


number, total = ctypes.c_uint64(), ctypes.c_double()
if call == "count":
    print(function(ctypes.byref(number)), number.value)
elif call in ("open", "fail_to_open"):
    print(function(ctypes.byref(number), Handle((*range(1, 65),)), int(call == "open")), number.value)
elif call == "sum":
    print(function(ctypes.byref(total), 1, 2, 4, 8, 16, ctypes.c_float(0.5), 32, 64), total.value)
