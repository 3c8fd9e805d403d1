"""Times both passes beside PyTorch's flash and cuDNN back ends, and prints the tables of docs/figures.md.

It needs an H100 or H200, and the installed package. It exits with 1 if a result is wrong or a target is missed.
"""

import functools
import itertools
import statistics
import sys
import time
from collections.abc import Callable

import torch
from tiled_attention import flash_attn_func
from torch.nn.attention import SDPBackend, sdpa_kernel

BATCH, HEADS, TOKENS = 4, 16, 4096
ROUNDS, CALLS = 7, 10
TARGETS = {"Forward": 1.3, "Backward": 1.0}  # times the flash back end
PRODUCTS = {"Forward": 2, "Backward": 5}


def built_in(backend: SDPBackend, *inputs: torch.Tensor, causal: bool) -> torch.Tensor:
    with sdpa_kernel(backend):
        heads_first = (x.transpose(1, 2) for x in inputs)
        return torch.nn.functional.scaled_dot_product_attention(*heads_first, is_causal=causal).transpose(1, 2)


KERNELS: dict[str, Callable[..., torch.Tensor]] = {
    "flash": functools.partial(built_in, SDPBackend.FLASH_ATTENTION),
    "cuDNN": functools.partial(built_in, SDPBackend.CUDNN_ATTENTION),
    "sm90a": functools.partial(flash_attn_func, path="sm90a"),
    "sm90a, deterministic": functools.partial(flash_attn_func, path="sm90a", deterministic=True),
    "sm80": functools.partial(flash_attn_func, path="sm80"),
}


def seconds(call: Callable[[], object]) -> float:
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    time.sleep(0.05)  # these kernels reach the power limit, and one should not inherit another's lowered clock
    call()  # keeps the GPU busy while the timed calls are enqueued
    start.record()
    for _ in range(CALLS):
        call()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / 1000 / CALLS


def measure(head_size: int, causal: bool) -> dict[str, dict[str, float]]:
    """TFLOP/s, by pass and kernel."""
    shape = (BATCH, TOKENS, HEADS, head_size)
    *inputs, d_out = (torch.randn(shape, device="cuda", dtype=torch.bfloat16, requires_grad=True) for _ in range(4))
    calls, expected = {}, None
    for name, attend in KERNELS.items():
        forward = calls["Forward", name] = functools.partial(attend, *inputs, causal=causal)
        out = forward()
        backward = functools.partial(torch.autograd.grad, out, inputs, d_out, retain_graph=True)
        calls["Backward", name] = backward
        results = [x.detach().float() for x in (out, *backward())]
        expected = expected or results
        if not all((a - b).norm() < 0.01 * b.norm() for a, b in zip(results, expected, strict=True)):
            sys.exit(f"{name} disagrees with the flash back end")

    rounds = [{key: seconds(call) for key, call in calls.items()} for _ in range(ROUNDS)]
    tflop = 2 * BATCH * HEADS * TOKENS**2 * head_size / (2 if causal else 1) / 1e12
    return {
        which: {name: products * tflop / statistics.median(r[which, name] for r in rounds) for name in KERNELS}
        for which, products in PRODUCTS.items()
    }


def main() -> int:
    torch.manual_seed(1)
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}\n")
    columns = ["Head size", "Mask", "Pass", *KERNELS, "sm90a over flash", "Over cuDNN"]
    print("|", " | ".join(columns), "|\n" + "|---" * len(columns) + "|")
    missed = False
    for head_size, causal in itertools.product((128, 64), (False, True)):
        for which, rates in measure(head_size, causal).items():
            ratios = [rates["sm90a"] / rates[other] for other in ("flash", "cuDNN")]
            missed |= ratios[0] < TARGETS[which]
            figures = [*(f"{rate:.0f}" for rate in rates.values()), *(f"{ratio:.2f}" for ratio in ratios)]
            print(f"| {head_size} | {'Causal' if causal else 'None'} | {which} |", " | ".join(figures), "|", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
