"""Sends CUDA tensors and an event to a second process."""

import sys

import torch
import torch.multiprocessing as mp


def double(inbox, outbox):
    while (message := inbox.get()) is not None:
        tensor, event = message
        event.wait()
        tensor *= 2
        torch.cuda.synchronize()
        del message, tensor
        outbox.put("doubled")


def outlive(inbox, outbox):
    tensor = torch.ones(10, device="cuda")
    outbox.put(tensor)
    inbox.get()


def main(case):
    context = mp.get_context("spawn")
    inbox, outbox = context.Queue(), context.Queue()
    worker = context.Process(target=globals()[case], args=(inbox, outbox))
    worker.start()
    if case == "double":
        neighbour = torch.zeros(7, device="cuda")  # so that no tensor is at the start of its segment
        for count in (10, 100_000):
            tensor = torch.arange(count, device="cuda")
            event = torch.cuda.Event(interprocess=True)
            event.record()
            inbox.put((tensor[2:], event))
            for _ in range(200):  # while the queue's thread exports it
                tensor[:1] += 1
            outbox.get()
            print(tensor[:4].tolist(), tensor[-1].item(), neighbour.sum().item())
    else:
        tensor = outbox.get()
        print(tensor.sum().item())
    inbox.put(None)
    worker.join()
    if case == "outlive":
        tensor.sum()


if __name__ == "__main__":
    main(sys.argv[1])
