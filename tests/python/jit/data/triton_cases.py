import contextlib

import torch
import triton
import triton.language as tl
from cases import results, twin
from triton.tools.tensor_descriptor import TensorDescriptor


def counting(n):
    return torch.arange(n, dtype=torch.float32, device="cuda")


@triton.jit
def put(pointers, values, mask):
    tl.store(pointers, values, mask=mask)  # ~ out-of-bounds: a tensor of 400 bytes


@triton.jit(do_not_specialize=["n"])
def fill(x, n):
    at = tl.arange(0, 128)
    put(x + at, at, at < n)


@triton.jit
def twice(out, x):
    at = tl.arange(0, 128)
    values = tl.load(x + at)  # ~ uninitialized-read # ~ stream-race
    tl.store(out + at, 2 * values)


@triton.jit
def twice_indirectly(out, table):
    at = tl.arange(0, 128)
    x = tl.load(table).to(tl.pointer_type(tl.float32))
    tl.store(out + at, 2 * tl.load(x + at))  # ~ use-after-free


@triton.jit
def add_up(total, x, ATOMIC: tl.constexpr):
    part = tl.sum(tl.load(x + tl.program_id(0) * 128 + tl.arange(0, 128)))
    if ATOMIC:
        tl.atomic_add(total, part)
    else:
        tl.store(total, tl.load(total) + part)  # ~ data-race: different blocks


@triton.jit(do_not_specialize=["wait"])
def reverse(out, scratch, wait):
    at = tl.arange(0, 128)
    tl.store(scratch + at, at)  # ~ data-race
    if wait:
        tl.debug_barrier()
    tl.store(out + at, tl.load(scratch + 127 - at))  # ~ data-race


@triton.autotune([triton.Config({"BLOCK": 64}), triton.Config({"BLOCK": 256})], key=[])
@triton.jit
def clear(x, BLOCK: tl.constexpr):
    tl.store(x + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), 0)  # ~ out-of-bounds: a tensor of 768 bytes


@triton.jit
def multiply(a, b, c, K):
    product = tl.zeros((64, 64), tl.float32)
    for k in range(0, K, 64):
        product = tl.dot(a.load([0, k]), b.load([k, 0]), product)  # ~ out-of-bounds
    c.store([0, 0], product)


