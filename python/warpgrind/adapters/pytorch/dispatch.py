"""Puts our kernels in place of the built-in operators' CUDA kernels.

They go into the dispatcher itself, and not into a mode, so they also serve calls from C++ extensions, from autograd's
threads and from inside the program's own modes.
"""

from __future__ import annotations

import functools
import warnings
from typing import Any

import torch

from warpgrind._core import library
from warpgrind.adapters.pytorch import copies, effects, hosted
from warpgrind.adapters.pytorch.operator import Operator

# These have one kernel for all devices, which reaches CUDA code without going through the dispatcher again.
_SHARED_KERNELS = ("copy_", "convolution", "_convolution", "ldexp.Tensor", "ldexp.out", "ldexp_")
# Their CUDA kernels only fuse calls of other operators, which their general kernels make one by one.
_FUSED = ("_foreach_", "_chunk_cat", "split_with_sizes_copy", "_grouped_mm")

_operator = functools.cache(Operator)
_registrations: list[Any] = []  # they end with their library object


def kernel(qualified: str, /, *arguments: Any, **keywords: Any) -> Any:
    with torch._C.DisableTorchFunction(), hosted.plain_dispatch():
        operator = _operator(qualified)
        if operator.name == "copy_":
            return copies.copy(operator, *arguments, **keywords)
        if operator.name.startswith(_FUSED):
            return operator.overload.redispatch(copies.NATIVE_KEYS, *arguments, **keywords)
        return hosted.run(operator, operator.bind(arguments, keywords))


def _launches(qualified: str) -> bool:
    name, _, overload = qualified.partition(".")
    results = torch._C._get_schema(name, overload).returns
    is_view = any(result.alias_info and not result.alias_info.is_write for result in results)
    return not is_view and name.removeprefix("aten::") not in effects.NATIVE


def replace_kernels() -> None:
    # In older releases some are made of other operators, and their gradients depend on that.
    has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
    names = {
        f"aten::{name}" for name in _SHARED_KERNELS if not has_kernel(f"aten::{name}", "CompositeImplicitAutograd")
    }
    names.update(name for name in torch._C._dispatch_get_registrations_for_dispatch_key("CUDA") if name[:6] == "aten::")
    # After a break in its graph, torch.compile would take our kernels for more of the user's code.
    frames = torch._C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(kernel.__code__, frames._FrameExecStrategy(skip, skip))
    registrations = torch._C._dispatch_library("IMPL", "aten", "CUDA", __file__, 0)
    _registrations.append(registrations)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that a kernel is overridden
        for name in filter(_launches, sorted(names)):
            registrations.impl(name, "CUDA", functools.partial(kernel, name))
    library.warpgrindJudgeCopiesInAdapter()
