"""illegal.py prints which calls fail during a capture."""

import torch

x, pageable, pinned = torch.ones(4, device="cuda"), torch.ones(4), torch.ones(4).pin_memory()
CALLS = {
    "item": lambda: x.sum().item(),
    "to_host": x.cpu,
    "from_pageable": lambda: x.copy_(pageable),
    "nonzero": x.nonzero,
    "mask": lambda: x[x > 0],
    "synchronize": torch.cuda.synchronize,
    "query": lambda: torch.cuda.current_stream().query(),
    "new_tensor": lambda: torch.tensor([1, 2], device="cuda"),
    "from_pinned": lambda: x.copy_(pinned, non_blocking=True),
    "to_pinned": lambda: pinned.copy_(x, non_blocking=True),
    "allocate": lambda: torch.zeros(30 << 20, device="cuda"),
}
for name, call in CALLS.items():
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.stream(torch.cuda.Stream()):
        graph.capture_begin()
        try:
            try:
                x.add_(1)
                call()
            finally:
                graph.capture_end()
        except RuntimeError:
            print(name)
