"""numba-cuda allocates each array by itself already. For deep checks, its kernels need their PTX."""

from types import ModuleType

from warpgrind.adapters.numba import keep_ptx


def after_import(cuda: ModuleType) -> None:
    if not cuda.config.ENABLE_CUDASIM:
        keep_ptx(cuda)
