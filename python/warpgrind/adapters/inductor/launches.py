"""The launches of generated kernels, which Inductor may make without Triton's help."""

from types import ModuleType


def after_import(heuristics: ModuleType) -> None:
    from warpgrind.adapters.pytorch.views import bounded

    tuner = heuristics.CachingAutotuner
    tuner.run = bounded(tuner.run)
    # Tuning saves each buffer that the kernel changes, written or not. A clone on the device keeps which it is.
    tuner.copy_args_to_cpu_if_needed = lambda *_, **__: {}
