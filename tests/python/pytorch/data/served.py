"""PyTorch as it is served: its allocator's features, graphs and the profiler. It passes on a GPU by itself too."""

import contextlib

import pytest
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel


def ones(*shape):
    return torch.ones(shape, device="cuda")


def weak(tensor):
    storage = torch._C._construct_storage_from_data_pointer(tensor.data_ptr(), tensor.device, tensor.nbytes)
    return torch.empty(0, device=tensor.device).set_(storage, 0, tensor.shape)


def test_the_cache_keeps_its_statistics():
    assert torch.cuda.get_allocator_backend() == "native"
    torch.cuda.empty_cache()
    allocated, reserved = torch.cuda.memory_allocated(), torch.cuda.memory_reserved()
    x = ones(10 << 20)
    assert torch.cuda.memory_allocated() - allocated == 40 << 20
    del x
    assert torch.cuda.memory_allocated() == allocated and torch.cuda.memory_reserved() >= reserved + (40 << 20)
    torch.cuda.empty_cache()
    assert torch.cuda.memory_reserved() == reserved


def test_running_out_of_memory_can_be_caught():
    total, allocated = torch.cuda.mem_get_info()[1], torch.cuda.memory_allocated()
    held = []
    with pytest.raises(torch.OutOfMemoryError):
        while True:
            held.append(torch.empty(total * 2 // 9, dtype=torch.uint8, device="cuda"))
    assert 3 <= len(held) <= 4
    held.clear()
    torch.cuda.empty_cache()
    assert torch.cuda.memory_allocated() == allocated and ones(3).sum() == 3


def test_a_snapshot_shows_each_tensor():
    torch.cuda.memory._record_memory_history(stacks="python")
    x = ones(777)
    snapshot = torch.cuda.memory._snapshot()
    torch.cuda.memory._record_memory_history(None)
    blocks = {block["address"]: block for segment in snapshot["segments"] for block in segment["blocks"]}
    assert blocks[x.data_ptr()]["requested_size"] == x.nbytes
    assert "ones" in [frame["name"] for frame in blocks[x.data_ptr()]["frames"]]


def test_a_memory_pool():
    pool = torch.cuda.MemPool()
    with torch.cuda.use_mem_pool(pool):
        x = ones(100)
        for _ in range(10):
            x = x + 1
    assert x.sum() == 1100 and len(pool.snapshot()) == 1
    del x


def test_raw_memory_and_lazy_clones():
    torch.cuda.caching_allocator_delete(torch.cuda.caching_allocator_alloc(100))
    x = ones(5)
    y = torch._lazy_clone(x)
    y += 1
    x.untyped_storage().resize_(400)
    assert (x.sum(), y.sum()) == (5, 10)


def test_graphs_share_a_pool_through_weak_references():
    pool, graphs, x = torch.cuda.graph_pool_handle(), {}, ones(64)
    for size in 64, 32, 8:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool=pool):
            graphs[size] = graph, weak((x[:size] * 2 + 1).sqrt())
    for step, size in enumerate([8, 64, 32, 32, 64, 8]):
        x.fill_((step + 1) * step * 2)
        graph, result = graphs[size]
        graph.replay()
        assert result.tolist() == [2 * step + 1] * size


def test_a_capture_forks_and_joins():
    x, side, graph = ones(64), torch.cuda.Stream(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        shared = x + 1
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            left = shared * 2
        shared.record_stream(side)
        del shared
        right = x * 7
        torch.cuda.current_stream().wait_stream(side)
        total = left + right
    for _ in range(3):
        graph.replay()
        assert total.tolist() == [11] * 64


def test_a_whole_training_step_in_a_graph():
    def train(device, graphed):
        torch.manual_seed(0)
        model = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.GELU(), torch.nn.Linear(16, 1)).to(device)
        optimizer, x = torch.optim.SGD(model.parameters(), 0.1), torch.randn(4, 8).to(device)

        def step():
            optimizer.zero_grad()
            model(x).square().mean().backward()
            optimizer.step()

        with torch.cuda.stream(torch.cuda.Stream()) if graphed else contextlib.nullcontext():
            torch.cuda.synchronize()
            step()
            torch.cuda.synchronize()
        if graphed:
            graph = torch.cuda.CUDAGraph()
            optimizer.zero_grad()
            with torch.cuda.graph(graph):
                step()
        for _ in range(3):
            graph.replay() if graphed else step()
        return model(x).detach().cpu()

    torch.testing.assert_close(train("cuda", True), train("cpu", False))


def test_graphed_callables():
    layer, x = torch.nn.Linear(8, 8).cuda(), ones(2, 8).requires_grad_()
    expected = layer.weight.detach().sum(0).expand(2, 8)
    graphed = torch.cuda.make_graphed_callables(layer, (ones(2, 8).requires_grad_(),))
    for _ in range(2):
        torch.testing.assert_close(torch.autograd.grad(graphed(x).sum(), x)[0], expected)


@pytest.mark.parametrize("heads_together", [False, True])
@pytest.mark.parametrize("backend", ["FLASH_ATTENTION", "EFFICIENT_ATTENTION"])
def test_attention_has_the_strides_that_compiled_code_expects(backend, heads_together):
    def strides():
        shape, order = (2, 4, 7, 16), (0, 2, 1, 3) if heads_together else (0, 1, 2, 3)
        inputs = [torch.empty_permuted(shape, order, device="cuda", dtype=torch.half).fill_(1) for _ in range(3)]
        with sdpa_kernel(getattr(SDPBackend, backend)):
            output = torch.nn.functional.scaled_dot_product_attention(*(each.requires_grad_() for each in inputs))
        return [each.stride() for each in (output, *torch.autograd.grad(output, inputs, torch.ones_like(output)))]

    with torch._subclasses.FakeTensorMode():
        expected = strides()
    assert strides() == expected


def test_a_convolution_has_the_strides_that_compiled_code_expects():
    def strides():
        return torch.conv2d(ones(2, 8, 5, 5).to(memory_format=torch.channels_last), ones(4, 8, 3, 3)).stride()

    with torch._subclasses.FakeTensorMode():
        expected = strides()
    assert strides() == expected == (36, 1, 12, 4)


def test_the_profiler():
    with torch.profiler.profile() as profile:
        assert ones(8).sum() == 8
    assert "aten::sum" in profile.key_averages().table()


def test_graph_trees_branch():
    @torch.compile(mode="reduce-overhead")
    def step(x, again):
        y = x * 2 + 1
        torch._dynamo.graph_break()
        return (y + 1, y) if again else (y * 3, y)

    for turn, again in enumerate([True, True, True, False, False, False, True, False]):
        torch.compiler.cudagraph_mark_step_begin()
        y = 2 * turn + 1
        assert [each[0].item() for each in step(ones(64) * turn, again)] == [y + 1 if again else y * 3, y]
