"""JAX. Its `platform` allocator is no use: that maps whole granules, and each of its frees waits for the device."""

import os


def allocate_each_array() -> None:
    os.environ["XLA_PYTHON_CLIENT_ALLOCATOR"] = "cuda_async"
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"


def before_import() -> None:
    allocate_each_array()
