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


def padding_is_followed_through_a_running_sum(bug):
    padded = torch.empty(8, 4)  # ~ uninitialized-read allocation
    padded[:6] = 1.0
    padded[7] = 1.0
    assert padded.cumsum(1)[7].sum() == 10
    sums = padded.cumsum(0)  # ~ uninitialized-read use
    sums[7 if bug else 5].sum()  # ~ uninitialized-read read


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


def dropped_on_a_visit_to_another_stream(bug):
    side, source = torch.cuda.Stream(), torch.ones(64)
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        total = source.sum()  # ~ stream-race read
        del source  # ~ stream-race free
    if bug:
        torch.zeros(64)
    torch.cuda.current_stream().wait_stream(side)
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


def wild_index_reaches_no_neighbour(bug):
    first, others = torch.zeros(256), [torch.zeros(256) for _ in range(8)]  # ~ out-of-bounds allocation
    storage = torch._C._construct_storage_from_data_pointer(first.data_ptr(), first.device, 1 << 20)
    torch.empty(0).set_(storage, 1024 if bug else 0, (4,)).fill_(1)  # ~ out-of-bounds write
    assert sum(others).sum() == 0


def overflow_in_a_memory_pool(bug):
    pool = torch.cuda.MemPool()
    with torch.cuda.use_mem_pool(pool):
        first, second = torch.zeros(128), torch.zeros(128)  # ~ out-of-bounds allocation
    ops.fill(first, 129 if bug else 128, 1.0)  # ~ out-of-bounds launch
    assert second.sum() == 0
    del first, second


def overflow_of_a_tensor_made_in_a_capture(bug):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        first, second = torch.empty(128), torch.zeros(128)  # ~ out-of-bounds allocation
        ops.fill(first, 129 if bug else 128, 1.0)  # ~ out-of-bounds launch
    graph.replay()
    assert first.sum() == 128 and second.sum() == 0


def replay_with_a_freed_input(bug):
    source, graph = torch.ones(8), torch.cuda.CUDAGraph()  # ~ use-after-free allocation
    with torch.cuda.graph(graph):
        result = source * 2  # ~ use-after-free read
    if bug:
        del source  # ~ use-after-free free
    graph.replay()
    assert bug or result.sum() == 16


def replays_out_of_order(bug):
    source, first, second = torch.ones(2048), torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(first):
        one = ops.twice(source) + 1  # ~ use-after-free write
    with torch.cuda.graph(second, pool=first.pool()):
        other = source * 5  # ~ use-after-free allocation
    for graph in (second, first) if bug else (first, second):
        graph.replay()  # ~ use-after-free launch
    assert one.sum() == 3 * 2048
    assert (other.sum() == 5 * 2048) != bug  # ~ use-after-free read


def later_capture_takes_a_buffer(bug):
    first, second, third, total = *(torch.cuda.CUDAGraph() for _ in range(3)), torch.zeros(8)
    with torch.cuda.graph(first):
        buffer = torch.ones(8)  # ~ use-after-free allocation
    with torch.cuda.graph(second, pool=first.pool()):
        ops.accumulate(total, buffer)  # ~ use-after-free launch
    if bug:
        del buffer
    with torch.cuda.graph(third, pool=first.pool()):
        torch.zeros(8)  # ~ use-after-free write
    for graph in first, third, second:
        graph.replay()
    assert (total.tolist() == [1] * 8) != bug


def graphs_of_one_pool_on_two_streams(bug):
    source, first, second = torch.ones(8), torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(first):
        source * 2
    with torch.cuda.graph(second, pool=first.pool()):
        source * 3
    first.replay()  # ~ stream-race launch
    with torch.cuda.stream(torch.cuda.Stream() if bug else None):
        second.replay()  # ~ stream-race launch
    torch.cuda.synchronize()


def polling_for_one_tensor_orders_no_other(bug):
    side, scratch, counts = torch.cuda.Stream(), torch.zeros(64), torch.zeros(64)
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        counts.fill_(1)  # ~ stream-race write
        scratch.fill_(2)
    scratch.record_stream(side)
    del scratch
    torch.zeros(1), torch.empty(9)
    if not bug:
        torch.cuda.current_stream().wait_stream(side)
    counts.sum()  # ~ stream-race read
    torch.cuda.synchronize()


def index_is_read_whole(bug):
    side, table, index = torch.cuda.Stream(), torch.ones(8), torch.zeros(4, dtype=torch.long)
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        index.fill_(3)  # ~ stream-race write
    if not bug:
        torch.cuda.current_stream().wait_stream(side)
    table.index_select(0, index)  # ~ stream-race read
    torch.cuda.synchronize()


CASES = [value for value in globals().values() if getattr(value, "__module__", None) == __name__]
for case in CASES:
    case(sys.argv[1] == "bugs")
    torch.cuda.synchronize()
    print(case.__name__)
