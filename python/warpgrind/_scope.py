"""A test runner's share of a run's findings. src/report/scope.h has the model."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from warpgrind._core import on_gpu

_DESTINATION = "WARPGRIND_GPU_REPORT" if on_gpu else "WARPGRIND_REPORT"
_TAKE = ctypes.CFUNCTYPE(None, ctypes.c_uint64, ctypes.c_char_p, ctypes.c_char_p, ctypes.c_bool)

_process = ctypes.CDLL(None)


@dataclass(frozen=True)
class Remark:
    """A finding, or with the kind "incomplete" something that warpgrind could not do."""

    id: int
    kind: str
    text: str
    fails: bool


def launches_so_far() -> int:
    _process.warpgrindLaunchesSoFar.restype = ctypes.c_uint64
    return int(_process.warpgrindLaunchesSoFar())


@contextmanager
def phase_of(test: str) -> Iterator[None]:
    """Gives the setup, the body or the teardown of a test its budget, and names the test in the lines of progress."""
    _process.warpgrindBeginPhase(test.encode(errors="replace"))
    try:
        yield
    finally:
        _process.warpgrindEndPhase()


def finish_work(last: bool) -> None:
    """Waits for pending work, without ordering the host after it, and lifts sticky errors."""
    _process.warpgrindFinishWork(ctypes.c_bool(last))


class Scope:
    """Until it is closed, what this process and its new children report waits for `take`."""

    def __init__(self) -> None:
        _process.warpgrindOpenScope.restype = _process.warpgrindCloseScope.restype = ctypes.c_char_p
        _process.warpgrindTakeRemarks.restype = ctypes.c_bool
        self._taken: list[Remark] = []
        self._callback = _TAKE(self._add)
        if destination := _process.warpgrindOpenScope():
            os.environ[_DESTINATION] = os.fsdecode(destination)

    def take(self, test: str) -> list[Remark]:
        """What has been reported since the last call. The run's report names `test` with it."""
        self._taken = []
        if _process.warpgrindTakeRemarks(test.encode(errors="replace"), self._callback):
            return self._taken
        return [Remark(0, "incomplete", "incomplete: this process cannot reach warpgrind for its findings\n", True)]

    def excuse(self, remark: Remark) -> None:
        """Keeps a finding of the last `take` out of the run's report."""
        _process.warpgrindExcuse(ctypes.c_uint64(remark.id))

    def close(self) -> None:
        os.environ[_DESTINATION] = os.fsdecode(_process.warpgrindCloseScope())

    def _add(self, id: int, kind: bytes, text: bytes, fails: bool) -> None:
        self._taken.append(Remark(id, kind.decode(), text.decode(errors="replace"), fails))
