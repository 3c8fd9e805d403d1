"""A loss scaler lets gradients overflow in order to find its scale, so kernels may do so from `scale` to `update`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

from warpgrind._core import library


def _setting(method: Callable[..., Any], expects_overflow: bool) -> Callable[..., Any]:
    @functools.wraps(method)
    def with_setting(self: Any, *arguments: Any, **keywords: Any) -> Any:
        if self.is_enabled():
            library.warpgrindExpectOverflow(expects_overflow)
        return method(self, *arguments, **keywords)

    return with_setting


def after_import(module: ModuleType) -> None:
    scaler = module.GradScaler
    scaler.scale, scaler.update = _setting(scaler.scale, True), _setting(scaler.update, False)
