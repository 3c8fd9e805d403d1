"""Calls torch.distributed on the ranks of torchrun, in the way that the argument names."""

import os
import sys
import time

import torch
import torch.distributed as dist

RANK, SIZE = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
EVERY = list(range(SIZE))


def own():
    return torch.full((1,), float(RANK), device="cuda")


def correct():
    total = own()
    dist.all_reduce(total, dist.ReduceOp.AVG, async_op=True).wait()
    assert total == (SIZE - 1) / 2
    parts = [torch.empty(1, device="cuda") for _ in EVERY]
    dist.all_gather(parts, own())
    assert torch.cat(parts).tolist() == EVERY
    dist.gather(own() + 1, parts if RANK == 1 else None, dst=1)
    dist.scatter(total, parts if RANK == 1 else None, src=1)
    assert total == RANK + 1
    uneven = torch.empty(SIZE * RANK, device="cuda")
    dist.all_to_all_single(uneven, own().repeat(sum(EVERY)), [RANK] * SIZE, EVERY)
    assert uneven.tolist() == sorted(EVERY * RANK)
    ring = [dist.P2POp(dist.isend, own(), (RANK + 1) % SIZE), dist.P2POp(dist.irecv, total, (RANK - 1) % SIZE)]
    for work in dist.batch_isend_irecv(ring):
        work.wait()
    assert total == (RANK - 1) % SIZE
    if RANK < 2:
        dist.recv(total, 0) if RANK else dist.send(own() + 7, 1)
    assert RANK != 1 or total == 7
    objects = [None] * SIZE
    dist.all_gather_object(objects, "x" * RANK)  # its padding is never written
    assert objects == ["x" * rank for rank in EVERY]
    ends = dist.new_group([0, SIZE - 1])
    if RANK in (0, SIZE - 1):
        dist.all_reduce(total := own(), group=ends)
        assert total == SIZE - 1
    dist.barrier()


def unwritten():
    torch.empty(4, device="cuda").sum().item()


def unawaited():
    total = own()
    for _ in range(12):  # more waits than a thread is held for
        dist.all_reduce(own(), async_op=True).wait()
        torch.cuda.synchronize()
    work = dist.all_reduce(total, async_op=True)
    time.sleep(0.5)  # the watchdog sees it end meanwhile
    own()
    total.add_(1)
    work.wait()


def left_to_the_watchdog():
    for _ in range(3):
        dist.isend(own(), 1) if RANK == 0 else dist.recv(own(), 0)
        dist.all_reduce(own(), async_op=True)
        time.sleep(0.25)
    dist.all_reduce(total := own(), async_op=True).get_future_result().wait()
    assert total == sum(EVERY)


def skipped():
    loss = own()
    if RANK == 1:
        dist.all_reduce(loss)
    dist.broadcast(loss, 0)


torch.cuda.set_device(RANK)
dist.init_process_group("nccl")
globals()[sys.argv[1]]()
torch.cuda.synchronize()
dist.destroy_process_group()
