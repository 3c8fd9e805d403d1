"""Runs the operator and prints what came of each case, as JSON: cases.py GROUP...

It needs no warpgrind, so the same cases can be run on a GPU.
"""

import hashlib
import itertools
import json
import sys
from concurrent.futures import ThreadPoolExecutor

import torch
from tiled_attention import flash_attn_func

# batch, queries, keys, heads, key heads, options. Tiles have 64 or 128 rows, and pipelines 2 stages.
SHAPES = {
    "whole tiles": (1, 128, 256, 1, 1, {}),
    "partial tiles": (1, 201, 531, 1, 1, {}),
    "causal": (1, 397, 397, 1, 1, {"causal": True}),
    "causal, fewer queries": (1, 70, 300, 1, 1, {"causal": True}),
    "causal, queries that see nothing": (1, 333, 90, 1, 1, {"causal": True}),
    "window": (1, 450, 450, 1, 1, {"window_size": (70, 33), "deterministic": True}),
    "window, keys that nothing sees": (1, 50, 400, 1, 1, {"window_size": (40, -1), "causal": True}),
    "grouped heads": (2, 130, 140, 6, 3, {"causal": True, "deterministic": True}),
    "one key head": (1, 65, 129, 3, 1, {"softmax_scale": 0.2}),
    "one query": (3, 1, 200, 2, 2, {}),
}
FORMS = list(itertools.product((torch.float16, torch.bfloat16), (64, 128)))
RESULTS = ("out", "dq", "dk", "dv")


def inputs(dtype, size, batch, queries, keys, heads, key_heads):
    """q, k, v and the output's gradient."""
    generator = torch.Generator().manual_seed(1)
    shapes = [(queries, heads), (keys, key_heads), (keys, key_heads), (queries, heads)]
    return [torch.randn(batch, *shape, size, generator=generator).to(dtype).cuda() for shape in shapes]


