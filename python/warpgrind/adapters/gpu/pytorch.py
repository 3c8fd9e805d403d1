"""PyTorch on a real GPU needs only the allocator that it has on the engine."""

from warpgrind.adapters.pytorch import before_import

__all__ = ["before_import"]
