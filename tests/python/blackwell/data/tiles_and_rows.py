"""Triton's own code for gathers, scatters and cluster launch control."""

import sys

import torch
import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.blackwell import clc
from triton.experimental.gluon.language.nvidia.hopper import cluster, mbarrier

triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.int8, device="cuda"))


@triton.jit
def move_rows(source, target, taken, placed, scatters: tl.constexpr):
    rows = tl.arange(0, 32)
    tile = tl.make_tensor_descriptor(source, [50, 80], [80, 1], [1, 64]).gather(tl.load(taken + rows), 32)
    if scatters:
        tl.make_tensor_descriptor(target, [32, 64], [64, 1], [1, 64]).scatter(tile, tl.load(placed + rows), 0)
    else:
        tl.store(target + tl.load(placed + rows)[:, None] * 64 + tl.arange(0, 64)[None, :], tile)


def rows():
    source, target = torch.randn(50, 80).half(), torch.empty(32, 64, dtype=torch.half, device="cuda")
    taken, placed = torch.randint(50, (32,), dtype=torch.int32), torch.randperm(32, dtype=torch.int32)
    scatters = torch.cuda.get_device_capability() < (12, 0)
    ptx = move_rows[(1,)](source.cuda(), target, taken.cuda(), placed.cuda(), scatters).asm["ptx"]
    assert "tile::gather4" in ptx and ("tile::scatter4" in ptx) == scatters
    assert torch.equal(target.cpu()[placed], torch.nn.functional.pad(source, (0, 16))[taken, 32:])


@gluon.jit
def note_owners(owners, waits: gl.constexpr):
    layout: gl.constexpr = gl.SwizzledSharedLayout(1, 1, 1, order=[0], cga_layout=[[0]] * (gl.num_ctas() - 1))
    response = gl.allocate_shared_memory(gl.int64, [2], layout)
    answered = mbarrier.allocate_mbarrier()
    mbarrier.init(answered, count=1)
    tile, parity, has_work = gl.program_id(0), gl.to_tensor(0), gl.to_tensor(True)
    while has_work:
        if gl.num_ctas() > 1:
            cluster.barrier()
        mbarrier.expect(answered, 16)
        clc.try_cancel(response, answered)
        gl.store(owners + tile, gl.program_id(0))
        if waits:
            mbarrier.wait(answered, parity)
        answer = clc.load_result(response)
        tile, parity, has_work = answer.program_id(0), parity ^ 1, answer.is_canceled()


def tiles(blocks=1, waits=True):
    owners = torch.empty(10, dtype=torch.int32, device="cuda")
    note_owners[(10,)](owners, waits, num_ctas=blocks)
    assert not waits or owners.tolist() == [0, 0, 0, 0, 4, 4, 4, 4, 8, 8]


CASES = {"rows": rows, "tiles": tiles, "pairs": lambda: tiles(blocks=2), "unawaited": lambda: tiles(waits=False)}
for case in sys.argv[1:]:
    CASES[case]()
