"""Ordinary tests of CUDA tensors, which `warpgrind pytest` must pass with no finding."""

import copy
import io

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

TOLERANCE = {torch.float32: 2e-4, torch.float16: 1e-2, torch.bfloat16: 6e-2}
TYPES = pytest.mark.parametrize("dtype", TOLERANCE, ids=str)


def assert_like_float64(function, inputs, dtype, reference=None):
    """Values and gradients, against the same on the CPU."""
    results = []
    for device, kind, compute in (("cuda", dtype, function), ("cpu", torch.float64, reference or function)):
        leaves = [each.to(dtype).to(device, kind).requires_grad_() for each in inputs]
        output = compute(*leaves)
        weights = torch.linspace(-1, 1, output.numel()).view(output.shape).to(output)
        results.append([output, *torch.autograd.grad((output * weights).sum(), leaves)])
    for got, expected in zip(*results, strict=True):
        assert (got.device.type, got.dtype) == ("cuda", dtype)
        assert_close(got.cpu().double(), expected, atol=TOLERANCE[dtype], rtol=TOLERANCE[dtype])


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


LAYERS = {
    "convolution": lambda: nn.Sequential(nn.Conv1d(4, 8, 3, groups=2), nn.BatchNorm1d(8), nn.Tanh(), nn.AvgPool1d(2)),
    "norms": lambda: nn.Sequential(nn.LayerNorm(16), nn.GroupNorm(2, 4), nn.RMSNorm(16), nn.LogSoftmax(-1)),
    "transformer": lambda: nn.TransformerEncoderLayer(16, 2, 32, dropout=0, activation="gelu", batch_first=True),
    "lstm": lambda: nn.LSTM(16, 8, 2),
    "gru": lambda: nn.GRU(16, 8, bidirectional=True),
}


@TYPES
@pytest.mark.parametrize("name", LAYERS)
def test_layers_with_autograd(name, dtype):
    layer = LAYERS[name]().to(dtype)

    def apply(x):
        output = copy.deepcopy(layer).to(x)(x)
        return output[0] if isinstance(output, tuple) else output

    assert_like_float64(apply, [torch.randn(3, 4, 16)], dtype)


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("backend", ["FLASH", "EFFICIENT", "CUDNN", "MATH"])
def test_attention(backend, causal):
    def attend(*inputs):
        return functional.scaled_dot_product_attention(*inputs, is_causal=causal, enable_gqa=backend == "FLASH")

    def with_backend(*inputs):
        with sdpa_kernel(getattr(SDPBackend, backend if backend == "MATH" else f"{backend}_ATTENTION")):
            return attend(*inputs)

    heads = 2 if backend == "FLASH" else 4
    inputs = [torch.randn(2, count, 19, 64) for count in (4, heads, heads)]
    assert_like_float64(with_backend, inputs, torch.float16, attend)


def test_attention_with_a_learnt_mask():
    inputs = [torch.randn(2, 2, tokens, 16) for tokens in (5, 9, 9)] + [torch.randn(1, 2, 5, 9)]
    assert_like_float64(functional.scaled_dot_product_attention, inputs, torch.float32)


def test_attention_drops_the_same_elements_in_both_passes():
    query = torch.zeros(1, 1, 16, 16, device="cuda", dtype=torch.half)
    value = torch.eye(16).to(query).expand_as(query).requires_grad_()
    kept = functional.scaled_dot_product_attention(query, query, value, dropout_p=0.5)
    assert set(kept.unique().tolist()) == {0, 1 / 8}
    assert_close(torch.autograd.grad(kept, value, value.detach())[0], kept.mT)


@pytest.mark.parametrize("options", [{}, {"fused": True}], ids=["foreach", "fused"])
def test_training_with_autocast(options):
    model = nn.Sequential(nn.Embedding(10, 16), nn.Dropout(0.1), nn.Linear(16, 10)).cuda()
    optimizer, scaler = torch.optim.AdamW(model.parameters(), 0.1, **options), torch.amp.GradScaler(init_scale=8)
    tokens = torch.arange(10, device="cuda")
    for _ in range(15):
        with torch.autocast("cuda"):
            loss = functional.cross_entropy(model(tokens), tokens.roll(1))
        optimizer.zero_grad()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
    assert loss < 0.1


