"""One deterministic step through the PyTorch operator."""

import torch
from tiled_attention import flash_attn_func

torch.manual_seed(1)
q, k, v = (torch.randn(1, 200, 2, 64, device="cuda", dtype=torch.float16, requires_grad=True) for _ in range(3))
flash_attn_func(q, k, v, causal=True, deterministic=True).sum().backward()
print("gradients are finite:", all(x.grad.isfinite().all() for x in (q, k, v)))