def plain(q, k, v, softmax_scale=None, causal=False, window_size=(-1, -1), deterministic=False):
    """The textbook formula, in the type of its inputs."""
    k, v = (x.repeat_interleave(q.shape[2] // x.shape[2], dim=2) for x in (k, v))
    queries, keys = q.shape[1], k.shape[1]
    ahead = torch.arange(keys) - torch.arange(queries)[:, None] - (keys - queries)
    left, right = window_size[0], 0 if causal else window_size[1]
    hidden = ((ahead < -left) & (left >= 0) | (ahead > right) & (right >= 0)).to(q.device)
    blind = hidden.all(dim=1, keepdim=True)
    scores = torch.einsum("bqhd,bkhd->bhqk", q, k) * (softmax_scale or q.shape[3] ** -0.5)
    weights = scores.masked_fill(hidden & ~blind, -torch.inf).softmax(dim=3).masked_fill(blind, 0)
    return torch.einsum("bhqk,bkhd->bqhd", weights, v)


def both_passes(attend, q, k, v, d_out, **options):
    q, k, v = (x.detach().requires_grad_() for x in (q, k, v))
    out = attend(q, k, v, **options)
    return [x.detach().cpu() for x in (out, *torch.autograd.grad(out, (q, k, v), d_out))]


def errors(tensors, **options):
    """For each result, our largest error and that of the plain formula."""
    exact = both_passes(plain, *(x.cpu().double() for x in tensors), **options)
    runs = [both_passes(attend, *tensors, **options) for attend in (flash_attn_func, plain)]
    return {name: [(run[i] - exact[i]).abs().max().item() for run in runs] for i, name in enumerate(RESULTS)}


def accuracy():
    found = {
        f"{name}, {dtype}, {size}": errors(inputs(dtype, size, *shape), **options)
        for (name, (*shape, options)), (dtype, size) in itertools.product(SHAPES.items(), FORMS)
    }
    # exp() of these scores overflows float32, and the largest of a row comes in any tile.
    q, *others = inputs(torch.bfloat16, 64, 1, 100, 400, 1, 1)
    found["large scores"] = errors([q * 40, *others])
    # More tiles than an H100 has multiprocessors, so that a block of the sm_90a forward pass takes several.
    found["many tiles"] = errors(inputs(torch.bfloat16, 64, 3, 200, 9, 45, 5), causal=True)
    found["many tiles, no mask"] = errors(inputs(torch.float16, 128, 3, 5, 20, 90, 2))
    return found


def digest(tensors):
    return hashlib.sha256(b"".join(x.contiguous().view(torch.int16).numpy().tobytes() for x in tensors)).hexdigest()


def bits():
    """Digests of the results, with many blocks adding to each row of dQ."""
    cases = {
        "no mask": (inputs(torch.float16, 64, 1, 128, 640, 2, 1), {}),
        "causal": (inputs(torch.bfloat16, 128, 1, 130, 640, 2, 1), {"causal": True}),
        "window": (inputs(torch.float16, 64, 1, 260, 640, 1, 1), {"window_size": (300, 50)}),
    }

    def digests(**more):
        return {
            name: digest(both_passes(flash_attn_func, *x, **options, **more)) for name, (x, options) in cases.items()
        }

    found = {"free": digests(), "deterministic": digests(deterministic=True)}
    torch.use_deterministic_algorithms(True)
    torch.utils.deterministic.fill_uninitialized_memory = False  # which would hide unwritten results
    found["by PyTorch's switch"] = digests()
    torch.use_deterministic_algorithms(False)
    return found


def interface():
    """Each of these must be true."""
    tensors = q, k, v, d_out = inputs(torch.float16, 64, 2, 70, 70, 2, 2)

    def run(*x, attend=flash_attn_func, **options):
        return digest(both_passes(attend, *x, deterministic=True, **options))

    def same_as_contiguous(*x):
        return run(*x) == run(*(view.contiguous() for view in x))

    def zeros_of_the_right_shapes(*shape):
        x = inputs(torch.bfloat16, 128, *shape)
        results = both_passes(flash_attn_func, *x, deterministic=True)
        return [r.shape for r in results] == [x[i].shape for i in (0, 0, 1, 2)] and not any(r.any() for r in results)

    def on_a_side_stream():
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            return run(*(x.clone() for x in tensors))

    def from_a_graph():
        graph, later = torch.cuda.CUDAGraph(), torch.zeros_like(q)
        with torch.cuda.graph(graph):
            out = flash_attn_func(later, k, v)
        later.copy_(q)
        graph.replay()
        return out.cpu()

    def from_a_new_thread():
        flash_attn_func(q, k, v)  # leaves its memory cached, so that the thread's first CUDA call is ours
        with ThreadPoolExecutor() as pool:
            return pool.submit(flash_attn_func, q, k, v).result().cpu()

    def one_key():
        x = inputs(torch.float16, 64, 1, 1, 1, 1, 1)
        out, dq, dk, dv = both_passes(flash_attn_func, *x)
        return out.equal(x[2].cpu()) and dv.equal(x[3].cpu()) and max(dq.abs().max(), dk.abs().max()).item() < 1e-5

    return {
        "packed QKV": same_as_contiguous(*torch.stack([q, k, v], dim=2).unbind(2), d_out),
        "heads before rows": same_as_contiguous(*(x.transpose(1, 2).contiguous().transpose(1, 2) for x in tensors)),
        "broadcast keys": same_as_contiguous(q, k[:1].expand_as(k), v[:, :, :1].expand_as(v), d_out),
        "broadcast gradient": same_as_contiguous(q, k, v, d_out[0, 0, 0, 0].expand_as(q)),
        "misaligned": same_as_contiguous(*(torch.cat([x[..., :1], x], dim=3)[..., 1:] for x in tensors)),
        "a window wider than the sequence": run(*tensors, window_size=(2**40, 2**31 - 1)) == run(*tensors),
        "no queries": zeros_of_the_right_shapes(1, 0, 5, 2, 1),
        "no keys": zeros_of_the_right_shapes(1, 5, 0, 2, 1),
        "no sequences": zeros_of_the_right_shapes(0, 5, 5, 2, 1),
        "one key": one_key(),
        "side stream": on_a_side_stream() == run(*tensors),
        "new thread": from_a_new_thread().equal(flash_attn_func(q, k, v).cpu()),
        "torch.compile": run(*tensors, attend=torch.compile(flash_attn_func, backend="aot_eager", fullgraph=True))
        == run(*tensors),
        "graph": from_a_graph().equal(flash_attn_func(q, k, v).cpu()),
    }


def refusals():
    q, k, v, _ = inputs(torch.float16, 64, 1, 8, 8, 4, 2)

    def second_derivative():
        x = q.clone().requires_grad_()
        [gradient] = torch.autograd.grad(flash_attn_func(x, k, v).sum(), x, create_graph=True)
        gradient.sum().backward()

    calls = {
        "cpu": lambda: flash_attn_func(q.cpu(), k.cpu(), v.cpu()),
        "two devices": lambda: flash_attn_func(q, k.cpu(), v),
        "float32": lambda: flash_attn_func(q.float(), k.float(), v.float()),
        "two types": lambda: flash_attn_func(q, k, v.bfloat16()),
        "rank": lambda: flash_attn_func(q[0], k[0], v[0]),
        "lengths": lambda: flash_attn_func(q, k, v[:, :7]),
        "head size": lambda: flash_attn_func(q[..., :32], k[..., :32], v[..., :32]),
        "heads": lambda: flash_attn_func(q[:, :, :3], k, v),
        "scale": lambda: flash_attn_func(q, k, v, softmax_scale=-1.0),
        "window": lambda: flash_attn_func(q, k, v, window_size=(-2, 0)),
        "dropout": lambda: flash_attn_func(q, k, v, 0.1),
        "softcap": lambda: flash_attn_func(q, k, v, softcap=30.0),
        "alibi": lambda: flash_attn_func(q, k, v, alibi_slopes=torch.ones(4)),
        "probabilities": lambda: flash_attn_func(q, k, v, return_attn_probs=True),
        "path": lambda: flash_attn_func(q, k, v, path="sm70"),
        "second derivative": second_derivative,
        "sm90a": lambda: flash_attn_func(q, k, v, path="sm90a"),
        "valid": lambda: flash_attn_func(q, k, v),
    }

    def outcome(call):
        try:
            call()
        except (ValueError, TypeError, NotImplementedError) as error:
            return f"{type(error).__name__}: {error}"
        return "accepted"

    return {name: outcome(call) for name, call in calls.items()}


def memory():
    """The most bytes that both passes hold beyond their inputs, for a length and for twice that."""

    def peak(length):
        tensors = inputs(torch.float16, 64, 1, length, length, 1, 1)
        torch.cuda.synchronize()
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        both_passes(flash_attn_func, *tensors, causal=True, deterministic=True)
        return torch.cuda.max_memory_allocated() - before

    return [peak(256), peak(512)]


if __name__ == "__main__":
    groups = {group.__name__: group for group in (accuracy, bits, interface, memory, refusals)}
    print(json.dumps({name: groups[name]() for name in sys.argv[1:]}))
