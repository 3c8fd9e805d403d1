"""One overload of a built-in operator, and how the CPU computes it."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

import torch

from warpgrind.adapters.pytorch.substitutes import SUBSTITUTES


class Operator:
    def __init__(self, qualified: str) -> None:
        """By a name such as `aten::add.out`."""
        self.name, _, overload = qualified.removeprefix("aten::").partition(".")
        self.label = f"aten::{self.name}"
        self.overload = getattr(getattr(torch.ops.aten, self.name), overload or "default")
        schema = self.overload._schema
        self.parameters = [argument.name for argument in schema.arguments]
        changed = [argument for argument in schema.arguments if argument.alias_info and argument.alias_info.is_write]
        self.written = frozenset(argument.name for argument in changed)
        self.outs = frozenset(argument.name for argument in changed if argument.kwarg_only)
        self._tensors = [argument.name for argument in schema.arguments if str(argument.type) == "Tensor"]
        self._takes_numbers = torch._C._should_allow_numbers_as_tensors(self.name)

        def argument_of(result: Any) -> str | None:
            marks = result.alias_info.before_set if result.alias_info else set()
            return next((argument.name for argument in changed if argument.alias_info.before_set & marks), None)

        # For each result, the argument that it is, or None for a new one.
        self.results = [argument_of(result) for result in schema.returns]

        full_name = qualified.removeprefix("aten::")
        self._substitute: Callable[..., Any] | None = SUBSTITUTES.get(full_name)
        self.is_substituted = self._substitute is not None
        self.draws = "generator" in self.parameters or (
            self._substitute is not None and "generator" in inspect.signature(self._substitute).parameters
        )
        has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
        self.computable = self._substitute is not None or any(
            has_kernel(qualified, key) for key in ("CPU", "CompositeExplicitAutograd")
        )

    def bind(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any]:
        return dict(zip(self.parameters, arguments, strict=False), **keywords)

    def compute(self, values: dict[str, Any]) -> Any:
        """On CPU tensors."""
        if not self._takes_numbers:
            # The dispatcher has unwrapped the numbers that a composite operator had made into tensors.
            numbers = [key for key in self._tensors if isinstance(values.get(key), int | float | complex)]
            values = values | {key: _wrapped(values[key]) for key in numbers} if numbers else values
        return self._substitute(**values) if self._substitute else self.overload(**values)


def _wrapped(number: complex) -> torch.Tensor:
    types = {bool: torch.bool, int: torch.int64, float: torch.float64, complex: torch.complex128}
    return torch.tensor(number, dtype=types[type(number)])