@triton.jit
def increment(x, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    tl.store(x + at, tl.load(x + at) + 1)


@triton.jit(do_not_specialize=["wait"])
def take_ticket(out, counter, wait):
    ticket = tl.load(counter)  # ~ data-race
    if wait:
        tl.debug_barrier()
    tl.store(counter, ticket + 1)
    tl.store(out + tl.arange(0, 128), ticket)


@triton.jit
def count(bins, indices):
    pointers = bins + tl.load(indices + tl.arange(0, 16))
    tl.store(pointers, tl.load(pointers) + 1)  # ~ data-race: tl.debug_barrier()


@triton.jit
def normalise(x, calls):
    tile = x + tl.arange(0, 2)[:, None] * 8 + tl.arange(0, 8)
    values = tl.load(tile)
    tl.store(tile, values / tl.sum(values, 1)[:, None])
    tl.store(calls, tl.load(calls) + 1)


@triton.jit
def count_steps(first, second, third, fourth, count: tl.constexpr):
    block = tl.program_id(0)
    if block < 1:
        count_step(first, block, count)
    elif block < 2:
        count_step(second, block - 1, count)
    elif block < 3:
        count_step(third, block - 2, count)
    elif block < 4:
        count_step(fourth, block - 3, count)


@triton.jit
def count_step(counter, block, count: tl.constexpr):
    at = block * 1024 + tl.arange(0, 1024)
    before = tl.load(counter)  # ~ data-race
    tl.store(counter + at, tl.broadcast_to(before + 1, [1024]), at < count)


@triton.jit
def lean_left(a, b):
    return 0.75 * a + 0.25 * b + 0.25 * (b - a)


@triton.jit
def column_means(out, x):
    columns = tl.arange(0, 64)
    tl.store(out + columns, tl.reduce(tl.load(x + columns[:, None] + 64 * tl.arange(0, 64)), 1, lean_left))


@triton.jit
def log_softmax(x, n, pivot):
    chosen = tl.load(x + pivot)
    total = 0.0
    for start in range(0, n, 8):
        at = start + tl.arange(0, 8)
        total += tl.sum(tl.exp(tl.load(x + at, mask=at < n, other=0.0) - chosen))
    for start in range(0, n, 8):
        at = start + tl.arange(0, 8)
        tl.store(x + at, tl.load(x + at, mask=at < n) - chosen - tl.log(total), mask=at < n)


@triton.jit
def sine(x):
    at = tl.arange(0, 128)
    tl.store(x + at, tl.sin(tl.load(x + at)))


@triton.jit
def copy_by_maps(out, x):
    rows = tl.make_tensor_descriptor(x, [8, 16], [16, 1], [8, 16])
    line = tl.make_tensor_descriptor(out, [128], [1], [128])
    line.store([0], rows.load([0, 0]).reshape(128))


@twin
def a_mask_is_too_wide(buggy):
    x = torch.empty(100, device="cuda")  # ~ out-of-bounds: 400 bytes are allocated here
    fill[(1,)](x, 100 + buggy)  # ~ out-of-bounds
    assert x.tolist() == list(range(100))


@twin
def a_tensor_is_never_written(buggy):
    x = torch.empty(128, device="cuda") if buggy else counting(128)  # ~ uninitialized-read
    out = torch.empty_like(x)
    twice[(1,)](out, x)
    out.cpu()


@twin
def a_pointer_outlives_its_tensor(buggy):
    x, out = counting(128), counting(128)
    table = torch.tensor([x.data_ptr()], device="cuda")
    if buggy:
        del x  # ~ use-after-free: freed here
    twice_indirectly[(1,)](out, table)


@twin
def programs_share_a_sum(buggy):
    total = torch.zeros(1, device="cuda")
    add_up[(2,)](total, counting(256), not buggy)
    assert buggy or total.item() == sum(range(256))


@twin
def a_program_reads_back_what_it_stored(buggy):
    out = counting(128)
    reverse[(1,)](out, counting(128), int(not buggy))
    assert buggy or out.tolist() == list(range(127, -1, -1))


@twin
def a_side_stream_does_not_wait(buggy):
    x, out, side = counting(128), counting(128), torch.cuda.Stream()
    torch.cuda.synchronize()
    x.add_(1)  # ~ stream-race
    if not buggy:
        side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        twice[(1,)](out, x)
    torch.cuda.synchronize()


@twin
def only_one_configuration_overflows(buggy):
    x = counting(192 if buggy else 256)
    clear[lambda meta: (triton.cdiv(len(x), meta["BLOCK"]),)](x)
    assert clear.best_config.kwargs == {"BLOCK": 64} and not x.any()


@twin
def a_tensor_map_claims_too_much(buggy):
    a, b = torch.randint(-3, 4, (64, 256)).half(), torch.randint(-3, 4, (256, 64)).half()
    c = torch.empty(64, 64, device="cuda")
    maps = [TensorDescriptor.from_tensor(x, [64, 64]) for x in (a.cuda(), b[: 192 if buggy else 256].cuda(), c)]
    maps[1].shape = [256, 64]
    ptx = multiply[(1,)](*maps, 256).asm["ptx"]
    assert "wgmma" in ptx and "cp.async.bulk.tensor" in ptx
    assert buggy or torch.equal(c.cpu(), a.float() @ b.float())


@twin
def a_scalar_is_replaced_while_other_threads_need_it(buggy):
    take_ticket[(1,)](counting(128), counting(1), int(not buggy))


@twin
def a_mask_leaves_one_thread_to_replace_a_scalar(buggy):
    counters = [counting(1024) for _ in range(4)]
    count_steps[(4,)](*counters, 1024 if buggy else 1)
    assert buggy or [each[0].item() for each in counters] == [1] * 4


@results
def lanes_far_apart_store_one_reduction():
    x, out = torch.rand(64, 64, device="cuda"), torch.empty(64, device="cuda")
    column_means[(1,)](out, x, num_warps=16)
    torch.testing.assert_close(out, x.mean(0))


@twin
def two_values_of_a_small_block_update_one_element(buggy):
    count[(1,)](counting(16), torch.arange(16, device="cuda") // (1 + buggy))


@twin
def a_grid_is_too_large(buggy):
    with contextlib.suppress(RuntimeError):
        fill[(1, 65536 if buggy else 1)](counting(128), 128)  # ~ api-error: 65535


@results
def a_kernel_writes_a_tensor_that_is_made_during_a_capture():
    x, graph = counting(128), torch.cuda.CUDAGraph()
    twice[(1,)](counting(128), x)
    with torch.cuda.graph(graph):
        twice[(1,)](out := torch.empty_like(x), x)
    graph.replay()
    assert out.tolist() == list(range(0, 256, 2))


@results
def a_kernel_builds_its_own_tensor_maps():
    triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.int8, device="cuda"))
    out = torch.empty(128, device="cuda")
    copy_by_maps[(1,)](out, counting(128))
    assert out.tolist() == list(range(128))


@results
def local_memory_has_short_addresses():
    x = counting(128) * 1e6  # so large that its reduction needs an array
    expected = x.cpu().double().sin().float()
    sine[(1,)](x)
    torch.testing.assert_close(x.cpu(), expected)


@results
def a_block_smaller_than_its_threads_is_updated_in_place():
    x = counting(16)
    increment[(1,)](x, 16)
    assert x.tolist() == list(range(1, 17))
    rows, calls = x.cpu().view(2, 8), counting(1)
    normalise[(1,)](x, calls)
    torch.testing.assert_close(x.cpu().view(2, 8), rows / rows.sum(1, keepdim=True))
    assert calls.item() == 1
    x = counting(16)
    log_softmax[(1,)](x, 16, 7)
    torch.testing.assert_close(x, counting(16).log_softmax(0))


@results
def a_benchmark_runs_once():
    x = counting(128)
    assert triton.testing.do_bench(lambda: increment[(1,)](x, 128)) > 0
    assert x[0].item() == 1


print("done")
