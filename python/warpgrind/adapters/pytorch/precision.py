"""Computes in float32 where a GPU does and the CPU would not, or where the CPU has no kernel for a small type."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Collection
from typing import Any

import torch

from warpgrind.adapters.pytorch.aliases import leaves, mapped

Compute = Callable[[dict[str, Any]], Any]

_MISSING = re.compile(r"not (implemented|supported) for '?(Half|BFloat16|ComplexHalf|Float8)|Unsupported dtype")

# The CPU rounds their partial sums, or is very slow.
_ALWAYS = re.compile(
    r"(addb?|badd|b)?mm_?|addmv_?|addr|v?dot|_addmm_activation|_?convolution(_backward)?|_fft_.*|_log_softmax"
    r"|nll_loss(2d)?_forward|embedding_dense_backward"
)

# Their arguments may mix types. Each result has the type of the argument named here; the statistics stay float32.
_NORMS: dict[str, tuple[str | None, ...]] = {
    **dict.fromkeys(("native_layer_norm", "native_batch_norm", "_native_batch_norm_legit"), ("input", None, None)),
    **dict.fromkeys(("native_batch_norm_backward", "batch_norm_backward"), ("input", "weight", "weight")),
    "_batch_norm_with_update": ("input", None, None, None),
    "native_layer_norm_backward": ("input", "weight", "bias"),
}


@functools.cache
def _is_small(dtype: torch.dtype) -> bool:
    return bool(dtype == torch.complex32 or (dtype.is_floating_point and dtype.itemsize < 4))


def _indices(name: str) -> set[torch.dtype]:
    """The types of the operands that only choose elements."""
    return {torch.uint8, torch.int32, torch.int64} if name.startswith(("nll_loss", "embedding")) else set()


def _widen(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.to(torch.complex64 if tensor.is_complex() else torch.float32) if _is_small(tensor.dtype) else tensor


def _narrow(tensor: torch.Tensor, small: torch.dtype) -> torch.Tensor:
    if tensor.dtype == torch.complex64:
        return tensor.to(torch.complex32)
    return tensor.to(torch.float16 if small.is_complex else small) if tensor.dtype == torch.float32 else tensor


def _widened(name: str, compute: Compute, values: dict[str, Any], written: Collection[str], small: torch.dtype) -> Any:
    wide = {key: mapped(value, torch.Tensor, _widen) for key, value in values.items()}
    results = compute(wide)
    for key in written:
        for old, new in zip(leaves(values[key], torch.Tensor), leaves(wide[key], torch.Tensor), strict=True):
            if new is not old:
                (old if old.shape == new.shape else old.resize_(new.shape)).copy_(new)
    if name not in _NORMS:
        return mapped(results, torch.Tensor, lambda result: _narrow(result, small))
    models = [values.get(key) if key else None for key in _NORMS[name]]
    return [
        result if result is None or model is None else result.to(model.dtype)
        for result, model in zip(results, models, strict=True)
    ]


def compute_as_gpu(name: str, compute: Compute, values: dict[str, Any], written: Collection[str]) -> Any:
    types = [tensor.dtype for tensor in leaves(list(values.values()), torch.Tensor)]
    small = next(filter(_is_small, types), None)
    if small is None or "out_dtype" in values or values.get("half_to_float"):
        return compute(values)
    # A product of mixed types is left to fail, as it does on a GPU.
    if name in _NORMS or (_ALWAYS.fullmatch(name) and set(types) - _indices(name) == {small}):
        return _widened(name, compute, values, written, small)
    try:
        return compute(values)
    except RuntimeError as error:
        if not _MISSING.search(str(error)):
            raise
    return _widened(name, compute, values, written, small)
