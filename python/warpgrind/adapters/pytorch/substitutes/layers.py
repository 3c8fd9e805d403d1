"""Dropout, softmax, RMS norm, histograms and the fused cells of recurrent layers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

aten = torch.ops.aten


def _wide(tensor: Tensor) -> Tensor:
    return tensor.float() if tensor.element_size() < 4 else tensor


def _masked_scale(self: Tensor, mask: Tensor, scale: float) -> Tensor:
    return (_wide(self) * mask * scale).to(self.dtype)


def _keep(tensor: Tensor, probability: float, generator: torch.Generator, mask_type: torch.dtype) -> tuple[Tensor, ...]:
    mask = torch.empty_like(tensor, dtype=mask_type).bernoulli_(probability, generator=generator)
    return _masked_scale(tensor, mask, 1 / probability if probability else 0.0), mask


def _native_dropout(input: Tensor, p: float, train: bool | None, generator: torch.Generator) -> tuple[Tensor, ...]:
    return _keep(input, 1.0 if train is False else 1 - p, generator, torch.bool)


def _fused_dropout(self: Tensor, p: float, generator: torch.Generator) -> tuple[Tensor, ...]:
    return _keep(self, p, generator, torch.uint8)


def _softmax(operator: Any) -> Callable[..., Tensor]:
    def compute(self: Tensor, dim: int, half_to_float: bool, **out: Tensor) -> Tensor:
        return operator(self.float() if half_to_float else self, dim, False, **out)

    return compute


def _softmax_backward(operator: Any) -> Callable[..., Tensor]:
    def compute(grad_output: Tensor, output: Tensor, dim: int, input_dtype: torch.dtype, **out: Tensor) -> Tensor:
        result = operator(grad_output, output, dim, output.dtype).to(input_dtype)
        return next((each.resize_(result.shape).copy_(result) for each in out.values()), result)

    return compute


def _rms_norm(input: Tensor, normalized_shape: list[int], weight: Tensor | None, eps: float | None) -> tuple[Any, ...]:
    wide = _wide(input).contiguous()
    mean_square = wide.square().mean(tuple(range(-len(normalized_shape), 0)), keepdim=True)
    factor = (mean_square + (torch.finfo(wide.dtype).eps if eps is None else eps)).rsqrt()
    return (wide * factor if weight is None else wide * factor * weight).to(input.dtype), factor


def _rms_norm_backward(
    grad_out: Tensor,
    input: Tensor,
    normalized_shape: list[int],
    rstd: Tensor,
    weight: Tensor | None,
    output_mask: list[bool],
) -> tuple[Any, ...]:
    normal, incoming = _wide(input) * rstd, _wide(grad_out)
    weighted = incoming if weight is None else incoming * weight
    along = (weighted * normal).mean(tuple(range(-len(normalized_shape), 0)), keepdim=True)
    by_input = ((weighted - normal * along) * rstd).to(input.dtype) if output_mask[0] else None
    if weight is None or not output_mask[1]:
        return by_input, None
    return by_input, (incoming * normal).sum_to_size(weight.shape).to(weight.dtype)


def _biased(gates: Tensor, bias: Tensor | None) -> Tensor:
    return _wide(gates) if bias is None else _wide(gates) + bias


def _lstm_cell(
    input_gates: Tensor,
    hidden_gates: Tensor,
    cx: Tensor,
    input_bias: Tensor | None = None,
    hidden_bias: Tensor | None = None,
) -> list[Tensor]:
    """The workspace holds the four gates."""
    admit, forget, fresh, emit = (_biased(input_gates, input_bias) + _biased(hidden_gates, hidden_bias)).chunk(4, 1)
    gates = admit, forget, fresh, emit = admit.sigmoid(), forget.sigmoid(), fresh.tanh(), emit.sigmoid()
    cell = forget * cx + admit * fresh
    return [each.to(cx.dtype) for each in (emit * cell.tanh(), cell, torch.cat(gates, 1))]


def _lstm_cell_backward(
    grad_hy: Tensor | None, grad_cy: Tensor | None, cx: Tensor, cy: Tensor, workspace: Tensor, has_bias: bool
) -> tuple[Any, ...]:
    admit, forget, fresh, emit = _wide(workspace).chunk(4, 1)
    squashed = _wide(cy).tanh()
    by_hidden = torch.zeros_like(squashed) if grad_hy is None else _wide(grad_hy)
    by_cell = by_hidden * emit * (1 - squashed.square()) + (0 if grad_cy is None else grad_cy)
    parts = (
        aten.sigmoid_backward(by_cell * fresh, admit),
        aten.sigmoid_backward(by_cell * cx, forget),
        aten.tanh_backward(by_cell * admit, fresh),
        aten.sigmoid_backward(by_hidden * squashed, emit),
    )
    by_gates = torch.cat(parts, 1).to(cx.dtype)
    return by_gates, (by_cell * forget).to(cx.dtype), by_gates.sum(0) if has_bias else None


def _gru_cell(
    input_gates: Tensor,
    hidden_gates: Tensor,
    hx: Tensor,
    input_bias: Tensor | None = None,
    hidden_bias: Tensor | None = None,
) -> list[Tensor]:
    """The workspace holds the three gates, the old state, and what the reset gate multiplies."""
    inputs, hidden = _biased(input_gates, input_bias).chunk(3, 1), _biased(hidden_gates, hidden_bias).chunk(3, 1)
    reset, keep = (inputs[0] + hidden[0]).sigmoid(), (inputs[1] + hidden[1]).sigmoid()
    fresh = (inputs[2] + reset * hidden[2]).tanh()
    workspace = torch.cat([reset, keep, fresh, _wide(hx), hidden[2]], 1)
    return [each.to(hx.dtype) for each in (fresh + keep * (hx - fresh), workspace)]


def _gru_cell_backward(grad_hy: Tensor, workspace: Tensor, has_bias: bool) -> list[Tensor | None]:
    reset, keep, fresh, old, gated = _wide(workspace).chunk(5, 1)
    by_fresh = aten.tanh_backward(grad_hy * (1 - keep), fresh)
    shared = aten.sigmoid_backward(by_fresh * gated, reset), aten.sigmoid_backward(grad_hy * (old - fresh), keep)
    by_gates = [torch.cat([*shared, last], 1).to(grad_hy.dtype) for last in (by_fresh, by_fresh * reset)]
    return [*by_gates, (grad_hy * keep).to(grad_hy.dtype), *(each.sum(0) if has_bias else None for each in by_gates)]


def _histogram(self: Tensor, **values: Any) -> Tensor:
    """Only CUDA's takes integers, which is how mixtures of experts count their tokens."""
    return torch.histc(self if self.is_floating_point() else self.double(), **values).to(self.dtype)


SUBSTITUTES: dict[str, Callable[..., Any]] = {
    "histc": _histogram,
    "native_dropout": _native_dropout,
    "_fused_dropout": _fused_dropout,
    "_masked_scale": _masked_scale,
    "_fused_rms_norm": _rms_norm,
    "_fused_rms_norm_backward": _rms_norm_backward,
    "_thnn_fused_lstm_cell": _lstm_cell,
    "_thnn_fused_lstm_cell_backward_impl": _lstm_cell_backward,
    "_thnn_fused_gru_cell": _gru_cell,
    "_thnn_fused_gru_cell_backward": _gru_cell_backward,
    **{
        f"{name}{overload}": wrap(getattr(aten, name))
        for base in ("_softmax", "_log_softmax")
        for name, wrap in ((base, _softmax), (f"{base}_backward_data", _softmax_backward))
        for overload in ("", ".out")
    },
}
