"""A Triton kernel is bounded by the PyTorch tensors that it is given."""

import functools
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any


def after_import(driver: ModuleType) -> None:
    usual = driver.CudaLauncher.__call__

    @functools.cache
    def with_views() -> Callable[..., Any]:
        from warpgrind.adapters.pytorch.views import bounded

        return bounded(usual)

    def launch(*arguments: Any, **keywords: Any) -> Any:
        return (with_views() if "torch" in sys.modules else usual)(*arguments, **keywords)

    driver.CudaLauncher.__call__ = launch
