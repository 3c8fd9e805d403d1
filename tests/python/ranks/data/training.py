"""Trains one model on all the ranks of torchrun, in each way that is named, and compares it with one process."""

import copy
import os
import sys

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import FullyShardedDataParallel, fully_shard
from torch.distributed.tensor import DTensor
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

RANK, SIZE = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])


def train(model, inputs, targets):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    for step in range(3):
        optimizer.zero_grad()
        nn.functional.mse_loss(model(inputs[step]), targets[step]).backward()
        optimizer.step()


def data_parallel(model):
    return nn.parallel.DistributedDataParallel(model, device_ids=[RANK], bucket_cap_mb=0.001)


def sharded(model):
    for part in (model[0], model[2], model):
        fully_shard(part)
    return model


def sharded_flat(model):
    return FullyShardedDataParallel(model, device_id=RANK)


def tensor_parallel(model):
    return parallelize_module(
        model, init_device_mesh("cuda", (SIZE,)), {"0": ColwiseParallel(), "2": RowwiseParallel()}
    )


def check(wrap):
    torch.manual_seed(0)
    alone = nn.Sequential(nn.Linear(13, 32), nn.Tanh(), nn.Linear(32, 7))  # odd sizes leave padding in the shards
    inputs, targets, probe = torch.randn(3, 8, 13), torch.randn(3, 8, 7), torch.randn(5, 13)
    shared = wrap(copy.deepcopy(alone).cuda())
    train(alone, inputs, targets)
    rows = slice(None) if wrap is tensor_parallel else slice(RANK, None, SIZE)
    train(shared, inputs[:, rows].cuda(), targets[:, rows].cuda())
    with torch.no_grad():
        result = shared(probe.cuda())
    result = result.full_tensor() if isinstance(result, DTensor) else result
    torch.testing.assert_close(result.cpu(), alone(probe))
    print(f"{wrap.__name__} matches on rank {RANK}")


torch.cuda.set_device(RANK)
dist.init_process_group("nccl", device_id=torch.device("cuda", RANK))
for name in sys.argv[1:]:
    check(globals()[name])
dist.destroy_process_group()
