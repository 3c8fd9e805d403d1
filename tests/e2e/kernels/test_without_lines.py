"""Without line information, an allowance that looks at the code between two accesses covers no more than with it."""

from pathlib import Path

import pytest

SOURCE = Path(__file__).with_name("orders.cu")


@pytest.mark.parametrize(("scenario", "kinds"), [("read_together", ["data-race"]), ("read_together_ok", [])])
def test_a_vote_excuses_only_the_loads_before_it(compile, run, scenario, kinds):
    result = run(compile(SOURCE, "-std=c++17", "-arch=compute_90", defaults=False), scenario)
    assert result.kinds == kinds, str(result)
