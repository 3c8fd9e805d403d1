"""JAX finds the engine's GPU, and compiles for it what has PTX."""

from __future__ import annotations

import ctypes
import functools
import os
from types import ModuleType
from typing import Any

from warpgrind._core import gap, note
from warpgrind.adapters._libraries import FOLDER
from warpgrind.adapters.gpu.jax import allocate_each_array

_FLAGS = (
    # Timing means nothing here.
    "--xla_gpu_autotune_level=0",
    # XLA then writes its own kernels for these, where it would call a closed library or code built for another GPU.
    "--xla_gpu_enable_cub_radix_sort=false",
    "--xla_disable_hlo_passes=topk-specializer,conv-rewriter,cublas-gemm-rewriter",
)


def _set_variables() -> None:
    allocate_each_array()
    os.environ["JAX_SKIP_CUDA_CONSTRAINTS_CHECK"] = "1"
    given = os.environ.get("XLA_FLAGS", "")
    os.environ["XLA_FLAGS"] = " ".join([*(flag for flag in _FLAGS if flag not in given), given]).strip()


def before_import() -> None:
    _set_variables()


def after_import(bridge: ModuleType) -> None:
    bridge.hardware_utils.has_visible_nvidia_gpu = lambda: True
    usual = bridge.backends

    @functools.wraps(usual)
    def backends() -> dict[str, Any]:
        if bridge.backends_are_initialized():
            return dict(usual())
        _set_variables()  # the program may have replaced them since the import
        ctypes.CDLL(str(FOLDER / "nvml/libnvidia-ml.so.1"))
        found = usual()
        if "cuda" in bridge._backend_errors:
            gap(f"JAX could not start its CUDA back end, and runs unchecked: {bridge._backend_errors['cuda']}")
        elif "cuda" not in found:
            note("JAX ran unchecked on its CPU back end; install `jax[cuda13]`, and leave `cuda` in JAX_PLATFORMS")
        return dict(found)

    vars(bridge)["backends"] = backends
