"""Exact attention for PyTorch, with the interface of FlashAttention's `flash_attn_func`."""

from pathlib import Path
from typing import Any, NoReturn

import torch

__all__ = ["flash_attn_func"]

torch.ops.load_library(Path(__file__).with_name("_operators.so"))


def flash_attn_func(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: tuple[int, int] = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: torch.Tensor | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
    *,
    path: str = "best",
) -> torch.Tensor:
    """softmax(softmax_scale * q k^T) v, with the shape of q.

    q is [batch, queries, heads, head size], and k and v are [batch, keys, key heads, head size]. They are float16 or
    bfloat16, the head size is 64 or 128, and the key heads divide the heads.

    Masks line the last query up with the last key. `window_size` is how many keys a query sees to the left and right
    of its place, or -1 for all. A query that sees no key gets zeros.

    `deterministic`, or `torch.use_deterministic_algorithms`, makes the gradients the same on every run. `path` picks
    the kernels: "best", "sm80" or "sm90a". The other options must keep their defaults.
    """
    for name, is_set in (
        ("dropout_p", dropout_p != 0),
        ("softcap", softcap != 0),
        ("alibi_slopes", alibi_slopes is not None),
        ("return_attn_probs", return_attn_probs),
    ):
        if is_set:
            raise NotImplementedError(f"attention: {name} is not supported")
    if softmax_scale is None:
        softmax_scale = q.shape[-1] ** -0.5 if q.dim() == 4 and q.shape[-1] else 1.0  # the operator refuses the rest
    left, right = window_size
    deterministic = deterministic or torch.are_deterministic_algorithms_enabled()
    return torch.ops.tiled_attention.forward(q, k, v, softmax_scale, causal, left, right, deterministic, path)[0]


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[torch.Tensor, torch.Tensor]) -> None:
    ctx.save_for_backward(*inputs[:3], *output)
    ctx.options = inputs[3:]
    ctx.mark_non_differentiable(output[1])
    ctx.set_materialize_grads(False)  # or autograd would fill a tensor of zeros for lse


def _gradients(ctx: Any, d_out: torch.Tensor | None, _d_lse: None) -> tuple[torch.Tensor | None, ...]:
    if d_out is None:
        return (None,) * (3 + len(ctx.options))
    return *torch.ops.tiled_attention.backward(d_out, *ctx.saved_tensors, *ctx.options), *(None for _ in ctx.options)


def _second_gradients(*_: Any) -> NoReturn:
    raise NotImplementedError("attention: second derivatives are not supported")


def _forward_shapes(q: torch.Tensor, *_: Any) -> tuple[torch.Tensor, torch.Tensor]:
    batch, queries, heads, _head_size = q.shape
    return q.new_empty(q.shape), q.new_empty((batch, heads, queries), dtype=torch.float32)


def _backward_shapes(_d_out: torch.Tensor, *inputs: Any) -> tuple[torch.Tensor, ...]:
    return tuple(tensor.new_empty(tensor.shape) for tensor in inputs[:3])


torch.library.register_autograd("tiled_attention::forward", _gradients, setup_context=_save)
torch.library.register_autograd("tiled_attention::backward", _second_gradients)
# torch.compile traces with these in place of the kernels.
torch.library.register_fake("tiled_attention::forward", _forward_shapes)
torch.library.register_fake("tiled_attention::backward", _backward_shapes)
