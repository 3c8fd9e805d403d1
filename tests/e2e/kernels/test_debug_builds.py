"""The verdicts on a program do not change when it is compiled with -G."""

from pathlib import Path

import pytest

from harness.scenario import read_scenarios

SOURCES = [Path(__file__).with_name(f"{name}.cu") for name in ("memory", "init", "races", "volatile", "barriers")]
SCENARIOS = [scenario for source in SOURCES for scenario in read_scenarios(source)]


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: f"{scenario.source.stem}-{scenario.name}")
def test_debug_build(scenario):
    scenario.nvcc += ["-G", "-arch=compute_90"]
    run = scenario.run()
    faults = scenario.faults(run, refresh=False)
    assert not faults, "\n".join([*faults, str(run)])
