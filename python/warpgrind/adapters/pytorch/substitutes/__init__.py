"""Operators that only GPUs have, or whose CPU kernels differ, written with the CPU's other operators.

A substitute takes the operator's arguments by name. One that has a `generator` parameter is given a CPU generator.
"""

from collections.abc import Callable
from typing import Any

from warpgrind.adapters.pytorch.substitutes import attention, layers, layouts, products

SUBSTITUTES: dict[str, Callable[..., Any]] = (
    attention.SUBSTITUTES | layers.SUBSTITUTES | layouts.SUBSTITUTES | products.SUBSTITUTES
)
