"""Speed: Triton kernels on tensor cores, at test sizes. Usage: triton_kernels.py matmul|attention [--peer]

`--peer` times the same mathematics in float32 with PyTorch's own CPU kernels. `kernel_seconds` is for a second launch,
so it leaves out compiling.
"""

import sys
import time
from collections.abc import Callable

import torch
import triton
import triton.language as tl

Launch = Callable[[], object]
Reference = Callable[[], torch.Tensor]
PEER = "--peer" in sys.argv


@triton.jit  # type: ignore[untyped-decorator]
def matmul_kernel(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    width: tl.constexpr,
    length: tl.constexpr,
    tile: tl.constexpr,
    depth: tl.constexpr,
) -> None:
    rows = tl.program_id(0) * tile + tl.arange(0, tile)
    columns = tl.program_id(1) * tile + tl.arange(0, tile)
    total = tl.zeros((tile, tile), tl.float32)
    for start in range(0, length, depth):
        k = start + tl.arange(0, depth)
        total += tl.dot(tl.load(a + rows[:, None] * length + k), tl.load(b + k[:, None] * width + columns))
    tl.store(c + rows[:, None] * width + columns, total)


@triton.jit  # type: ignore[untyped-decorator]
def attention_kernel(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    out: tl.tensor,
    tokens: tl.constexpr,
    size: tl.constexpr,
    tile: tl.constexpr,
) -> None:
    head, d = tl.program_id(1) * tokens * size, tl.arange(0, size)
    rows = tl.program_id(0) * tile + tl.arange(0, tile)
    query = tl.load(q + head + rows[:, None] * size + d)
    top, mass = tl.full((tile,), -1e30, tl.float32), tl.zeros((tile,), tl.float32)
    total = tl.zeros((tile, size), tl.float32)
    for start in range(0, tokens, tile):
        at = head + (start + tl.arange(0, tile))[:, None] * size + d
        scores = tl.dot(query, tl.trans(tl.load(k + at))) * 0.125
        new_top = tl.maximum(top, tl.max(scores, 1))
        weights, decay = tl.exp(scores - new_top[:, None]), tl.exp(top - new_top)
        total = total * decay[:, None] + tl.dot(weights.to(tl.float16), tl.load(v + at))
        top, mass = new_top, mass * decay + tl.sum(weights, 1)
    tl.store(out + head + rows[:, None] * size + d, total / mass[:, None])


def normal(*shape: int) -> torch.Tensor:
    return torch.randn(*shape) if PEER else torch.randn(*shape).to("cuda", torch.float16)


def matmul() -> tuple[Launch, Reference, torch.Tensor]:
    a, b, c = normal(2048, 1024), normal(1024, 2048), normal(2048, 2048)
    return lambda: matmul_kernel[(16, 16)](a, b, c, 2048, 1024, 128, 64, num_warps=8), lambda: a.float() @ b.float(), c


def attention() -> tuple[Launch, Reference, torch.Tensor]:
    q, k, v, out = (normal(8, 1024, 64) for _ in range(4))

    def reference() -> torch.Tensor:
        return torch.nn.functional.scaled_dot_product_attention(q.float()[None], k.float()[None], v.float()[None])[0]

    return lambda: attention_kernel[(16, 8)](q, k, v, out, 1024, 64, 64), reference, out


def timed(launch: Launch, out: torch.Tensor) -> float:
    started = time.perf_counter()
    launch()
    out.flatten()[0].item()
    return time.perf_counter() - started


if __name__ == "__main__":
    kernel, reference, out = {"matmul": matmul, "attention": attention}[sys.argv[1]]()
    seconds = [timed(reference if PEER else kernel, out) for _ in range(2)]
    print(f"kernel_seconds {seconds[1]:.6f}", file=sys.stderr)
    if not PEER:
        torch.testing.assert_close(out.float(), reference(), rtol=1e-2, atol=1e-2)
    print("ok")
