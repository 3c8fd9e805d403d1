"""PyTorch, as the stock CUDA wheel. docs/reference/pytorch.md is the manual.

The wheel has no PTX. So each built-in operator gets a new kernel for CUDA, which runs the CPU's kernel on the same
memory. The user's own kernels need nothing from here: they reach the engine through the CUDA runtime.
"""

from types import ModuleType


def after_import(torch: ModuleType) -> None:
    if torch.version.cuda is None:
        from warpgrind._core import note

        note(f"PyTorch {torch.__version__} was built without CUDA; install its CUDA wheel, which needs no GPU here")
        return
    from warpgrind.adapters.pytorch import allocator, dispatch, saved, settings, views

    allocator.after_import(torch)
    dispatch.replace_kernels()
    settings.adapt()
    saved.watch_custom_functions()
    views.bound_extensions()
