"""One rank of the benchmark in collectives.py: rank.py BACKEND start|reduce."""

import os
import sys
import time

import torch
import torch.distributed as dist

ROUNDS = 10


def main(backend: str, work: str) -> None:
    rank = int(os.environ["RANK"])
    started = time.perf_counter()
    if backend == "nccl":
        torch.cuda.set_device(rank)
    dist.init_process_group(backend)
    data = torch.zeros(1 if work == "start" else 16 << 20, device="cuda" if backend == "nccl" else "cpu")

    def reduce(rounds: int) -> None:
        for _ in range(rounds):
            dist.all_reduce(data)
        data[0].item()

    reduce(1)
    if work == "reduce":
        started = time.perf_counter()
        reduce(ROUNDS)
    seconds = (time.perf_counter() - started) / (ROUNDS if work == "reduce" else 1)
    if rank == 0:
        print(f"kernel_seconds {seconds}", file=sys.stderr)
    dist.destroy_process_group()


if __name__ == "__main__":
    main(*sys.argv[1:])
