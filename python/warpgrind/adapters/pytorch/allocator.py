"""Gives each tensor an address of its own, on the engine or a GPU. See src/preload/pytorch/caching_allocator.cpp."""

from __future__ import annotations

import ctypes
import functools
import os
import re
from types import ModuleType
from typing import Any

from warpgrind._core import library

_tensor_of_block = ctypes.CFUNCTYPE(ctypes.c_uint64, ctypes.c_uint64)(("warpgrindTensorOfBlock", library))


def before_import() -> None:
    """On a GPU only. Ordinary segments give up their memory there, but expandable ones would double each tensor's."""
    for name in {"PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF"} & os.environ.keys():
        os.environ[name] = re.sub(r"(expandable_segments\s*:\s*)True", r"\1False", os.environ[name])


def after_import(torch: ModuleType) -> None:
    if torch.version.cuda is None:
        return
    library.warpgrindTakeOverAllocator(ctypes.c_void_p(ctypes.CDLL(torch._C.__file__)._handle))
    take_snapshot = torch._C._cuda_memorySnapshot

    @functools.wraps(take_snapshot)
    def snapshot_with_tensors_addresses(*arguments: Any) -> Any:
        snapshot = take_snapshot(*arguments)
        for block in (block for segment in snapshot["segments"] for block in segment["blocks"]):
            block["address"] = _tensor_of_block(block["address"])
        return snapshot

    torch._C._cuda_memorySnapshot = snapshot_with_tensors_addresses
