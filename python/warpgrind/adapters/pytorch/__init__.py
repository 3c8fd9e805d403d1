"""PyTorch, as the stock CUDA wheel. docs/reference/pytorch.md is the manual.

The wheel has no PTX. So each built-in operator gets a new kernel for CUDA, which runs the CPU's kernel on the same
memory. The user's own kernels need nothing from here: they reach the engine through the CUDA runtime.
"""

import os
from types import ModuleType


def before_import() -> None:
    # With this back end each tensor is an allocation of its own, and its free is ordered in a stream. The caching
    # allocator hides bounds and lifetimes; with no cache at all each free synchronises, which hides stream races.
    names = [name for name in ("PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF") if name in os.environ]
    for name in {"PYTORCH_CUDA_ALLOC_CONF", *names}:
        os.environ[name] = "backend:cudaMallocAsync"
    os.environ.pop("PYTORCH_NO_CUDA_MEMORY_CACHING", None)


def after_import(torch: ModuleType) -> None:
    if torch.version.cuda is None:
        from warpgrind._core import note

        note(f"PyTorch {torch.__version__} was built without CUDA; install its CUDA wheel, which needs no GPU here")
        return
    from warpgrind.adapters.pytorch import dispatch, settings

    dispatch.replace_kernels()
    settings.adapt()
