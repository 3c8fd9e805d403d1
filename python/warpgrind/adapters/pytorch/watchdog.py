"""The two calls by which a program hears from NCCL's watchdog. See src/device/queue/watchdogs.h."""

from __future__ import annotations

from collections.abc import Callable
from types import ModuleType
from typing import Any

from warpgrind._core import library


def _heeding(method: Callable[..., Any]) -> Callable[..., Any]:
    def heed_and_call(*arguments: Any) -> Any:
        library.warpgrindHeedWatchdogs()
        return method(*arguments)

    return heed_and_call


def after_import(c10d: ModuleType) -> None:
    c10d.Work.get_future_result = _heeding(c10d.Work.get_future_result)
    c10d.ProcessGroup._wait_for_pending_works = _heeding(c10d.ProcessGroup._wait_for_pending_works)
