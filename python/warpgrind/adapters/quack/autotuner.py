"""quack's autotuner, which is modelled on Triton's, checks each configuration, and times none."""

import importlib
from types import ModuleType
from typing import Any

from warpgrind.adapters._autotuning import run_each_once, run_once


def after_import(autotuner: ModuleType) -> None:
    tuner = autotuner.Autotuner
    prune, bench = tuner.prune_configs, tuner._bench

    def prune_configs(self: Any, *arguments: Any, **keywords: Any) -> Any:
        self._do_bench = run_once  # with none of its own, it would replay a graph over many copies of the arguments
        return prune(self, *arguments, **keywords)

    def compile_and_bench(self: Any, /, *arguments: Any, **keywords: Any) -> Any:
        # Its pool of compilers would take the configurations out of order.
        with importlib.import_module("quack.cache.async_compile").suppress_pool():
            return bench(self, *arguments, **keywords)

    tuner.prune_configs, tuner._bench = prune_configs, compile_and_bench
    vars(autotuner)["_gpu_warmup"] = lambda *_: None
    run_each_once(tuner, entry="__call__", function="fn", variable="WARPGRIND_QUACK_CONFIGS")
