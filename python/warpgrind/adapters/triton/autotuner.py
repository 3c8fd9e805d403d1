"""Triton's autotuner checks each configuration, and times none."""

from types import ModuleType

from warpgrind.adapters._autotuning import run_each_once


def after_import(autotuner: ModuleType) -> None:
    run_each_once(autotuner.Autotuner, entry="run", function="base_fn", variable="WARPGRIND_TRITON_CONFIGS")
