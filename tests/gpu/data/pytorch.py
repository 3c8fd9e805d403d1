"""Usage: pytorch.py SCENARIO"""

import ctypes
import os
import sys
from pathlib import Path

import torch
import triton
import triton.language as tl

HERE = Path(__file__).parent


def training():
    torch.manual_seed(0)
    layer = torch.nn.TransformerEncoderLayer(1024, 16, 4096, batch_first=True).cuda().bfloat16()
    convolutions = torch.nn.Sequential(
        torch.nn.Conv2d(3, 33, 3), torch.nn.BatchNorm2d(33), torch.nn.MaxPool2d(2)
    ).cuda()
    recurrent = torch.nn.LSTM(37, 50).cuda()
    optimiser = torch.optim.AdamW([*layer.parameters(), *convolutions.parameters(), *recurrent.parameters()])
    for step in range(12):
        tokens = torch.randn(8, 1024 - 7 * (step % 3), 1024, dtype=torch.bfloat16, device="cuda")
        images = torch.randn(5, 3, 61, 61).pin_memory().to("cuda", non_blocking=True)
        loss = layer(tokens).float().mean() + convolutions(images).mean()
        loss = loss + recurrent(torch.randn(9, 3, 37, device="cuda"))[0].mean()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(layer.parameters(), 1)
        optimiser.step()
        optimiser.zero_grad()
    print(bool(loss.isfinite()), torch.cuda.memory_allocated() > 0)


