"""A generated kernel is bounded by the tensors that it is given. Inductor may launch it without Triton's help."""

from types import ModuleType


def after_import(heuristics: ModuleType) -> None:
    from warpgrind.adapters.pytorch.views import bounded

    heuristics.CachingAutotuner.run = bounded(heuristics.CachingAutotuner.run)