def test_generators():
    first, state, second = torch.randn(9, device="cuda"), torch.cuda.get_rng_state(), torch.randn(9, device="cuda")
    assert not first.equal(second)
    torch.rand(3)  # the CPU's generator is another
    torch.cuda.set_rng_state(state)
    assert torch.randn(9, device="cuda").equal(second)
    assert torch.randn(9, device="cuda", generator=torch.Generator("cuda").manual_seed(0)).equal(first)
    with pytest.raises(RuntimeError, match="'cuda' device type for generator"):
        first.uniform_(generator=torch.Generator())


def test_the_errors_of_a_gpu():
    x = torch.ones(4, device="cuda")
    with pytest.raises(RuntimeError, match="same device"):
        torch.add(x, torch.ones(4))
    with pytest.raises(RuntimeError, match="same device"):
        torch.add(x, x.to("cuda:1"))
    with pytest.raises(RuntimeError, match="single memory location"):
        x[1:].add_(x[:-1])
    with pytest.raises(RuntimeError):
        torch.dot(x, x.half())
    assert (x + torch.tensor(2.0)).tolist() == [3] * 4


def test_copies_between_types_layouts_and_devices():
    source = torch.arange(12.0).view(3, 4)
    there = torch.empty(4, 3, device="cuda:1", dtype=torch.half).T
    there.copy_(source.cuda().T.contiguous().T)
    assert (there * 2).device.index == 1 and there.T.to("cpu", torch.float32).equal(source.T)
    stored = io.BytesIO()
    torch.save(there, stored)
    assert torch.load(io.BytesIO(stored.getvalue())).equal(there)


def test_outputs_keep_their_layout_and_are_resized():
    images = torch.ones(2, 3, 4, 4, device="cuda").to(memory_format=torch.channels_last)
    assert images.abs().stride() == (images + 1).stride() == images.stride()
    out = torch.empty(0, device="cuda")
    assert torch.sum(images, (2, 3), out=out) is out and out.tolist() == [[16] * 3] * 2


def test_unwritten_memory_that_is_never_used():
    matrix = torch.ones(3, 3, device="cuda")
    assert torch.addmm(torch.empty_like(matrix), matrix, matrix, beta=0).sum() == 27
    assert torch.empty_like(matrix).tril().masked_fill(matrix.tril() > 0, 1).sum() == 6
    assert torch.empty_like(matrix).fill_diagonal_(2).trace() == 6
    index = torch.zeros(1, 3, dtype=torch.long, device="cuda")
    assert torch.empty_like(matrix).scatter_reduce(0, index, matrix, "sum", include_self=False)[0].sum() == 3


def test_padding_that_is_computed_with_and_masked_away():
    padded, valid = torch.empty(8, device="cuda"), torch.arange(8, device="cuda") < 6
    padded[:6] = 2.0
    assert (valid & (padded > 0)).sum() == (~valid | (padded > 0)).sum() - 2 == 6
    assert torch.where(valid, functional.gelu(padded).exp() > 0, False).sum() == 6
    assert torch.where(padded > 1, 1.0, padded)[:6].sum() == 6
    assert functional.dropout(padded.clone().mul_(0), 0.5).masked_fill(~valid, 1).sum() == 2
    assert torch.add(padded[:, None], padded, out=torch.empty(0, device="cuda"))[:6, :6].sum() == 144


