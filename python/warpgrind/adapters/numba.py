"""numba-cuda. Its kernels get line tables, and its arrays are freed when their last reference goes."""

from __future__ import annotations

import functools
import importlib
from types import ModuleType
from typing import Any


def _add_line_tables(dispatcher: Any) -> None:
    construct = dispatcher.__init__

    @functools.wraps(construct)
    def with_line_tables(self: Any, py_func: Any, targetoptions: dict[str, Any], *rest: Any, **keywords: Any) -> None:
        if not targetoptions.get("debug"):
            targetoptions = {**targetoptions, "lineinfo": True}
        construct(self, py_func, targetoptions, *rest, **keywords)

    dispatcher.__init__ = with_line_tables


def _excuse_missing_source(lowering: Any) -> None:
    """numba would warn of the line tables of each lambda, which the program did not ask for."""
    find_line = lowering.get_func_def_lineno
    lowering.get_func_def_lineno = lambda function: find_line(function) or function.__code__.co_firstlineno


def _agree_with_nvrtc(library: Any) -> None:
    """LTO refuses two units with line tables unless they say alike what a clash of their versions would mean."""
    units = library.llvm_strs.fget
    numbas, nvrtcs = 'i32 2, !"Debug Info Version"', 'i32 1, !"Debug Info Version"'
    library.llvm_strs = property(lambda self: [unit.replace(numbas, nvrtcs) for unit in units(self)])


def _is_source(file: Any) -> bool:
    if isinstance(file, str):
        return file.endswith((".cu", ".ptx"))
    return type(file).__name__ in ("CUSource", "PTXSource")


def _link_without_lto(library: Any) -> None:
    """Once CUDA sources have line tables too, LTO refuses those calls of them that numba gave no line."""
    link = library.get_cubin

    def get_cubin(self: Any, *arguments: Any, **keywords: Any) -> Any:
        asked = self._lto
        self._lto = asked and not all(map(_is_source, self._linking_files))
        try:
            return link(self, *arguments, **keywords)
        finally:
            self._lto = asked

    library.get_cubin = get_cubin


def _keep_cache_apart(codegen: Any) -> None:
    """What `cache=True` kept from a real run has no PTX."""
    describe = codegen.magic_tuple
    codegen.magic_tuple = lambda self: (*describe(self), "warpgrind")


def _free_at_once(pending_frees: Any) -> None:
    from warpgrind.adapters import _pools  # whose functions a run on a GPU lacks

    put_off = pending_frees.add_item

    def add_item(self: Any, dtor: Any, handle: Any, *rest: Any, **keywords: Any) -> None:
        if dtor.__name__ == "cuMemFree" and not self.is_disabled:
            _pools.free_after_pending_work(int(getattr(handle, "value", handle)))
        else:
            put_off(self, dtor, handle, *rest, **keywords)

    pending_frees.add_item = add_item


def keep_ptx(cuda: ModuleType) -> None:
    _add_line_tables(cuda.dispatcher.CUDADispatcher)
    _excuse_missing_source(importlib.import_module("numba.cuda.lowering"))
    _agree_with_nvrtc(cuda.codegen.CUDACodeLibrary)
    _link_without_lto(cuda.codegen.CUDACodeLibrary)
    _keep_cache_apart(cuda.codegen.JITCUDACodegen)


def after_import(cuda: ModuleType) -> None:
    if not cuda.config.ENABLE_CUDASIM:
        keep_ptx(cuda)
        _free_at_once(cuda.cudadrv.driver._PendingDeallocs)
