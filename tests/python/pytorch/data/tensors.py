"""Views, pools, saved tensors and numbers. Each function is run as a bug, or as its corrected twin.

A bug gives one finding, with the severity and kind of its marks, and a site on each marked line of its function.
"""

import os
import sys

import torch
import triton
import triton.language as tl
from extension import ops

from warpgrind import pools

CASES = []


def case(function):
    CASES.append(function)
    return function


def ramp(*shape, **options):
    return torch.arange(torch.Size(shape).numel(), device="cuda", **{"dtype": torch.float32} | options).view(shape)


@triton.jit
def scale(source, target, count, factor, divisor):
    at = tl.arange(0, 128)
    tl.store(target + at, tl.load(source + at, at < count) * factor / divisor, at < count)


def quotient(x, factor=1.0, divisor=1.0, out=None, count=None):
    out = torch.empty_like(x) if out is None else out
    scale[(1,)](x, out, count or x.numel(), factor, divisor)
    return out


@case
def triton_ignores_a_stride(bug):
    x = ramp(4, 10)[:, :8]
    quotient(x if bug else x.contiguous())  # ~ warning out-of-bounds


@case
def triton_runs_into_the_next_chunk(bug):
    first, second = torch.ones(64, device="cuda").chunk(2)
    scale[(1,)](second[:16], first, 16, 1.0, 1.0)
    scale[(1,)](first[:8], second, 9 if bug else 8, 1.0, 1.0)  # ~ warning out-of-bounds


@case
def operator_ignores_a_stride(bug):
    x = ramp(8, 4)
    ops.fill(x[:, 0] if bug else x[0], 4, 1.0)  # ~ warning out-of-bounds


@case
def bound_function_ignores_a_stride(bug):
    from torch.utils.cpp_extension import load

    here = os.path.dirname(__file__)
    module = load("bound", [f"{here}/bound.cpp", f"{here}/kernels.cu"])
    module.fill(torch.ones(16, device="cuda")[:: 2 if bug else 1], 4)  # ~ warning out-of-bounds


@case
def compiled_code_keeps_to_its_views(bug):
    x = ramp(6, 40)[1:, 3:20:2]
    assert torch.equal(torch.compile(lambda y: y.sum(1) + y[:, 0])(x), x.sum(1) + x[:, 0])


@case
def region_of_a_pool_is_too_small(bug):
    arena = torch.zeros(256, device="cuda")
    pools.pool(arena, name="arena")
    pools.allocated(arena[: 15 if bug else 16], name="keys")  # ~ error out-of-bounds
    ops.fill(arena, 16, 1.0)  # ~ error out-of-bounds


@case
def kernel_overwrites_an_operators_result(bug):
    y = ramp(8).requires_grad_().sigmoid()  # ~ error overwritten-tensor
    quotient(y, 2.0, out=y if bug else None)  # ~ error overwritten-tensor
    y.sum().backward()


class Double(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        out = torch.empty_like(x)
        ctx.save_for_backward(x, out)
        return quotient(x, 2.0, out=out)

    @staticmethod
    def backward(ctx, gradient):
        _, out = ctx.saved_tensors
        quotient(gradient.contiguous(), 2.0, out=out)
        return ctx.saved_tensors[1].clone()


@case
def kernel_overwrites_what_a_function_saved(bug):
    x = ramp(16).requires_grad_()
    halves = (x + 1).chunk(2)
    y = Double.apply(halves[0])  # ~ error overwritten-tensor
    quotient(y, out=halves[0 if bug else 1])  # ~ error overwritten-tensor
    y.sum().backward()


@case
def unsaved_tensors_may_change(bug):
    y = ramp(8).requires_grad_() + 1
    gradient = torch.zeros_like(y)
    quotient(y, out=gradient), quotient(y, out=y)
    y.backward(gradient)


@case
def nan_goes_through_operators(bug):
    x = quotient(ramp(8), divisor=0.0)[:4]  # ~ warning non-finite
    y = torch.cat([x, x]).double().mul_(2)
    (y if bug else torch.where(y.isfinite(), y, 0)).sum().item()  # ~ warning non-finite


@case
def a_test_for_nans_shows_their_origin(bug):
    x = quotient(ramp(8), divisor=0.0 if bug else 1.0)  # ~ warning non-finite
    x.isnan().any().item()  # ~ warning non-finite


@case
def overflow_is_dropped(bug):
    x = quotient(ramp(8, dtype=torch.float16), -2e4)
    assert x.softmax(0)[0].item() == 1 and x[:3].sum().item() < 0 and x.nan_to_num().isfinite().all().item()


class Amplify(torch.autograd.Function):
    forward = staticmethod(lambda ctx, x: x.clone())
    backward = staticmethod(lambda ctx, gradient: quotient(gradient.contiguous(), 1e5))


@case
def loss_scaler_probes_for_overflow(bug):
    weight = ramp(4, 4).requires_grad_()
    optimizer, scaler = torch.optim.SGD([weight], 0.1), torch.amp.GradScaler(init_scale=1024.0, enabled=not bug)
    loss = Amplify.apply(weight.half() @ ramp(4, 4).half()).float().sum()
    scaler.scale(loss).backward()
    scaler.step(optimizer), scaler.update()
    assert bug or scaler.get_scale() == 512


@triton.jit
def square(x):
    at = x + tl.arange(0, 8)
    tl.store(at, tl.load(at) * tl.load(at))


@case
def product_wraps_in_a_tensor(bug):
    x = ramp(8, dtype=torch.int32 if bug else torch.int64) * 10_000
    square[(1,)](x)  # ~ warning integer-overflow
    x.max().item()


@triton.autotune([triton.Config({"WIDTH": width}) for width in (8, 16)], key=["bug"])
@triton.jit
def number_rows(out, bug, WIDTH: tl.constexpr):
    at = tl.arange(0, WIDTH)
    tl.store(out + tl.program_id(0) * 8 + at, tl.program_id(0), (at < 8) | (bug != 0))


@case
def a_configuration_that_is_not_chosen_races(bug):
    out = torch.zeros(24, dtype=torch.int32, device="cuda")
    number_rows[(2,)](out, int(bug) * 2)
    out.sum().item()  # ~ error data-race


if __name__ == "__main__":
    for each in CASES:
        each(sys.argv[1] == "bugs")
        print(each.__name__)
