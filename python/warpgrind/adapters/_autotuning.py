"""Autotuning runs each configuration once, since a GPU may pick any of them, and then takes the first that worked.

A race between two stores is reported only when its result is used, and the next configuration would overwrite that. So
what each leaves in PyTorch's tensors is put back after the final launch.
"""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable
from typing import Any

from warpgrind._core import gap, note


def _limit(variable: str) -> int | None:
    text = os.environ.get(variable, "")
    if text.isdecimal() and int(text) > 0:
        return int(text)
    if text:
        gap(f"{variable} is `{text}`", "set it to a number from 1 up, or unset it to check every configuration")
    return None


def run_once(launch: Callable[[], None], **_: Any) -> list[float]:
    launch()
    return [1.0] * 3  # the median and two more quantiles


def _races_left_in(values: tuple[Any, ...]) -> list[Callable[[], None]]:
    """Each function puts those of one tensor back."""
    if "torch" not in sys.modules:
        return []
    from warpgrind.adapters.pytorch import hosted, states, views

    with hosted.plain_dispatch():
        found = [(tensor, states.conflicts_in(tensor)) for tensor in views.tensors_in(values)]
    return [functools.partial(states.bring_back, tensor, races) for tensor, races in found if races is not None]


def run_each_once(tuner: Any, entry: str, function: str, variable: str) -> None:
    """For a class like Triton's `Autotuner`.

    `entry` names its method that tunes and launches, and `function` its attribute for what is tuned. The environment
    variable `variable` limits the number of configurations.
    """
    limit = _limit(variable)
    prune, bench, run = tuner.prune_configs, tuner._bench, getattr(tuner, entry)

    def prune_configs(self: Any, *arguments: Any, **keywords: Any) -> Any:
        self._warpgrind_checked = 0  # a round of tuning starts
        return prune(self, *arguments, **keywords)

    def check(self: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if self._warpgrind_checked == limit:
            name = getattr(self, function).__name__
            note(f"only {limit} of the configurations of `{name}` ran, as {variable} asks")
            return [float("inf")] * 3
        self.do_bench = run_once
        times = bench(self, *arguments, **keywords)
        self._warpgrind_checked += times[0] != float("inf")
        vars(self).setdefault("_warpgrind_races", []).extend(_races_left_in((*arguments, *keywords.values())))
        return times

    def run_and_keep_races(self: Any, /, *arguments: Any, **keywords: Any) -> Any:
        result = run(self, *arguments, **keywords)
        for put_back in vars(self).pop("_warpgrind_races", ()):
            put_back()
        return result

    tuner.prune_configs, tuner._bench = prune_configs, check
    setattr(tuner, entry, run_and_keep_races)
