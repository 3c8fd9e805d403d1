"""cuda.bindings has a stripped copy of the runtime. This repoints the table through which its modules call that."""

import ctypes
import os
from types import ModuleType

from warpgrind._core import library

_entry = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p, ctypes.c_int)(("warpgrindRuntimeEntry", library))
_repoint = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p)(
    ("PyCapsule_SetPointer", ctypes.pythonapi)
)


def after_import(runtime: ModuleType) -> None:
    from cuda.bindings import __version__

    major = int(__version__.partition(".")[0])
    per_thread = os.environ.get("CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM", "0") not in ("", "0")
    suffixes = ("_ptsz", "_ptds", "") if per_thread else ("",)
    for name, capsule in runtime.__pyx_capi__.items():
        entries = (_entry(f"{name.removeprefix('_')}{suffix}".encode(), major) for suffix in suffixes)
        if entry := next(filter(None, entries), None):
            _repoint(capsule, entry)
