"""Bounds the kernels of a call by the tensors that it is given. src/check/memory/views.cpp is the check.

`bounded` serves any function that launches kernels. Here it is put round the functions of C++ extensions and the
operators of other libraries, and the adapters of Triton and Inductor put it round their launchers.
"""

from __future__ import annotations

import ctypes
import functools
import importlib.machinery
import os
import threading
from collections.abc import Callable, Iterable
from types import BuiltinFunctionType, ModuleType
from typing import Any

import torch

from warpgrind._core import library
from warpgrind.adapters.pytorch.device import Access, Operand, Place, operand_words

library.warpgrindSetViews.argtypes = (ctypes.c_void_p, ctypes.c_size_t)

_NONE = (b"", 0)
_PLAIN = (torch.Tensor, torch.nn.Parameter)  # a subclass may have no memory of its own
_thread = threading.local()


def tensors_in(values: Iterable[Any]) -> list[torch.Tensor]:
    """Those on a GPU."""
    tensors = []
    for value in values:
        if type(value) in _PLAIN and value.is_cuda:
            tensors.append(value)
        elif isinstance(value, list | tuple):
            tensors += tensors_in(value)
    return tensors


def _views_of(values: Iterable[Any]) -> tuple[bytes, int]:
    with torch._C.DisableTorchFunction():
        try:
            tensors = tensors_in(values)
            if all(each.is_contiguous() and each.nbytes == each.untyped_storage().nbytes() for each in tensors):
                return _NONE
            return operand_words([Operand("", Access.UPDATE, Place.of(each)) for each in tensors if each.numel()])
        except RuntimeError:  # a transform such as vmap hides the memory
            return _NONE


def bounded(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def with_views(*arguments: Any, **keywords: Any) -> Any:
        outer, views = getattr(_thread, "views", _NONE), _views_of((*arguments, *keywords.values()))
        if views is outer:
            return function(*arguments, **keywords)
        _thread.views = views
        library.warpgrindSetViews(*views)
        try:
            return function(*arguments, **keywords)
        finally:
            _thread.views = outer
            library.warpgrindSetViews(*outer)

    vars(with_views)["_torchdynamo_disable"] = True  # torch.compile leaves it whole, as it would a C function
    return with_views


def _bound_functions(module: ModuleType) -> None:
    for name, value in list(vars(module).items()):
        if isinstance(value, BuiltinFunctionType):
            setattr(module, name, bounded(value))
        elif isinstance(value, ModuleType) and value.__name__ == f"{module.__name__}.{name}":
            _bound_functions(value)


def _bound_operators(kind: type, name_of: Callable[[Any], str]) -> None:
    usual = vars(kind)["__init__"]

    @functools.wraps(usual)
    def initialise(self: Any, *arguments: Any, **keywords: Any) -> None:
        usual(self, *arguments, **keywords)
        if name_of(self).partition("::")[0] != "aten":
            self._op = bounded(self._op)

    kind.__init__ = initialise  # type: ignore[misc]


def bound_extensions() -> None:
    loader = importlib.machinery.ExtensionFileLoader
    execute = loader.exec_module

    def execute_bounded(self: Any, module: ModuleType) -> None:
        execute(self, module)
        # Only a module that links PyTorch's Python bindings can take a tensor.
        if hasattr(ctypes.CDLL(self.path, os.RTLD_NOLOAD | os.RTLD_LAZY), "THPVariableClass"):
            _bound_functions(module)

    loader.exec_module = execute_bounded  # type: ignore[method-assign]
    _bound_operators(torch._ops.OpOverloadPacket, lambda packet: packet._qualified_op_name)
    _bound_operators(torch._ops.OpOverload, lambda overload: overload._schema.name)
