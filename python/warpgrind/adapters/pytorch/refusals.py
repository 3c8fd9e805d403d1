"""Calls that PyTorch's CPU kernels take and its CUDA kernels refuse. They raise here as they do on a GPU.

The types are from PyTorch's own table of operators, and the operators with no deterministic kernel from its manual.
"""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch._prims_common import alert_not_deterministic

from warpgrind.adapters.pytorch.aliases import leaves
from warpgrind.adapters.pytorch.effects import Values

_INTEGERS = {torch.uint8: "Byte", torch.int8: "Char", torch.int16: "Short", torch.int32: "Int", torch.int64: "Long"}
_HALVES = {torch.float16: "Half", torch.bfloat16: "BFloat16"}

# The kernel's name in the message, and the types that it lacks.
_MISSING_TYPES = {
    **dict.fromkeys(("mm", "addmm", "addbmm", "_addmm_activation"), ("addmm_cuda", _INTEGERS)),
    **dict.fromkeys(("bmm", "baddbmm"), ("baddbmm_cuda", _INTEGERS)),
    "addmv": ("addmv_impl_cuda", _INTEGERS),
    **{
        name: (f"{name}_cuda", types)
        for types, names in (
            (_INTEGERS, "dot vdot convolution _convolution avg_pool2d avg_pool3d"),
            (_INTEGERS, "max_pool2d_with_indices max_pool3d_with_indices"),
            (_INTEGERS, "upsample_bilinear2d upsample_bicubic2d _upsample_bilinear2d_aa _upsample_bicubic2d_aa"),
            (_HALVES, "igamma igammac histc _linalg_eigh _linalg_svd linalg_cholesky_ex linalg_lu_factor_ex linalg_qr"),
            (_HALVES, "_cholesky_solve_helper cholesky_inverse geqrf linalg_solve_triangular triangular_solve"),
        )
        for name in names.split()
    },
}

_NEVER_DETERMINISTIC = """
    _adaptive_avg_pool2d_backward _adaptive_avg_pool3d_backward adaptive_avg_pool3d_backward
    adaptive_max_pool2d_backward avg_pool3d_backward fractional_max_pool2d_backward fractional_max_pool3d_backward
    grid_sampler_2d_backward grid_sampler_3d_backward reflection_pad1d_backward reflection_pad3d_backward
    upsample_bicubic2d_backward upsample_linear1d_backward upsample_trilinear3d_backward"""
_MAX_OF_BAG, _NO_REDUCTION = 2, 0

# Whether a call has no deterministic kernel.
_NONDETERMINISTIC: dict[str, Callable[[Values], bool]] = {
    **dict.fromkeys(_NEVER_DETERMINISTIC.split(), lambda values: True),
    "_embedding_bag_backward": lambda values: values["mode"] == _MAX_OF_BAG,
    "_embedding_bag_dense_backward": lambda values: values["mode"] == _MAX_OF_BAG,
    "bincount": lambda values: values.get("weights") is not None,
    "histc": lambda values: values["self"].is_floating_point(),
    "nll_loss2d_forward": lambda values: values["reduction"] != _NO_REDUCTION,
    "put": lambda values: bool(values.get("accumulate")),  # the CPU refuses the other form itself
    "scatter_reduce": lambda values: values["reduce"] == "prod",
}


def _require(holds: bool, message: str) -> None:
    if not holds:
        raise RuntimeError(message)


def _int_mm(values: Values) -> None:
    left, right = values["self"], values["mat2"]
    if left.dim() == right.dim() == 2:
        _require(left.size(0) > 16, f"self.size(0) needs to be greater than 16, but got {left.size(0)}")
        for name, size in (("self", left.size(1)), ("mat2", right.size(1))):
            message = f"{name}.size(1) needs to be greater than 0 and a multiple of 8, but got {size}"
            _require(size > 0 and size % 8 == 0, message)


def _scaled_mm(values: Values) -> None:
    left, right = values["self"], values["mat2"]
    _require(
        torch.cuda.get_device_capability(left.device) >= (8, 9),
        "torch._scaled_mm is only supported on CUDA devices with compute capability >= 9.0 or 8.9",
    )
    if not (left.dim() == right.dim() == 2 and left.numel() and right.numel()):
        return
    _require(left.size(1) % 16 == 0, f"Expected trailing dimension of mat1 to be divisible by 16, not {left.size(1)}")
    _require(right.size(1) % 16 == 0, f"mat2 shape ({right.size(0)}x{right.size(1)}) must be divisible by 16")
    _require(
        not left.dtype == right.dtype == torch.float8_e5m2,
        "Multiplication of two Float8_e5m2 matrices is not supported",
    )
    _require(
        left.stride(1) == right.stride(0) == 1,
        "Only multiplication of row-major and column-major matrices is supported by cuBLASLt",
    )


def _fft(values: Values) -> None:
    signal = values["self"]
    if signal.dtype in (torch.float16, torch.complex32):
        sizes = [signal.size(axis) for axis in values["dim"]]
        sizes[-1:] = [values["last_dim_size"]] if "last_dim_size" in values else sizes[-1:]
        _require(
            all(size.bit_count() == 1 for size in sizes),
            "cuFFT only supports dimensions whose sizes are powers of two when computing in half precision, "
            f"but got a signal size of {sizes}",
        )


_RULES = {"_int_mm": _int_mm, "_scaled_mm": _scaled_mm, **dict.fromkeys(("_fft_c2c", "_fft_c2r", "_fft_r2c"), _fft)}


def check(name: str, values: Values) -> None:
    name = name.removesuffix("_")
    if name in _MISSING_TYPES:
        kernel, types = _MISSING_TYPES[name]
        # With no elements, a kernel returns before it looks at the type. An `out` may be empty until it is resized.
        tensors = leaves([value for key, value in values.items() if key != "out"], torch.Tensor)
        if tensors[0].dtype in types and tensors[0].dtype == tensors[:2][-1].dtype and all(map(torch.numel, tensors)):
            raise NotImplementedError(f"\"{kernel}\" not implemented for '{types[tensors[0].dtype]}'")
    if name in _RULES:
        _RULES[name](values)
    if name in _NONDETERMINISTIC and _NONDETERMINISTIC[name](values):
        alert_not_deterministic(f"{name.lstrip('_')}_cuda")
