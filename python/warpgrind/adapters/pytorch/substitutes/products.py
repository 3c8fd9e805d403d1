"""Matrix products whose result has another type than their factors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor


def _into(out: Tensor | None, result: Tensor) -> Tensor:
    return result if out is None else out.resize_(result.shape).copy_(result)


def _with_result_type(product: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def compute(out_dtype: torch.dtype, out: Tensor | None = None, **values: Any) -> Tensor:
        factors = [value.float() for value in values.values() if isinstance(value, Tensor)]
        numbers = {key: value for key, value in values.items() if not isinstance(value, Tensor)}
        return _into(out, product(*factors, **numbers).to(out_dtype))

    return compute


def _block_scaled(rows: Tensor, scales: Tensor) -> Tensor:
    """Blackwell's scales: one for each 32 elements of a row, or for each 16 if they are e4m3.

    They lie in tiles of 128 rows by 4 scales, in which rows that are 32 apart are neighbours.
    """
    if rows.dtype == getattr(torch, "float4_e2m1fn_x2", None):
        values = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])
        pairs = rows.view(torch.uint8).long()
        rows = torch.cat([values, -values])[torch.stack([pairs & 15, pairs >> 4], -1).flatten(1)]
    block = 16 if scales.dtype == torch.float8_e4m3fn else 32
    count, length = rows.shape
    tiles = scales.float().reshape(-(-count // 128), -1, 32, 4, 4)
    plain = tiles.permute(0, 3, 2, 1, 4).flatten(3).flatten(0, 2)
    return rows.float() * plain.repeat_interleave(block, 1)[:count, :length]


def _scaled_mm(
    self: Tensor,
    mat2: Tensor,
    scale_a: Tensor,
    scale_b: Tensor,
    bias: Tensor | None = None,
    scale_result: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    use_fast_accum: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    def scaled(matrix: Tensor, scale: Tensor) -> Tensor:
        """A scale covers the whole matrix, a row or column, or a block 128 wide."""
        for axis in range(scale.dim() if scale.numel() > 1 else 0):
            if scale.shape[axis] not in (1, matrix.shape[axis]):
                scale = scale.repeat_interleave(128, axis).narrow(axis, 0, matrix.shape[axis])
        return matrix.float() * scale.float()

    if scale_a.dtype.itemsize == 1:
        result = _block_scaled(self, scale_a) @ _block_scaled(mat2.t(), scale_b).t()
    else:
        result = scaled(self, scale_a) @ scaled(mat2, scale_b)
    if bias is not None:
        result += bias
    dtype = out.dtype if out is not None else out_dtype or self.dtype
    if dtype.itemsize == 1:  # a GPU saturates
        result = (result if scale_result is None else result * scale_result).clamp(
            -torch.finfo(dtype).max, torch.finfo(dtype).max
        )
    return _into(out, result.to(dtype))


SUBSTITUTES: dict[str, Callable[..., Any]] = {
    **{
        f"{product.__name__}.{overload}": _with_result_type(product)
        for product in (torch.mm, torch.bmm, torch.addmm, torch.baddbmm)
        for overload in ("dtype", "dtype_out")
    },
    "_scaled_mm": _scaled_mm,
    "_scaled_mm.out": _scaled_mm,
}
