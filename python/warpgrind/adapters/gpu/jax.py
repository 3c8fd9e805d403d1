"""JAX. Its `platform` allocator is no use: that maps whole granules, and each of its frees waits for the device."""

import os

from warpgrind._core import gpu_wants_ptx


def allocate_each_array() -> None:
    os.environ["XLA_PYTHON_CLIENT_ALLOCATOR"] = "cuda_async"
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"


def before_import() -> None:
    allocate_each_array()
    flags = os.environ.get("XLA_FLAGS", "")
    if gpu_wants_ptx() and "xla_gpu_enable_command_buffer" not in flags:
        # Launches in a graph have no deep check.
        os.environ["XLA_FLAGS"] = f"{flags} --xla_gpu_enable_command_buffer=".strip()
