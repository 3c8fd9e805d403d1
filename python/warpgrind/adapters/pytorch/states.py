"""Definedness through the operators that move elements, or compute with each by itself.

An operator that moves elements is run on their states too. An elementwise one leaves undefined each element that had an
undefined operand. So padding that is computed with and then sliced or masked away is no finding, and an unwritten
element that reaches a reduction or the host still is.
"""

from __future__ import annotations

import functools
from collections.abc import Collection
from typing import Any

import torch

from warpgrind.adapters.pytorch import device, effects
from warpgrind.adapters.pytorch.aliases import Aliases, leaves, mapped
from warpgrind.adapters.pytorch.device import Place, Stream, Use
from warpgrind.adapters.pytorch.operator import Operator

_CONFLICTING = 1 << 30  # kConflicting, of src/check/init/origins.h
_DATA = frozenset({"self", "other", "source", "src", "tensors", "value", "values"})
# With these, adding defined elements to an undefined one leaves its state as it was.
_NEUTRAL = {"add": "add", "multiply": "add"}
# A defined integer or boolean operand of this value decides the result alone. A float does not: 0 times NaN is NaN.
_ABSORBING = {"mul": False, "bitwise_and": False, "logical_and": False, "bitwise_or": True, "logical_or": True}


def _defined(value: Place | torch.Tensor) -> torch.Tensor:
    return torch.zeros(value.shape, dtype=torch.int64)


def _computed_from(place: Place, use: Use) -> torch.Tensor | None:
    states = device.read_states(place, use)
    return None if states is None else states.as_strided(place.shape, place.strides)


def after_computing(operator: Operator, use: Use, places: dict[str, Any], aliases: Aliases) -> torch.Tensor | None:
    """The states of an elementwise operator's result, before broadcasting, or None if all are defined."""
    inputs = [place for key, value in places.items() if key not in operator.outs for place in leaves(value, Place)]
    known = [_computed_from(place, use) for place in inputs]
    undefined = [states for states in known if states is not None]
    if not undefined:
        return None
    result = functools.reduce(torch.maximum, undefined)
    absorbing = _ABSORBING.get(operator.name.removesuffix("_"))
    is_logical = operator.name.startswith("logical")
    if absorbing is None or not all(is_logical or _is_exact(place.dtype, absorbing) for place in inputs):
        return result
    for place, states in zip(inputs, known, strict=True):
        decides = aliases.of(place).bool() == absorbing
        result = torch.where(decides if states is None else decides & (states == 0), 0, result)
    return result


def _is_exact(dtype: torch.dtype, absorbing: bool) -> bool:
    return bool(dtype == torch.bool or not (absorbing or dtype.is_floating_point or dtype.is_complex))


def after_scanning(use: Use, place: Place, dim: int) -> torch.Tensor | None:
    """The states of a running sum or product, or None if all are defined."""
    states = _computed_from(place, use)
    return None if states is None else states.cummax(dim).values


def after_moving(
    operator: Operator, use: Use, places: dict[str, Any], moved: Collection[str], aliases: Aliases
) -> torch.Tensor | None:
    """The states of the operator's result, before broadcasting, or None if all are defined."""
    selector = places.get(effects.SELECTORS.get(operator.name.removesuffix("_"), ""))
    picked_by = _computed_from(selector, use) if isinstance(selector, Place) else None
    result = _moved_states(operator, places, moved, aliases)
    if result is None or picked_by is None:
        return picked_by if result is None else result
    return torch.maximum(result, picked_by)


def _moved_states(
    operator: Operator, places: dict[str, Any], moved: Collection[str], aliases: Aliases
) -> torch.Tensor | None:
    known = {place: device.read_states(place) for key in moved for place in leaves(places.get(key), Place)}
    if all(states is None for states in known.values()):
        return None

    def states_of(place: Place) -> torch.Tensor:
        states = known[place]
        return _defined(place) if states is None else states.clone().as_strided(place.shape, place.strides)

    values: dict[str, Any] = {}
    for key, value in places.items():
        if key in operator.outs:
            values[key] = torch.empty(0, dtype=torch.int64)
        elif key not in _DATA:
            values[key] = mapped(value, Place, aliases.of)
        elif isinstance(value, int | float | complex):
            values[key] = 0
        else:
            values[key] = mapped(mapped(value, torch.Tensor, _defined), Place, states_of if key in moved else _defined)
    if "reduce" in values:
        values["reduce"] = _NEUTRAL.get(values["reduce"], "amax")
    values.pop("alpha", None)
    return operator.compute(values)


def conflicts_in(tensor: torch.Tensor) -> torch.Tensor | None:
    """The states of the elements in the tensor's span that racing stores have left, with 0 for all others."""
    states = device.read_states(Place.of(tensor)) if Stream(tensor.device.index).await_turn() else None
    return None if states is None or not (states & _CONFLICTING).any() else states * (states & _CONFLICTING != 0)


def bring_back(tensor: torch.Tensor, conflicts: torch.Tensor) -> None:
    """Whoever reads those elements then reports the race, though they have been written again."""
    Stream(tensor.device.index).await_turn()
    place = Place.of(tensor)
    states = device.read_states(place)
    device.write_states(place, conflicts if states is None else torch.where(conflicts != 0, conflicts, states))


def give(place: Place, states: torch.Tensor | None) -> None:
    """None makes all defined. The elements between the place's own keep theirs."""
    whole = device.read_states(place)
    if not place.span or (whole is None and (states is None or not states.any())):
        return
    if whole is None:
        whole = torch.zeros(place.span, dtype=torch.int64)
    whole.as_strided(place.shape, place.strides).copy_(torch.tensor(0) if states is None else states)
    device.write_states(place, whole)
