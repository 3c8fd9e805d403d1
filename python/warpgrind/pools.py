"""Tells warpgrind how a program divides up device memory by itself. docs/reference/pools.md is the manual.

Memory is given as an array, such as a PyTorch tensor or a CuPy array, or as an address and a size in bytes. Outside
warpgrind these functions do nothing.
"""

from __future__ import annotations

import ctypes
import enum
import math
from typing import Any

from warpgrind._core import library

__all__ = ["allocated", "defined", "end_pool", "freed", "pool", "read_only", "writable"]

_tool = getattr(library, "warpgrindDescribePool", None)
if _tool is not None:
    _tool.argtypes = (ctypes.c_char_p, ctypes.c_int, ctypes.c_uint64, ctypes.c_size_t, ctypes.c_char_p)
    _tool.restype = None


class _Request(enum.IntEnum):
    """As in include/warpgrind.h, and named after the functions below."""

    POOL = 0
    END_POOL = 1
    ALLOCATED = 2
    FREED = 3
    READ_ONLY = 4
    WRITABLE = 5
    DEFINED = 6


_CALLS = {request: f"warpgrind.pools.{request.name.lower()}".encode() for request in _Request}  # the library keeps them


def _bytes_of(memory: Any, size: int | None) -> tuple[int, int]:
    if isinstance(memory, int):
        if size is None:
            raise TypeError("an address needs a size")
        return memory, size
    if hasattr(memory, "data_ptr"):
        return memory.data_ptr(), memory.nbytes if size is None else size
    array = memory.__cuda_array_interface__
    return array["data"][0], math.prod(array["shape"]) * int(array["typestr"][2:]) if size is None else size


def _describe(request: _Request, memory: Any, size: int | None = 0, name: str = "") -> None:
    if _tool is not None:
        _tool(_CALLS[request], request, *_bytes_of(memory, size), name.encode(errors="replace"))


def pool(memory: Any, size: int | None = None, *, name: str = "") -> None:
    """From now on these bytes may be touched only inside regions."""
    _describe(_Request.POOL, memory, size, name)


def end_pool(memory: Any) -> None:
    """Needed only if the memory lives on."""
    _describe(_Request.END_POOL, memory)


def allocated(memory: Any, size: int | None = None, *, name: str = "") -> None:
    """The pool hands out a region."""
    _describe(_Request.ALLOCATED, memory, size, name)


def freed(memory: Any) -> None:
    """It takes the region back, and the bytes become undefined."""
    _describe(_Request.FREED, memory)


def read_only(region: Any) -> None:
    _describe(_Request.READ_ONLY, region)


def writable(region: Any) -> None:
    _describe(_Request.WRITABLE, region)


def defined(memory: Any, size: int | None = None) -> None:
    """The bytes count as written, as for a pool that clears what it takes back."""
    _describe(_Request.DEFINED, memory, size)
