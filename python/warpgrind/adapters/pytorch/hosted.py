"""Runs one call of a built-in operator on the host.

The call waits for its stream's earlier work, computes on the calling thread, and then takes its place in the stream
as a launch would, where its operands are checked. In a capture it becomes a node that computes at each launch.
"""

from __future__ import annotations

from typing import Any, NoReturn

import torch

from warpgrind._core import gap
from warpgrind.adapters.pytorch import effects, generators, precision, refusals, saved, sharing, states
from warpgrind.adapters.pytorch.aliases import Aliases, leaves, mapped, stand_in
from warpgrind.adapters.pytorch.device import Access, Operand, Place, Stream, Use, current_stack
from warpgrind.adapters.pytorch.operator import Operator

_KEY = torch._C.DispatchKey
_INCLUDED = torch._C.DispatchKeySet(_KEY.BackendSelect)
_EXCLUDED = torch._C.DispatchKeySet(_KEY.Python)
for _name in ("AutogradFunctionality", "AutogradOther", "ADInplaceOrView", "AutocastCPU", "AutocastCUDA"):
    _EXCLUDED = _EXCLUDED.add(getattr(_KEY, _name))


def plain_dispatch() -> Any:
    """Keeps autograd, autocast and the program's modes away from the adapter's own operators."""
    return torch._C._ForceDispatchKeyGuard(_INCLUDED, _EXCLUDED)


def refuse(operator: Operator, reason: str) -> NoReturn:
    message = f"`{operator.label}` cannot be run: {reason}"
    gap(message, "PyTorch's own kernels have no PTX; compute this step on CPU tensors, or skip it under warpgrind")
    raise NotImplementedError(f"warpgrind: {message}")


def _device_of(operator: Operator, values: dict[str, Any]) -> int:
    """Fails where a GPU would, so that a tensor on the wrong device is not forgiven."""
    devices: dict[torch.device, None] = {}
    for key, value in values.items():
        for tensor in leaves(value, torch.Tensor):
            excused = key not in operator.written and (
                tensor.dim() == 0 or key in effects.ON_HOST or not tensor.numel()
            )
            if tensor.is_cuda or not excused:
                devices[tensor.device] = None
    if len(devices) > 1:
        one, other, *_ = devices
        raise RuntimeError(
            f"Expected all tensors to be on the same device, but found at least two devices, {one} and {other}!"
        )
    index = (next(iter(devices)) if devices else values["device"]).index
    return int(torch.cuda.current_device() if index is None else index)


def _place_of(tensor: torch.Tensor) -> Place | torch.Tensor:
    return Place.of(tensor) if tensor.is_cuda else tensor


def _strides_for(result: torch.Tensor) -> tuple[int, ...]:
    """Its own, unless they leave gaps or overlap."""
    strides: tuple[int, ...] = (result if result.is_contiguous() else torch.empty_like(result, device="meta")).stride()
    return strides


