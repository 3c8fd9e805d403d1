"""What CuPy compiles is cached apart from real runs, has PTX even from nvcc, and has no findings of CuPy's own."""

from __future__ import annotations

import functools
import inspect
import os
from collections.abc import Callable
from types import ModuleType
from typing import Any

from warpgrind._core import on_gpu
from warpgrind.adapters._caches import apart
from warpgrind.adapters._carriers import carrier

# Kernels of CuPy's that work on a GPU, and whose findings no user could act on. Each row has what marks the kernel, a
# piece of it, and an equivalent piece.
_REWRITES = (
    # Only a shuffle lies between the warp's reads and this write.
    (("void cupy_",), "smem[(lane_id + 1) % 32] =", "__syncwarp(); smem[(lane_id + 1) % 32] ="),
    # This swaps the 32 bits round a half, and relies on the pool's padding for the last one of an odd number.
    (
        ("void cupy_scatter_add(", "typedef float16 T;"),
        "atomicAdd(&out0, in1);",
        'asm volatile("red.add.noftz.f16 [%0], %1;" :: "l"(&out0), "h"(*(const unsigned short*)&in1) : "memory");',
    ),
)


def before_import() -> None:
    cache = os.environ.get("CUPY_CACHE_DIR", os.path.expanduser("~/.cupy/kernel_cache"))
    os.environ["CUPY_CACHE_DIR"] = apart(cache)


def _with_ptx(compile_using_nvcc: Callable[..., bytes], remove_rdc: Callable[..., Any]) -> Callable[..., bytes]:
    @functools.wraps(compile_using_nvcc)
    def compiled(*arguments: Any, **keywords: Any) -> bytes:
        call = inspect.signature(compile_using_nvcc).bind(*arguments, **keywords)
        call.apply_defaults()
        given = call.arguments
        result = compile_using_nvcc(**given)
        # On the CPU, nvcc's own ptxas adds the PTX, unless its result goes through an object file.
        if given["code_type"] != "cubin" or not (on_gpu or given["separate_compilation"]):
            return result
        options = (*remove_rdc(given["options"]), "-lineinfo")
        as_ptx = {"options": options, "code_type": "ptx", "separate_compilation": False, "log_stream": None}
        ptx = compile_using_nvcc(**{**given, **as_ptx})
        return carrier(result, ptx, given["filename"].split(".")[0] + ".cu", given["source"])

    return compiled


def _rewriting(compile_module: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(compile_module)
    def compiled(source: str, *rest: Any, **keywords: Any) -> Any:
        for marks, piece, equivalent in _REWRITES:
            if all(mark in source for mark in marks):
                source = source.replace(piece, equivalent)
        return compile_module(source, *rest, **keywords)

    return compiled


def after_import(compiler: ModuleType) -> None:
    vars(compiler)["_compile_module_with_cache"] = _rewriting(compiler._compile_module_with_cache)
    vars(compiler)["compile_using_nvcc"] = _with_ptx(compiler.compile_using_nvcc, compiler._remove_rdc_option)
