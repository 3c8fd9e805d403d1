"""CuPy, whose own pool rounds arrays up to 512 bytes and keeps them side by side."""

from types import ModuleType
from typing import Any


def after_import(cupy: ModuleType) -> None:
    cuda, pool = cupy.cuda, cupy.get_default_memory_pool()

    def allocate(size: int) -> Any:
        stream = cuda.get_current_stream()
        # A graph goes on using the temporaries that were dropped while it was captured, which only the pool allows.
        return pool.malloc(size) if stream.ptr > 1 and stream.is_capturing() else cuda.malloc_async(size)

    cuda.set_allocator(allocate)
