"""Finds tensors that a kernel changes between autograd's saving and using them.

Autograd counts a tensor's versions, but only PyTorch's own operators raise the count. So each saving is noted with the
number of the latest launch, and at the use the library is asked whether a later launch has written those bytes.

A custom function says what it saves and when it uses it. A built-in operator does neither. Each of its tensors is noted
under the number of the newest node of the graph, which is its own if it has one. When that node runs an operator on a
tensor that has since been overwritten, it is asked whether it really saved that.
"""

from __future__ import annotations

import ctypes
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from warpgrind._core import library
from warpgrind.adapters.pytorch.aliases import leaves
from warpgrind.adapters.pytorch.device import Access, Operand, Place, Stream, current_stack, operand_words

library.warpgrindLatestLaunch.restype = ctypes.c_uint64
library.warpgrindCheckSavedTensor.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_uint64, *[ctypes.c_uint32] * 2)
library.warpgrindCheckSavedTensor.restype = ctypes.c_bool

_MOST_NOTED = 1 << 17  # then the older half is forgotten


class _Saving(NamedTuple):
    launch: int
    stack: int


_by_operators: dict[tuple[int, int], _Saving] = {}  # by the node's number and the storage's address


def _is_overwritten(node: Any, place: Place, launch: int, saved_at: int = 0, used_at: int = 0) -> bool:
    """With the stack `saved_at`, it is also reported."""
    tensor = operand_words([Operand(node.name(), Access.READ, place)])
    return bool(library.warpgrindCheckSavedTensor(*tensor, launch, saved_at, used_at))


def _saved_places(node: Any) -> list[Place]:
    names = [name for name in dir(node) if name.startswith("_raw_saved_")]
    if hasattr(torch._C._autograd.SavedTensor, "data"):
        slots = leaves([getattr(node, name) for name in names], torch._C._autograd.SavedTensor)
        data = [getattr(slot, "data", None) for slot in slots]
    else:  # older releases can only unpack them, which runs the program's hooks once more
        data = [getattr(node, name.removeprefix("_raw")) for name in names]
    return [Place.of(tensor) for tensor in leaves(data, torch.Tensor) if tensor.is_cuda]


def note_operator(operands: Sequence[Operand]) -> None:
    """The stream's earlier work has run."""
    node = torch._C._current_autograd_node()
    for operand in operands if node is not None else ():
        saving = _by_operators.get((node._sequence_nr(), operand.place.storage))
        if saving and _is_overwritten(node, operand.place, saving.launch):
            for place in _saved_places(node):
                if place.storage == operand.place.storage:
                    _is_overwritten(node, place, *saving)
    newest = torch._C._autograd._get_sequence_nr() - 1
    if not torch.is_grad_enabled() or newest < 0:
        return
    saving = _Saving(library.warpgrindLatestLaunch(), current_stack())
    for operand in operands:
        _by_operators.setdefault((newest, operand.place.storage), saving)
    if len(_by_operators) > _MOST_NOTED:
        for key in list(itertools.islice(_by_operators, _MOST_NOTED // 2)):
            _by_operators.pop(key, None)


class _Record:
    """What a custom function has saved."""

    def __init__(self, tensors: Sequence[Any]) -> None:
        self.storages = {Place.of(tensor).storage for tensor in tensors if _has_memory(tensor)}
        self.stack = current_stack()
        self.launch: int | None = None
        self.checked_in = -1  # the backward pass


class _ToSave(tuple[Any, ...]):
    """Autograd saves the tensors once `forward` has returned, and then drops this."""

    record: _Record

    def __del__(self) -> None:
        self.record.launch = library.warpgrindLatestLaunch()


def _has_memory(tensor: Any) -> bool:
    plain = type(tensor) in (torch.Tensor, torch.nn.Parameter) and tensor.is_cuda and tensor.layout == torch.strided
    return bool(plain and torch._C._has_storage(tensor) and not torch._is_functional_tensor(tensor))


def _check_use(node: Any, record: _Record, tensors: Sequence[Any]) -> None:
    # The function's own backward pass may overwrite them once it has them.
    backward = torch._C._current_graph_task_id()
    if record.launch is None or backward in (-1, record.checked_in):
        return
    record.checked_in = backward
    for tensor in filter(_has_memory, tensors):
        place = Place.of(tensor)
        if place.storage in record.storages and Stream(tensor.device.index).await_turn():
            _is_overwritten(node, place, record.launch, record.stack, current_stack())


def watch_custom_functions() -> None:
    function = torch.autograd.function
    save, saved_tensors = function.FunctionCtx.save_for_backward, torch._C._FunctionBase.saved_tensors

    def save_for_backward(self: Any, *tensors: Any) -> None:
        save(self, *tensors)
        if isinstance(self, function.BackwardCFunction):
            to_save = _ToSave(tensors)
            with torch._C.DisableTorchFunction():
                to_save.record = self._warpgrind_saved = _Record(tensors)
            self.to_save = to_save

    def use(self: Any) -> Any:
        tensors = saved_tensors.__get__(self)
        if record := vars(self).get("_warpgrind_saved"):
            with torch._C.DisableTorchFunction():
                _check_use(self, record, tensors)
        return tensors

    function.FunctionCtx.save_for_backward = save_for_backward
    function.BackwardCFunction.saved_tensors = property(use)