def libraries():
    """Prints how many kernels CUPTI saw."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA], acc_events=True) as profile:
        a = torch.randn(301, 301, device="cuda")
        torch.fft.fft2(a), torch.linalg.qr(a), a.relu().to_sparse_csr() @ a, a.sort(), a.cumsum(0), a.half() @ a.half()
        torch.nn.functional.conv2d(a[None, None], a[None, None, :3, :3].contiguous())
        torch.cuda.synchronize()
    names = [event.name for event in profile.events() if event.device_type.name == "CUDA"]
    print(sum(not name.startswith(("Mem", "warpgrind")) for name in names))


def streams(waits=True, records=True):
    side = torch.cuda.Stream()
    for _ in range(20):
        x = torch.ones(1000, 1000, device="cuda")
        if waits:
            side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            y = (x @ x).relu()
        if records:
            x.record_stream(side)
        del x
        torch.cuda.current_stream().wait_stream(side)
        y.record_stream(torch.cuda.current_stream())
        total = y.sum()
    print(total.item())


def graph():
    x, layer = torch.ones(64, 64, device="cuda"), torch.nn.Linear(64, 64).cuda()
    layer(x)
    captured = torch.cuda.CUDAGraph()
    with torch.no_grad(), torch.cuda.graph(captured):
        y = layer(x).sigmoid()
    for _ in range(3):
        captured.replay()
    print(torch.allclose(y, layer(x).sigmoid()))


def dropout_in_graph():
    layer = torch.compile(
        torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.Dropout()).cuda(), mode="reduce-overhead"
    )
    for _ in range(12):
        layer.zero_grad()
        loss = layer(torch.ones(8, 64).pin_memory().cuda(non_blocking=True)).mean()
        loss.backward()
    print(bool(loss.isfinite()))


def memory():
    """Prints how many GiB a tensor of 4 GiB takes."""
    free = torch.cuda.mem_get_info()[0]
    tensor = torch.empty(1 << 30, device="cuda")
    print(round((free - torch.cuda.mem_get_info(tensor.device)[0]) / (1 << 30)))


@triton.jit
def double(source, target, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(target + at, 2 * tl.load(source + at, mask=at < count))  # the store with no mask


def overflow(count, block):
    source, target, following = (torch.ones(count, device="cuda") for _ in range(3))
    double[(triton.cdiv(count, block),)](source, target, count, block)  # the launch of Triton's kernel
    print(following.sum().item())


def stale_pointer():
    from torch.utils.cpp_extension import load

    os.environ["TORCH_CUDA_ARCH_LIST"] = "{}.{}".format(*torch.cuda.get_device_capability())  # so there is no PTX
    load("semaphores", [HERE / "semaphores.cpp", HERE / "semaphores.cu"], ["-g"], is_python_module=False)
    print(torch.ops.semaphores.count(torch.ones(8, device="cuda"), True).sum().item())  # the call of the extension


def short_for_cublas():
    a, b, c = (
        torch.ones(512, 512, device="cuda"),
        torch.ones(512, 512, device="cuda"),
        torch.ones(511, 512, device="cuda"),
    )
    handle, one = ctypes.c_void_p(torch.cuda.current_blas_handle()), ctypes.byref(ctypes.c_float(1))
    a_at, b_at, c_at = (ctypes.c_void_p(tensor.data_ptr()) for tensor in (a, b, c))
    gemm = ctypes.CDLL(f"libcublas.so.{torch.version.cuda.split('.')[0]}").cublasSgemm_v2
    gemm(handle, 0, 0, 512, 512, 512, one, a_at, 512, b_at, 512, one, c_at, 512)  # the call of cuBLAS
    torch.cuda.synchronize()


def short_for_cudnn():
    images, weights = torch.ones(8, 64, 64, 64, device="cuda"), torch.ones(64, 64, 3, 3, device="cuda")
    images.untyped_storage().resize_(images.nbytes * 7 // 8)
    print(torch.cudnn_convolution(images, weights, (1, 1), (1, 1), (1, 1), 1, False, False, True).sum())  # cuDNN's


def late_overflow():
    for step in range(300):
        source, target = torch.ones(1000, device="cuda"), torch.empty(1000, device="cuda")
        shifted = target[1:] if step == 290 else target
        double[(125,)](source, shifted, 1000, 8)  # the launch that overflows late
        source.add_(target)
    torch.cuda.synchronize()


def late_race():
    side = torch.cuda.Stream()
    for step in range(50):
        x = torch.ones(1000, device="cuda").cumsum(0)
        if step != 49:
            side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            x.zero_()
        torch.cuda.current_stream().wait_stream(side)
    torch.cuda.synchronize()


def small_for_cudnn():
    """By now, most small tensors have no guards."""
    kept = [torch.ones(100, device="cuda") for _ in range(1000)]
    images, weights = torch.ones(1, 16, 32, 32, device="cuda"), torch.ones(16, 16, 3, 3, device="cuda")
    images.untyped_storage().resize_(images.nbytes * 7 // 8)
    torch.cudnn_convolution(images, weights, (1, 1), (1, 1), (1, 1), 1, False, False, True)  # cuDNN's, of a small one
    print(sum(kept).sum().item())


@triton.jit
def shift(values, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(values + at, tl.load(values + at + 1) * 2)  # the racy line


def race_in_graph():
    values = torch.arange(1025.0, device="cuda")
    shift.warmup(values, 128, grid=(8,))._init_handles()
    captured = torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured):
        copy = values + 1
        shift[(8,)](copy, 128)
    captured.replay()
    print(copy.sum().item())


def read_too_early():
    result = torch.ones(1 << 16, device="cuda").to("cpu", non_blocking=True)
    print(result[5000].item())  # the host's read


def double_in_place(given, done):
    tensor = given.get()
    tensor.mul_(2)
    done.put(tensor.sum().item())


def shared():
    context = torch.multiprocessing.get_context("spawn")
    given, done = context.Queue(), context.Queue()
    child = context.Process(target=double_in_place, args=(given, done))
    child.start()
    tensor = torch.ones(1000, device="cuda")
    given.put(tensor)
    print(done.get(timeout=120), tensor.sum().item())
    child.join()


SCENARIOS = {
    "no_wait": lambda: streams(waits=False),
    "no_record": lambda: streams(records=False),
    "far_overflow": lambda: overflow(1000, 2048),
    "near_overflow": lambda: overflow(1000, 16),
    "no_overflow": lambda: overflow(4096, 1024),
}
if __name__ == "__main__":
    (SCENARIOS.get(sys.argv[1]) or globals()[sys.argv[1]])()
