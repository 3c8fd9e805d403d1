"""CPU tensors over the memory of CUDA tensors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from warpgrind.adapters.pytorch.device import Place, host_view

_CPU = torch.device("cpu")
_SEQUENCES = (list, tuple)  # and not their subclasses, such as Place


def mapped(value: Any, kind: type, change: Callable[[Any], Any]) -> Any:
    """An operator's argument or result, with `change` applied to each `kind` in it."""
    if isinstance(value, kind):
        return change(value)
    if type(value) in _SEQUENCES:
        return [mapped(item, kind, change) for item in value]
    return value


def leaves(value: Any, kind: type) -> list[Any]:
    if isinstance(value, kind):
        return [value]
    found = []
    for item in value if type(value) in _SEQUENCES else ():
        if isinstance(item, kind):
            found.append(item)
        elif type(item) in _SEQUENCES:
            found += leaves(item, kind)
    return found


def _with_flags(tensor: torch.Tensor, place: Place) -> torch.Tensor:
    if place.conjugate:
        torch._C._set_conj(tensor, True)
    if place.negative:
        torch._C._set_neg(tensor, True)
    return tensor


def stand_in(place: Place, integer: int = 0) -> torch.Tensor:
    """Like the place, in memory of its own."""
    value = 1 if place.dtype.is_floating_point or place.dtype.is_complex else integer
    return _with_flags(
        torch.full((place.span,), value, dtype=place.dtype).as_strided(place.shape, place.strides), place
    )


class Aliases:
    """For one call. Places in one storage get one storage here too, so that PyTorch still sees them overlap."""

    def __init__(self) -> None:
        self._storages: dict[int, Any] = {}

    def add(self, place: Place, first_element: int) -> None:
        """Where the host's view is known already."""
        self._add(place, first_element - place.offset * place.dtype.itemsize)

    def _add(self, place: Place, view: int) -> Any:
        storage = torch._C._construct_storage_from_data_pointer(view, _CPU, place.storage_bytes)
        return self._storages.setdefault(place.storage, storage)

    def of(self, place: Place) -> torch.Tensor:
        """A stand-in, if the memory is freed or too small. The check of the operands reports that."""
        if 0 in place.shape:
            return torch.empty_strided(place.shape, place.strides, dtype=place.dtype)
        storage = self._storages.get(place.storage)
        size, span = place.dtype.itemsize, place.span
        if (place.offset + span) * size > place.storage_bytes:  # its storage has been shrunk
            return stand_in(place)
        if storage is None:
            view = host_view(place.first, span * size)
            if view is None:
                return stand_in(place)
            storage = self._add(place, view - place.offset * size)
        return _with_flags(
            torch.empty(0, dtype=place.dtype).set_(storage, place.offset, place.shape, place.strides), place
        )
