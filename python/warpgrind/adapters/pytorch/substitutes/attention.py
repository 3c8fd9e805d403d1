"""The three fused back ends of `scaled_dot_product_attention`, which PyTorch chooses among as it does on a GPU.

All compute the plain formula in float32, a head at a time. Tensors are (batch, heads, tokens, dimension). The seed
of the dropout travels to the backward pass where the GPU's Philox state would. Each result has the strides that it
has on a GPU, since compiled code counts on those.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor


@dataclass
class _Problem:
    query: Tensor
    key: Tensor
    value: Tensor
    bias: Tensor | None
    dropout: float
    diagonal: int | None  # query i sees keys up to i + diagonal
    scale: float
    seed: int

    def heads(self) -> Iterator[tuple[tuple[int, int], tuple[int, int], Tensor, Tensor, Any]]:
        """The index of a query head and of its key head, the probabilities, their log-sum, and dropout's factors."""
        batch, heads, queries, _ = self.query.shape
        keys = self.key.shape[2]
        generator = torch.Generator().manual_seed(self.seed)
        hidden = None if self.diagonal is None else torch.ones(queries, keys, dtype=torch.bool).triu(self.diagonal + 1)
        for at in itertools.product(range(batch), range(heads)):
            shared = at[0], at[1] // (heads // self.key.shape[1])
            scores = self.query[at].float() @ self.key[shared].float().T * self.scale
            if self.bias is not None:
                scores += self.bias.expand(batch, heads, queries, keys)[at]
            if hidden is not None:
                scores.masked_fill_(hidden, -math.inf)
            total = scores.logsumexp(-1, keepdim=True)
            # A row that sees nothing gives zeros.
            probabilities = (scores - total.masked_fill(total == -math.inf, 0)).exp()
            kept: Tensor | float = 1.0
            if self.dropout > 0:
                draws = torch.rand(scores.shape, generator=generator, dtype=torch.float32)
                kept = (draws >= self.dropout) / (1 - self.dropout) if self.dropout < 1 else 0.0
            yield at, shared, probabilities, total.squeeze(-1), kept

    def forward(self) -> tuple[Tensor, Tensor]:
        batch, heads, queries, _ = self.query.shape
        output = self.query.new_empty(batch, heads, queries, self.value.shape[3])
        totals = torch.empty(batch, heads, queries, dtype=torch.float32)
        for at, shared, probabilities, total, kept in self.heads():
            output[at] = (probabilities * kept) @ self.value[shared].float()
            totals[at] = total
        return output, totals

    def backward(self, grad_output: Tensor, for_bias: bool = False) -> tuple[Tensor | None, ...]:
        inputs = self.query, self.key, self.value
        by_query, by_key, by_value = (torch.zeros_like(each, dtype=torch.float32) for each in inputs)
        by_bias = self.query.new_empty(*self.query.shape[:3], self.key.shape[2]) if for_bias else None
        for at, shared, probabilities, _, kept in self.heads():
            incoming = grad_output[at].float()
            by_value[shared] += (probabilities * kept).T @ incoming
            by_probability = (incoming @ self.value[shared].float().T) * kept
            by_score = probabilities * (by_probability - (by_probability * probabilities).sum(-1, keepdim=True))
            by_query[at] = by_score @ self.key[shared].float() * self.scale
            by_key[shared] += by_score.T @ self.query[at].float() * self.scale
            if by_bias is not None:
                by_bias[at] = by_score
        if by_bias is not None and self.bias is not None:
            by_bias = by_bias.sum_to_size(self.bias.shape)
        return *(grad.to(self.query.dtype) for grad in (by_query, by_key, by_value)), by_bias


def _problem(values: dict[str, Any], seed: int, from_end: bool = False) -> _Problem:
    """With `from_end`, the causal mask lines the last query up with the last key, and not the first with the first."""
    query, key, scale = values["query"], values["key"], values.get("scale")
    diagonal = key.shape[2] - query.shape[2] if from_end else 0
    return _Problem(
        query,
        key,
        values["value"],
        bias=values.get("attn_bias"),
        dropout=values.get("dropout_p", 0.0),
        diagonal=diagonal if values.get("is_causal") else None,
        scale=query.shape[3] ** -0.5 if scale is None else scale,
        seed=seed,
    )


def _forward(values: dict[str, Any], generator: torch.Generator, from_end: bool = False) -> tuple[Tensor, ...]:
    seed = generator.initial_seed()
    return *_problem(values, seed, from_end).forward(), torch.tensor(seed), torch.tensor(0)


def _heads_together(tensor: Tensor) -> Tensor:
    """A token's heads lie together, so that `transpose(1, 2).view(...)` works."""
    return torch.empty_permuted(tensor.shape, (0, 2, 1, 3), dtype=tensor.dtype).copy_(tensor)


def _laid_out_as(query: Tensor, tensor: Tensor) -> Tensor:
    order = sorted(range(4), key=lambda axis: -query.stride(axis))
    return torch.empty_permuted(tensor.shape, order, dtype=tensor.dtype).copy_(tensor)


def _flash(generator: torch.Generator, **values: Any) -> tuple[Any, ...]:
    output, totals, seed, offset = _forward(values, generator, from_end=True)
    output = _laid_out_as(values["query"], output)
    lengths = values["query"].shape[2], values["key"].shape[2]
    return output, totals, None, None, *lengths, torch.stack([seed, offset]), offset, output.new_empty(0)


def _efficient(generator: torch.Generator, **values: Any) -> tuple[Any, ...]:
    output, totals, seed, offset = _forward(values, generator)
    padded = torch.nn.functional.pad(totals, (0, -totals.shape[2] % 32), value=math.inf)
    return _heads_together(output), padded if values["compute_log_sumexp"] else totals[..., :0], seed, offset


def _cudnn(generator: torch.Generator, **values: Any) -> tuple[Any, ...]:
    output, totals, seed, offset = _forward(values, generator)
    lengths = values["query"].shape[2], values["key"].shape[2]
    return _laid_out_as(values["query"], output), totals.unsqueeze(-1), None, None, *lengths, seed, offset, None


def _seed(values: dict[str, Any]) -> int:
    return int(values["philox_seed"].flatten()[0])


def _flash_backward(**values: Any) -> tuple[Any, ...]:
    return _problem(values, _seed(values), from_end=True).backward(values["grad_out"])[:3]


def _efficient_backward(**values: Any) -> tuple[Any, ...]:
    *grads, by_bias = _problem(values, _seed(values)).backward(values["grad_out_"], values["grad_input_mask"][3])
    if by_bias is not None:
        keys = by_bias.shape[-1]
        by_bias = torch.nn.functional.pad(by_bias, (0, -keys % 16))[..., :keys]
    return *(_heads_together(grad) for grad in grads if grad is not None), by_bias


def _cudnn_backward(**values: Any) -> tuple[Any, ...]:
    return _problem(values, _seed(values)).backward(values["grad_out"])[:3]


SUBSTITUTES: dict[str, Callable[..., Any]] = {
    "_scaled_dot_product_flash_attention": _flash,
    "_scaled_dot_product_flash_attention_backward": _flash_backward,
    "_scaled_dot_product_efficient_attention": _efficient,
    "_scaled_dot_product_efficient_attention_backward": _efficient_backward,
    "_scaled_dot_product_cudnn_attention": _cudnn,
    "_scaled_dot_product_cudnn_attention_backward": _cudnn_backward,
}
