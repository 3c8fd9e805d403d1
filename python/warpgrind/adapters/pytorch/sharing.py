"""Keeps the export of a tensor apart from the operators that other threads are computing.

An export moves the tensor's bytes, so what an operator wrote meanwhile would be lost. A queue of
`torch.multiprocessing` exports on a thread of its own, while the program goes on.
"""

from __future__ import annotations

import os
import threading
from typing import Any

import torch

from warpgrind._core import gap

_SEGMENT_SHARING = "TORCH_CUDA_EXPANDABLE_SEGMENTS_IPC"


class _Gate:
    """Any number of operators may be inside, or one export."""

    def __init__(self) -> None:
        self._door = threading.Lock()  # an export holds it from the start of its wait
        self._left = threading.Condition()
        self._inside: list[int] = []  # threads, once for each operator that they are in

    def __enter__(self) -> None:
        thread = threading.get_ident()
        if thread in self._inside:
            self._inside.append(thread)
            return
        with self._door:
            self._inside.append(thread)

    def __exit__(self, *exception: object) -> None:
        self._inside.remove(threading.get_ident())
        if self._door.locked():
            with self._left:
                self._left.notify()

    def export(self, storage: Any) -> Any:
        with self._door, self._left:
            self._left.wait_for(lambda: not self._inside)
            return torch._C.StorageBase._share_cuda_(storage)


computing = _Gate()


def _share(storage: Any) -> Any:
    try:
        return computing.export(storage)
    except RuntimeError as error:
        if _SEGMENT_SHARING in str(error):  # a queue would only print the exception
            gap("a tensor cannot be sent to another process while `expandable_segments` is on")
        raise


def adapt() -> None:
    # Expandable segments would ask NVML how to share their memory, which holds no tensor's bytes here.
    os.environ[_SEGMENT_SHARING] = "0"
    torch.UntypedStorage._share_cuda_ = _share