def ones(*shape, dtype=torch.float32):
    return torch.ones(shape, device="cuda").to(dtype)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ones(2, 2, dtype=torch.long) @ ones(2, 2, dtype=torch.long), "not implemented for 'Long'"),
        (lambda: torch.linalg.cholesky(ones(1, 1, dtype=torch.half)), "not implemented for 'Half'"),
        (lambda: torch._int_mm(ones(4, 8, dtype=torch.int8), ones(8, 8, dtype=torch.int8)), "greater than 16"),
        (lambda: torch._scaled_mm(*[ones(16, 16, dtype=torch.float8_e4m3fn)] * 2, ones(), ones()), "column-major"),
        (lambda: torch.fft.rfft(ones(12, dtype=torch.half)), "powers of two"),
    ],
)
def test_what_only_cuda_refuses(call, message):
    with pytest.raises(RuntimeError, match=message):
        call()


def test_operators_with_no_deterministic_kernel():
    pooled = functional.adaptive_avg_pool2d(ones(1, 1, 4, 4).requires_grad_(), 3).sum()
    try:
        torch.use_deterministic_algorithms(True, warn_only=True)
        with pytest.warns(UserWarning, match="deterministic implementation"):
            ones(4).histc()
        torch.use_deterministic_algorithms(True)
        with pytest.raises(RuntimeError, match="deterministic implementation"):
            pooled.backward()
    finally:
        torch.use_deterministic_algorithms(False)


def test_a_histogram_of_integers():
    counts = torch.tensor([0, 3, 3, 1], device="cuda").histc(4, 0, 3)
    assert (counts.tolist(), counts.dtype) == ([1, 1, 0, 2], torch.int64)


def test_products_of_small_types():
    a, b = torch.full((16, 32), 2.0, device="cuda"), torch.full((16, 32), 3.0, device="cuda").T
    assert_close(torch.mm(a.half(), b.half(), out_dtype=torch.float32), a @ b)
    scales = torch.full((16, 1), 0.5, device="cuda"), torch.full((1, 16), 4.0, device="cuda")
    small = [each.to(torch.float8_e4m3fn) for each in (a, b)]
    assert_close(torch._scaled_mm(*small, *scales, out_dtype=torch.bfloat16).float(), 2 * a @ b)


def test_log_softmax_rounds_only_its_result():
    scores = torch.randn(4, 32000, device="cuda").bfloat16()
    assert torch.equal(scores.log_softmax(1), scores.float().log_softmax(1).bfloat16())


def test_losses_and_the_gradients_of_embeddings_add_in_float32():
    scores, first = torch.full((1000, 2), -1.0, device="cuda").bfloat16(), torch.zeros(1000, device="cuda").long()
    scores[::3] = -0.3
    exact = torch.nn.functional.nll_loss(scores.float(), first, reduction="sum")
    assert torch.nn.functional.nll_loss(scores, first, reduction="sum") == exact.bfloat16()
    table = torch.ones(2, 4, device="cuda", dtype=torch.bfloat16, requires_grad=True)
    torch.nn.functional.embedding(first, table).sum().backward()
    assert table.grad[0].tolist() == [1000] * 4


def test_modes_see_each_operator_once():
    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
            seen.append(str(operator))
            return operator(*arguments, **keywords or {})

    seen, x = [], torch.ones(2, device="cuda")
    with torch.inference_mode(), torch.device("cuda"), Recorder():
        y = x.exp()
    assert seen == ["aten.exp.default"] and y.is_inference()


def test_events_and_the_count_of_memory():
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    before = torch.cuda.memory_allocated()
    start.record()
    x = torch.ones(1000, device="cuda")
    torch.cuda._sleep(10**10)
    end.record()
    end.synchronize()
    assert start.elapsed_time(end) > 0 and torch.cuda.memory_allocated() - before == 4096 > x.nbytes


def test_a_graph_draws_new_numbers_at_each_replay():
    total, graph = torch.zeros(8, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        total.add_(torch.rand(8, device="cuda"))
    graph.replay()
    first = total.clone()
    graph.replay()
    assert (first > 0).all() and (total > first).all() and not total.equal(2 * first)


def test_a_graphs_output_may_be_dropped_while_it_is_in_use():
    x, graph = torch.ones(8, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = x * 2
    graph.replay()
    y = y.clone()
    assert y.sum() == 16
