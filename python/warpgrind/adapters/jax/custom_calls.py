"""Bounds the kernels of a custom call by its buffers, which under `jit` lie side by side in one allocation."""

from __future__ import annotations

import ctypes
import functools
import math
from ctypes import POINTER, Structure, c_int, c_int64, c_size_t, c_uint64, c_void_p
from types import ModuleType
from typing import Any

from warpgrind._core import library

library.warpgrindSetBuffers.argtypes = (c_void_p, c_size_t)

# These follow xla/ffi/api/c_api.h, as far as they are read.
_EXECUTE = 3
_ELEMENT_BYTES = {3: 2, 7: 2, 10: 2, 16: 2, 4: 4, 8: 4, 11: 4, 5: 8, 9: 8, 12: 8, 15: 8, 18: 16}  # the rest have 1
_HEAD = (("struct_size", c_size_t), ("extension", c_void_p))


class _Buffer(Structure):
    _fields_ = (*_HEAD, ("dtype", c_int), ("data", c_uint64), ("rank", c_int64), ("dims", POINTER(c_int64)))


class _Buffers(Structure):
    _fields_ = (*_HEAD, ("size", c_int64), ("types", c_void_p), ("items", POINTER(POINTER(_Buffer))))


class _CallFrame(Structure):
    _fields_ = (
        *_HEAD,
        ("api", c_void_p),
        ("context", c_void_p),
        ("stage", c_int),
        ("arguments", _Buffers),
        ("results", _Buffers),
    )


_Handler = ctypes.CFUNCTYPE(c_void_p, POINTER(_CallFrame))
_pointer_in = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_void_p)(("PyCapsule_GetPointer", ctypes.pythonapi))
_name_of = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, _Handler, c_void_p, c_void_p)(("PyCapsule_New", ctypes.pythonapi))


def _extents(frame: _CallFrame) -> list[int]:
    """The address and size of each buffer, in turn."""
    words = []
    for group in (frame.arguments, frame.results):
        for (buffer,) in (item[:1] for item in group.items[: group.size]):
            words += [buffer.data, math.prod(buffer.dims[: buffer.rank]) * _ELEMENT_BYTES.get(buffer.dtype, 1)]
    return words


@functools.cache  # which also keeps the callback alive
def _bounded_at(address: int) -> Any:
    handler = _Handler(address)

    def call(frame: Any) -> Any:
        # A frame with an extension only asks for the handler's version.
        if frame[0].extension or frame[0].stage != _EXECUTE:
            return handler(frame)
        words = _extents(frame[0])
        library.warpgrindSetBuffers((c_uint64 * len(words))(*words), len(words) // 2)
        try:
            return handler(frame)
        finally:
            library.warpgrindSetBuffers(None, 0)

    return _Handler(call)


def _bounded(target: Any) -> Any:
    if isinstance(target, dict):
        return {stage: _bounded(each) if stage == "execute" else each for stage, each in target.items()}
    name = _name_of(target)
    return _capsule(_bounded_at(_pointer_in(target, name)), name, None)


def after_import(client: ModuleType) -> None:
    usual = client.register_custom_call_target

    @functools.wraps(usual)
    def register(name: str, fn: Any, platform: str = "cpu", api_version: int = 0, *rest: Any, **keywords: Any) -> None:
        # A target of the older kind is not told its buffers' sizes.
        is_bounded = api_version == 1 and platform.lower() in ("cuda", "gpu")
        usual(name, _bounded(fn) if is_bounded else fn, platform, api_version, *rest, **keywords)

    vars(client)["register_custom_call_target"] = register
