"""What each built-in operator does to its arguments on a GPU, beyond what its schema says.

Operators go by their names without the overload, and most without the underscore of the in-place form.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

import torch

Values = Mapping[str, Any]  # a call's arguments by name, without those left at their defaults


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# They launch nothing. Views are known by their schemas.
NATIVE = _words("""
    empty empty_strided resize_ set_ record_stream is_set_to _efficientzerotensor _fused_sdp_choice _use_cudnn_ctc_loss
    _use_miopen_ctc_loss""")

# They only select and copy these arguments' elements, which may therefore be undefined.
_MOVED = {
    **dict.fromkeys(
        _words("""
            channel_shuffle flip gather index index_add index_fill index_reduce index_select masked_fill masked_select
            reflection_pad1d reflection_pad2d reflection_pad3d replication_pad1d replication_pad2d replication_pad3d
            roll scatter_add scatter_reduce take tril triu"""),
        _words("self"),
    ),
    **dict.fromkeys(("index_copy", "masked_scatter", "put"), _words("self source")),
    "_index_put_impl": _words("self values"),
    "cat": _words("tensors"),
    "copy": _words("src"),
    "scatter": _words("self src"),
    "where": _words("self other"),
}

# Each element of the result depends only on the elements in the same position. PyTorch tags the others as pointwise.
_ELEMENTWISE = _words("""
    __irshift__ _masked_scale _prelu_kernel complex elu_backward floor_divide hardshrink_backward hardsigmoid_backward
    hardswish hardswish_backward hardtanh_backward leaky_relu_backward log_sigmoid_forward mish_backward native_dropout
    polar rsub softplus_backward softshrink_backward""")
# Some of their overloads have the tag, but those with a kernel of their own reduce.
_REDUCING = _words("equal max min")
_LOSSES = _words("huber_loss mse_loss smooth_l1_loss")  # elementwise, if they are told not to reduce

# Each element of the result depends only on those up to its position along `dim`.
SCANS = _words("_logcumsumexp cumprod cumprod_ cumsum cumsum_")

# The argument that picks, position by position, which element is moved.
SELECTORS = {"where": "condition", "masked_fill": "mask"}

# Of these arguments, they touch only the elements that an index or a mask picks. That one they read whole.
_INDEXED = {
    **dict.fromkeys(
        _words("""
            _index_put_impl embedding_renorm gather index index_add index_copy index_fill index_reduce index_select
            masked_fill masked_select put take"""),
        _words("self"),
    ),
    **dict.fromkeys(("_embedding_bag", "_embedding_bag_forward_only"), _words("weight")),
    **dict.fromkeys(("scatter", "scatter_add", "scatter_reduce"), _words("self src")),
    "masked_scatter": _words("self source"),
}

# They read only some elements of these, such as a triangle or some rows, so their definedness is not judged.
_PARTLY_READ = {
    **dict.fromkeys(("_embedding_bag", "_embedding_bag_forward_only"), _words("weight")),
    **dict.fromkeys(("_linalg_eigh", "_cholesky_solve_helper", "triangular_solve"), _words("A")),
    **dict.fromkeys(("grid_sampler_2d", "grid_sampler_3d"), _words("input")),
    **dict.fromkeys(
        _words("cholesky_inverse linalg_cholesky_ex linalg_solve_triangular nll_loss_backward nll_loss_forward trace"),
        _words("self"),
    ),
}

_FILLS = _words("""
    _philox_normal_ _philox_randint_ _philox_uniform_ bernoulli_ cauchy_ copy_ exponential_ fill_ geometric_ log_normal_
    normal_ random_ uniform_ zero_""")
_UNREAD = {
    **dict.fromkeys(_FILLS, _words("self")),
    **dict.fromkeys(("_cummax_helper", "_cummin_helper"), _words("values indices")),
    **dict.fromkeys(("rrelu_with_noise", "rrelu_with_noise_"), _words("noise")),
}

# The host waits for them, since it needs a value or a size.
_WAITED_FOR = _words("""
    _ctc_loss _linalg_eigh _linalg_eigvals _linalg_svd _local_scalar_dense _unique _unique2 bincount equal linalg_eig
    linalg_eigvals linalg_lstsq linalg_matrix_exp masked_select nonzero unique_consecutive unique_dim
    unique_dim_consecutive""")

# CPU tensors of any size may be given for these.
ON_HOST = _words("indices input_lengths target_lengths targets")


def moved(name: str, values: Values) -> frozenset[str]:
    names = _MOVED.get(name.removesuffix("_"), frozenset())
    return names & {"self"} if values.get("accumulate") or values.get("reduce") else names


def _is_tagged_pointwise(name: str) -> bool:
    """PyTorch leaves the tag off some in-place and `out` forms, so any form may show it."""
    packets = filter(None, (getattr(torch.ops.aten, each, None) for each in (name, name.removesuffix("_"))))
    return any(torch.Tag.pointwise in getattr(packet, form).tags for packet in packets for form in packet.overloads())


def is_elementwise(name: str, values: Values) -> bool:
    return values.get("reduction") == 0 if name in _LOSSES else _is_always_elementwise(name)


@functools.cache
def _is_always_elementwise(name: str) -> bool:
    if name in _REDUCING or name in _FILLS or name.removesuffix("_") in _MOVED:
        return False
    return name in _ELEMENTWISE or name.removesuffix("_") in _ELEMENTWISE or _is_tagged_pointwise(name)


def indexed(name: str) -> frozenset[str]:
    return _INDEXED.get(name.removesuffix("_"), frozenset())


def partly_read(name: str) -> frozenset[str]:
    return _PARTLY_READ.get(name, frozenset())


def unread(name: str, values: Values) -> frozenset[str]:
    """Arguments whose old elements do not matter."""
    if name == "convolution_backward":
        wanted = values["output_mask"]
        return frozenset(name for name, needed in (("weight", wanted[0]), ("input", wanted[1])) if not needed)
    if "add" in name and values.get("beta") == 0:
        return _words("self")
    return _UNREAD.get(name, frozenset())


def also_written(name: str, values: Values) -> frozenset[str]:
    """Arguments that change, though the schema does not say so."""
    updates = name == "batch_norm_update_stats" or (name == "native_batch_norm" and values["training"])
    return _words("running_mean running_var") if updates else frozenset()


def synchronises(name: str, values: Values) -> bool:
    if name in ("index", "_index_put_impl_"):
        masks = [index for index in values["indices"] if index is not None and index.dtype in (torch.bool, torch.uint8)]
        value = values.get("values")
        fills = len(masks) == 1 and value is not None and not getattr(value, "is_cuda", False)  # it is a masked_fill_
        return bool(masks) and not fills
    if name == "repeat_interleave":
        return values.get("output_size") is None
    if name == "histc":
        return bool(values.get("min", 0) == values.get("max", 0))
    return name in _WAITED_FOR
