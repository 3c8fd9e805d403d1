"""Keeps the export of a tensor apart from the operators that other threads are computing.

An export moves the tensor's bytes, so what an operator wrote meanwhile would be lost. A queue of `torch.multiprocessing`
exports on a thread of its own, while the program goes on.
"""

from __future__ import annotations

import threading
from typing import Any

import torch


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


def adapt() -> None:
    torch.UntypedStorage._share_cuda_ = lambda storage: computing.export(storage)
