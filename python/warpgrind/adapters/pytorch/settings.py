"""The parts of PyTorch that reach a GPU without an operator."""

from __future__ import annotations

import atexit
import functools
from typing import Any

import torch

from warpgrind._core import library
from warpgrind.adapters.pytorch import sharing
from warpgrind.adapters.pytorch.device import Stream


def _keep_cudnn_off() -> None:
    """It has no PTX, and with it off PyTorch uses operators that the CPU has too."""
    torch._C._set_cudnn_enabled(False)
    torch._C._set_cudnn_enabled = lambda enabled: None
    type(torch.backends.cudnn).enabled = property(lambda module: False, lambda module, enabled: None)
    format_without_cudnn = torch._C._conv_determine_backend_memory_format

    # A convolution still keeps its operands' channels last, as cuDNN's does, and torch.compile must expect that.
    def format_of_result(images: torch.Tensor, weight: torch.Tensor, backend: Any) -> Any:
        formats = {torch._prims_common.suggest_memory_format(each) for each in (images, weight) if each.is_cuda}
        return next(iter(formats - {torch.contiguous_format}), None) or format_without_cudnn(images, weight, backend)

    torch._C._conv_determine_backend_memory_format = format_of_result


def _finish_replays() -> None:
    """A graph's operators need the GIL, which the program might hold while it waits for them."""
    replay = torch.cuda.CUDAGraph.replay

    @functools.wraps(replay)
    def replay_and_wait(graph: Any) -> None:
        replay(graph)
        Stream(torch.cuda.current_device()).await_turn()

    torch.cuda.CUDAGraph.replay = replay_and_wait


class _TorchThatClears:
    """`make_graphed_callables` warms up on empty gradients, and drops what comes of them. It is given zeros."""

    empty_like = staticmethod(torch.zeros_like)

    def __getattr__(self, name: str) -> Any:
        return getattr(torch, name)


def adapt() -> None:
    vars(torch.cuda.graphs)["torch"] = _TorchThatClears()
    _keep_cudnn_off()
    _finish_replays()
    sharing.adapt()
    # Autograd's thread drops the Python objects of our operators after `backward` has returned. If it asks for the GIL
    # once Python is shutting down, the process aborts.
    atexit.register(library.warpgrindLetThreadsRest)
    # NVML would count the machine's real GPUs.
    torch.cuda._device_count_nvml = lambda: -1
    # Tests spin to make a race likely. Here its verdict does not depend on time.
    torch._C._cuda_sleep = lambda cycles: Stream(torch.cuda.current_device()).submit("torch.cuda._sleep", [])
