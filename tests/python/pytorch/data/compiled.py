"""compiled.py modes | tuning | fallbacks"""

import sys

import torch
import triton
import triton.language as tl


def modes():
    def step(x, w):
        return (x @ w).relu().softmax(1)

    x, w = torch.randn(16, 32), torch.randn(32, 16)
    for mode in "default", "reduce-overhead", "max-autotune":
        torch.compiler.reset()
        compiled = torch.compile(step, mode=mode)
        for _ in range(3):
            torch.testing.assert_close(compiled(x.cuda(), w.cuda()).cpu(), step(x, w), atol=1e-4, rtol=1e-4)
        print(mode)


@triton.autotune([triton.Config({"WAITS": waits}) for waits in (True, False)], key=[])
@triton.jit
def reverse(out, scratch, WAITS: tl.constexpr):
    at = tl.arange(0, 128)
    tl.store(scratch + at, at)
    if WAITS:
        tl.debug_barrier()
    tl.store(out + at, tl.load(scratch + 127 - at))


def tuning():
    @torch.compile(fullgraph=True)
    def reversed_count(out):
        reverse[(1,)](out, torch.empty_like(out))

    reversed_count(out := torch.zeros(128, device="cuda"))
    print(out[0].item())


def fallbacks():
    """`ctc_loss` breaks the graph and copies its lengths. Inductor checks the layouts of the other results."""
    layers = torch.nn.functional

    def step(scores, targets, lengths):
        loss = layers.ctc_loss(scores.log_softmax(2), targets, lengths * 3, lengths)
        bags = [layers.embedding_bag(targets, scores[:, 0], mode=mode).sum() for mode in ("sum", "mean", "max")]
        total = loss + sum(bags) + torch.linalg.matrix_norm(scores[:, 1], "nuc")
        return total, torch.nonzero_static(targets > 1, size=5) + 1, torch.view_as_real(torch.fft.rfftn(scores)) + 1

    results = []
    for device, function in ("cuda", torch.compile(step)), ("cpu", step):
        scores = torch.randn(6, 2, 5, generator=torch.Generator().manual_seed(0)).to(device).requires_grad_()
        outputs = function(scores, torch.tensor([[1, 2], [3, 4]], device=device), torch.tensor([2, 2], device=device))
        results.append([*outputs, *torch.autograd.grad(outputs[0], scores)])
    torch.testing.assert_close(*results, check_device=False, atol=1e-4, rtol=1e-4)
    print("ok")


globals()[sys.argv[1]]()
