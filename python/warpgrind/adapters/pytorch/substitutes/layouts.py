"""Operators whose results have other strides or shapes on a GPU. Code that Inductor generates asserts those."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from warpgrind.adapters.pytorch.aliases import mapped

aten = torch.ops.aten


def _on_meta(tensor: Tensor) -> Tensor:
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")


def _laid_out(operator: Callable[..., Any], /, **values: Any) -> Any:
    """PyTorch's kernels for the device `meta` describe the results that CUDA's give."""
    results = operator(**values)
    models = operator(**{key: mapped(value, Tensor, _on_meta) for key, value in values.items()})

    def like(result: Tensor, model: Tensor) -> Tensor:
        return torch.empty_strided(result.shape, model.stride(), dtype=result.dtype).copy_(result)

    return like(results, models) if isinstance(results, Tensor) else tuple(map(like, results, models))


def _nonzero_static(self: Tensor, **values: Any) -> Tensor:
    return torch.nonzero_static(self, **values).t().contiguous().t()


def _embedding_bag(operator: Callable[..., Any], /, **values: Any) -> tuple[Tensor, ...]:
    """CUDA's always says which bag each index is in, and gives the places of maxima only if it took them."""
    output, _, sizes, maxima = operator(**values)
    indices, offsets = values["indices"], values["offsets"]
    bags = torch.bucketize(torch.arange(len(indices)), offsets.long(), right=True) - 1
    all_sizes = sizes.new_zeros(len(offsets))
    all_sizes[: len(sizes)] = sizes
    takes_maxima = values.get("mode") == 2
    return output, bags.clamp_max(len(output) - 1).to(sizes.dtype), all_sizes, maxima if takes_maxima else maxima[:0]


SUBSTITUTES: dict[str, Callable[..., Any]] = {
    "nonzero_static": _nonzero_static,
    **{
        name: functools.partial(function, getattr(aten, name).default)
        for function, names in (
            (_laid_out, ("_fft_c2r", "_fft_r2c", "_linalg_svd", "linalg_eig")),
            (_embedding_bag, ("_embedding_bag", "_embedding_bag_forward_only")),
        )
        for name in names
    },
}