class _Call:
    def __init__(self, operator: Operator, values: dict[str, Any], device: int) -> None:
        self.operator, self.device = operator, device
        self.use = Use(operator.label)
        self.places = {key: mapped(value, torch.Tensor, _place_of) for key, value in values.items()}
        if "device" in values:
            self.places["device"] = "cpu"
        self.written = (operator.written | effects.also_written(operator.name, values)) & values.keys()
        self.moved = effects.moved(operator.name, values)
        self.elementwise = effects.is_elementwise(operator.name, values)
        # Undefined elements of these go on into the result.
        self.carried = set(values) if self.elementwise or operator.name in effects.SCANS else set(self.moved)
        if selector := effects.SELECTORS.get(operator.name.removesuffix("_")):
            self.carried.add(selector)
        self.unread = effects.unread(operator.name, values) | operator.outs
        self.indexed = effects.indexed(operator.name)
        self.targets: list[Operand] = []  # for what `compute` returns

    def compute(self, tensor_of: Any, generator: torch.Generator | None) -> tuple[list[torch.Tensor], list[Any]]:
        """Returns the tensors that must be copied to the device, and the operator's results."""
        operator = self.operator
        values = {}
        for key, value in self.places.items():
            # The CPU's kernel may resize an `out`, which it cannot do to an alias.
            values[key] = mapped(value, Place, _like if key in operator.outs else tensor_of)
        if operator.draws:
            values["generator"] = generator
        returned = precision.compute_as_gpu(operator.name, operator.compute, values, self.written)
        results = [returned] if len(operator.results) == 1 else list(returned or ())
        outs = [value for key, value in values.items() if key in operator.outs]
        new = [result for result, argument in zip(results, operator.results, strict=True) if argument is None]
        return leaves(outs + new, torch.Tensor), results

    def draw(self) -> torch.Generator | None:
        return generators.draw(self.places.get("generator"), self.device) if self.operator.draws else None

    def operands(self) -> list[Operand]:
        operands = []
        for key, value in self.places.items():
            if key in self.operator.outs or (key in self.unread and key not in self.written):
                continue
            if key in self.written:
                access = Access.WRITE if key in self.unread or key in self.carried else Access.UPDATE
            else:
                access = Access.MOVE if key in self.carried | effects.partly_read(self.operator.name) else Access.READ
            flags = key in self.indexed, key in self.carried and key not in self.unread
            operands += [Operand(key, access, place, *flags) for place in leaves(value, Place)]
        return operands + self.targets

    def result_states(self, aliases: Aliases) -> torch.Tensor | None:
        """Call it before `compute`, which may overwrite an operand."""
        if self.elementwise:
            return states.after_computing(self.operator, self.use, self.places, aliases)
        if self.operator.name in effects.SCANS:
            return states.after_scanning(self.use, self.places["self"], self.places["dim"])
        return states.after_moving(self.operator, self.use, self.places, self.moved, aliases) if self.moved else None

    def carriers(self) -> list[Place]:
        """The results that get those states."""
        if not self.carried:
            return []
        # Further results, such as dropout's mask, do not depend on the elements.
        results = [target.place for target in self.targets[: 2 if self.operator.name == "frexp" else 1]]
        return results or [self.places["self"]]

    def allocate(self, values: dict[str, Any], results: list[Any], computed: list[torch.Tensor]) -> Any:
        """Makes room on the device for what was computed, and returns the call's value."""
        for tensor in computed:
            if tensor.layout != torch.strided or tensor.is_quantized or tensor.is_nested:
                refuse(self.operator, "it makes a sparse, quantized or nested tensor")
        outs = [(key, out) for key in values if key in self.operator.outs for out in leaves(values[key], torch.Tensor)]
        for (key, out), result in zip(outs, computed, strict=False):
            if out.shape != result.shape:
                out.resize_(result.shape).as_strided_(result.shape, _strides_for(result))
            self.targets.append(Operand(key, Access.WRITE, Place.of(out)))

        def new_like(result: torch.Tensor) -> torch.Tensor:
            has_own = self.operator.is_substituted and 0 not in result.stride()
            strides = result.stride() if has_own else _strides_for(result)
            tensor = torch.empty_strided(result.shape, strides, dtype=result.dtype, device=self.device)
            self.targets.append(Operand("result", Access.WRITE, Place.of(tensor)))
            return tensor

        returned = [
            values[argument] if argument else mapped(result, torch.Tensor, new_like)
            for result, argument in zip(results, self.operator.results, strict=True)
        ]
        return returned[0] if len(returned) == 1 else tuple(returned) or None

    def store(self, aliases: Aliases, computed: list[torch.Tensor]) -> None:
        for target, result in zip(self.targets, computed, strict=True):
            aliases.of(target.place).copy_(result)

    def replay(self, views: list[int | None]) -> None:
        """On the thread that runs the graph."""
        with torch._C.DisableTorchFunction(), plain_dispatch():
            aliases = Aliases()
            for operand, view in zip(self.operands(), views, strict=True):
                if view is not None:
                    aliases.add(operand.place, view)
            result_states = self.result_states(aliases)
            self.store(aliases, self.compute(aliases.of, self.draw())[0])
            for place in self.carriers():
                states.give(place, result_states)


def _like(place: Place) -> torch.Tensor:
    return torch.empty_strided(place.shape, place.strides, dtype=place.dtype)


def _capture(call: _Call, values: dict[str, Any], stream: Stream) -> Any:
    """Only the results' shapes are needed now, and made-up elements give those."""
    try:
        computed, results = call.compute(stand_in, torch.Generator())
    except RuntimeError:  # 0 suits an index, but not a divisor
        computed, results = call.compute(lambda place: stand_in(place, integer=1), torch.Generator())
    returned = call.allocate(values, results, computed)
    # A launch takes a CPU scalar's value with it.
    frozen = {key: value.clone() for key, value in call.places.items() if isinstance(value, torch.Tensor)}
    call.places.update(frozen)
    call.use = Use(call.operator.label, current_stack())
    operands = [
        each._replace(access=Access.CARRY) if each.access == Access.WRITE and each.place in call.carriers() else each
        for each in call.operands()
    ]
    stream.submit(call.operator.label, operands, call.replay)
    return returned


def run(operator: Operator, values: dict[str, Any]) -> Any:
    """The caller has entered `plain_dispatch`."""
    if not operator.computable:
        refuse(operator, "it exists only for GPUs")
    stream = Stream(_device_of(operator, values))
    refusals.check(operator.name, values)
    call = _Call(operator, values, stream.device)
    waited_for = effects.synchronises(operator.name, values)
    if not stream.await_turn():
        if waited_for:
            stream.synchronize()  # which fails, as it does on a GPU
        return _capture(call, values, stream)

    with sharing.computing:
        aliases = Aliases()
        result_states = call.result_states(aliases)
        computed, results = call.compute(aliases.of, call.draw())
        returned = call.allocate(values, results, computed)
        call.store(aliases, computed)
    operands = call.operands()
    saved.note_operator(operands)
    stream.submit(operator.label, operands)
    if result_states is not None:
        stream.await_turn()
        for place in call.carriers():
            states.give(place, result_states)
    if waited_for:
        stream.synchronize()
    return returned
