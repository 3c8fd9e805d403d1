"""twins.py bugs|fixed. Each function is a bug or its corrected twin. `# ~ KIND ROLE` marks a finding's site."""

import sys

import torch
from extension import ops

torch.set_default_device("cuda")


def overflow_into_next_tensor(bug):
    first, second = torch.zeros(100), torch.zeros(100)  # ~ out-of-bounds allocation
    ops.fill(first, 101 if bug else 100, 1.0)  # ~ out-of-bounds launch
    assert first.sum() == 100 and second.sum() == 0


def pointer_outlives_scope(bug):
    out = torch.zeros(10)
    ops.add_ones(out, not bug)  # ~ use-after-free free
    assert bug or out.sum() == 10


def view_outlives_storage(bug):
    whole = torch.ones(8)  # ~ use-after-free allocation

    class Borrowed:
        __cuda_array_interface__ = whole.__cuda_array_interface__

    borrowed = torch.as_tensor(Borrowed())
    if bug:
        del whole  # ~ use-after-free free
    total = borrowed.sum()  # ~ use-after-free read
    assert bug or total == 8


def empty_output_is_read(bug):
    out = torch.empty(70) if bug else torch.zeros(70)  # ~ uninitialized-read allocation
    ops.accumulate(out, torch.ones(70))  # ~ uninitialized-read launch
    assert (out.tolist() == [1] * 70) != bug


def output_is_partly_written(bug):
    out = torch.empty(70)  # ~ uninitialized-read allocation
    ops.fill(out, 69 if bug else 70, 1.0)
    out.cpu()  # ~ uninitialized-read read


def unwritten_part_is_followed_through_moves(bug):
    cache = torch.empty(4, 6)
    cache[torch.tensor([0, 2])] = 1.0
    cache[1, :3] = 2
    moved = torch.cat([cache.T.contiguous(), torch.ones(1, 4)]).flip(0).half()
    chosen = torch.where(torch.arange(4) % 2 == 0, moved, 0).masked_fill(torch.arange(4) == 3, 5)
    assert chosen.sum() == 14 + 35
    picked = moved.index_select(1, torch.tensor([1]))
    picked[3 if bug else 4 :].sum()  # ~ uninitialized-read read


def padding_is_followed_through_arithmetic(bug):
    padded = torch.empty(8, 4)  # ~ uninitialized-read allocation
    padded[:6] = 1.0
    scaled = padded * 2  # ~ uninitialized-read use
    result = (scaled + torch.ones(4)).relu_().half()
    result[: 7 if bug else 6].sum()  # ~ uninitialized-read read


def padding_is_followed_through_a_graph(bug):
    padded, graph = torch.empty(8), torch.cuda.CUDAGraph()  # ~ uninitialized-read allocation
    padded[:6] = 1.0
    with torch.cuda.graph(graph):
        result = (padded * 2).flip(0).add_(1)  # ~ uninitialized-read use
    graph.replay()
    result[1 if bug else 2 :].sum()  # ~ uninitialized-read read
    padded.fill_(1.0)
    graph.replay()
    assert result.sum() == 24


def default_stream_for_current(bug):
    with torch.cuda.stream(torch.cuda.Stream()):
        source = torch.ones(64) * 3  # ~ stream-race write
        doubled = ops.twice(source, not bug)  # ~ stream-race launch
        torch.cuda.synchronize()
        assert doubled.sum() == 384


def missing_record_stream(bug):
    side = torch.cuda.Stream()
    source = torch.ones(64)
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        total = source.sum()  # ~ stream-race read
    if not bug:
        source.record_stream(side)
    del source  # ~ stream-race free
    side.synchronize()
    assert total == 64


def missing_wait(bug):
    side, done = torch.cuda.Stream(), torch.cuda.Event()
    values = torch.ones(64)
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        values.mul_(2)  # ~ stream-race write
        done.record()
    if not bug:
        done.wait()
    total = values.sum()  # ~ stream-race read
    torch.cuda.synchronize()
    assert total == 128


def pinned_result_is_read_early(bug):
    pinned = torch.zeros(1024, device="cpu").pin_memory()
    pinned.copy_(torch.ones(1024), non_blocking=True)  # ~ stream-race write
    if not bug:
        torch.cuda.current_stream().synchronize()
    total = pinned.sum()  # ~ stream-race read
    assert bug or total == 1024


def graph_replays_an_overflow(bug):
    source, sink = torch.ones(8), torch.zeros(8)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = ops.twice(source + 1).sum()
        ops.accumulate(sink, source[1:] if bug else source)  # ~ out-of-bounds launch
    source.fill_(4)
    graph.replay()
    assert result == 80


CASES = [value for value in globals().values() if getattr(value, "__module__", None) == __name__]
for case in CASES:
    case(sys.argv[1] == "bugs")
    torch.cuda.synchronize()
    print(case.__name__)
