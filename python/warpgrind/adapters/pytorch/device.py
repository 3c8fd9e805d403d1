"""The device model, as an operator on the host needs it. src/preload/python/operators.cpp is the other side."""

from __future__ import annotations

import ctypes
import enum
import functools
import operator
import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

from warpgrind._core import library

_U64, _POINTER = ctypes.c_uint64, ctypes.c_void_p
_COMPUTE = ctypes.CFUNCTYPE(_POINTER, ctypes.POINTER(_POINTER))

library.warpgrindAwaitTurn.argtypes = (ctypes.c_int, _POINTER, _POINTER)
library.warpgrindHostView.argtypes = (_U64, _U64, _POINTER)
library.warpgrindSubmitOperator.argtypes = (ctypes.c_int, _POINTER, _U64, _POINTER, _U64, _POINTER)
library.warpgrindReadStates.argtypes = (_U64, _U64, _POINTER, _U64, ctypes.c_char_p, ctypes.c_uint32)
library.warpgrindReadStates.restype = ctypes.c_bool
library.warpgrindWriteStates.argtypes = (_U64, _U64, _POINTER, _U64)

# Those that the numeric check follows, by their names in PTX.
_FORMATS = {
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.float32: "f32",
    torch.float64: "f64",
    torch.complex64: "f32",
    torch.complex128: "f64",
    torch.int32: "s32",
}

_c_strings: list[ctypes.Array[ctypes.c_char]] = []  # the library keeps their addresses
_graph_callbacks: list[Any] = []  # a graph may be cloned and launched at any later time


class Access(enum.IntEnum):
    """Operand::Access, of src/device/memory/operand.h."""

    READ = 0
    MOVE = 1
    WRITE = 2
    UPDATE = 3
    CARRY = 4


class Place(NamedTuple):
    """Where a CUDA tensor's elements are. Unlike the tensor, it keeps no memory alive."""

    storage: int
    storage_bytes: int
    dtype: torch.dtype
    offset: int  # this and the strides count elements
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    conjugate: bool
    negative: bool

    @staticmethod
    def of(tensor: torch.Tensor) -> Place:
        storage = tensor.untyped_storage()
        geometry = tensor.dtype, tensor.storage_offset(), tensor.shape, tensor.stride()
        return Place(storage.data_ptr(), storage.nbytes(), *geometry, tensor.is_conj(), tensor.is_neg())

    @property
    def first(self) -> int:
        return int(self.storage + self.offset * self.dtype.itemsize)

    @property
    def span(self) -> int:
        """How many elements lie from its first to its last."""
        if 0 in self.shape:
            return 0
        return 1 + sum(map(operator.mul, self.shape, self.strides)) - sum(self.strides)


class Operand(NamedTuple):
    name: str
    access: Access
    place: Place
    indexed: bool = False
    carried: bool = False


class Use(NamedTuple):
    """A call of an operator."""

    label: str
    stack: int = 0  # for a node of a graph, where it was captured; else the call is running now


def current_stack() -> int:
    return int(library.warpgrindCurrentStack())


def _check(status: int) -> None:
    if status != 0:
        raise RuntimeError(f"CUDA error: {torch._C._cudart.cudaGetErrorString(torch._C._cudart.cudaError(status))}")


@functools.cache
def _address(text: str) -> int:
    _c_strings.append(string := ctypes.create_string_buffer(text.encode(errors="replace")))
    return ctypes.addressof(string)


def operand_words(operands: Sequence[Operand]) -> tuple[bytes, int]:
    """An array and its length, as src/preload/python/operands.h reads them."""
    words: list[int] = []
    for label, access, place, indexed, carried in operands:
        size, number_format = place.dtype.itemsize, _address(_FORMATS.get(place.dtype, ""))
        words += _address(label), access, indexed, carried, number_format, place.first, size, len(place.shape)
        for count, stride in zip(place.shape, place.strides, strict=True):
            words += count, stride * size % 2**64  # an axis of one element may have any stride
    return struct.pack(f"{len(words)}Q", *words), len(words)


def host_view(address: int, size: int) -> int | None:
    """Where the host can reach these bytes, or None if they are not in one live allocation."""
    view = _POINTER()
    _check(library.warpgrindHostView(address, size, ctypes.byref(view)))
    return view.value


def read_states(place: Place, computing: Use | None = None) -> torch.Tensor | None:
    """A number for each element in the place's span, which is 0 if it is defined. None if all are.

    With `computing`, they are the states of what that call computes from each element.
    """
    span = place.span
    size = span * place.dtype.itemsize
    if not span or not library.warpgrindReadStates(place.first, size, None, 0, None, 0):
        return None
    states = torch.zeros(span, dtype=torch.int64)
    use = (computing.label.encode(), computing.stack or current_stack()) if computing else (None, 0)
    library.warpgrindReadStates(place.first, size, states.data_ptr(), span, *use)
    return states


def write_states(place: Place, states: torch.Tensor) -> None:
    library.warpgrindWriteStates(place.first, place.span * place.dtype.itemsize, states.data_ptr(), place.span)


class Stream:
    """The current stream of a device."""

    def __init__(self, device: int) -> None:
        self.device = device
        self._handle = torch._C._cuda_getCurrentRawStream(device)

    def await_turn(self) -> bool:
        """Waits for the work that comes before the stream's next, and orders nothing. False during a capture."""
        capturing = ctypes.c_bool()
        _check(library.warpgrindAwaitTurn(self.device, self._handle, ctypes.byref(capturing)))
        return not capturing

    def synchronize(self) -> None:
        torch.cuda.current_stream(self.device).synchronize()

    def submit(
        self,
        name: str,
        operands: Sequence[Operand],
        compute: Callable[[list[int | None]], None] | None = None,
    ) -> None:
        """Has the operands checked. `compute` is for a graph, and gets the host's view of each one's first element."""
        callback = None if compute is None else _callback(compute, len(operands))
        words = operand_words(operands)
        _check(library.warpgrindSubmitOperator(self.device, self._handle, _address(name), *words, callback))


def _callback(compute: Callable[[list[int | None]], None], operands: int) -> Any:
    def call(views: Any) -> int | None:
        try:
            compute(views[:operands])
        except BaseException as error:
            return _address(repr(error))
        return None

    _graph_callbacks.append(_COMPUTE(call))
    return _graph_callbacks[-1]
