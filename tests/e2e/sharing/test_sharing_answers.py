from pathlib import Path

import pytest


@pytest.mark.parametrize("part", ["memory", "event", "physical", "pool"])
def test_the_calls_return_what_they_do_on_a_gpu(compile, run, part):
    result = run(compile("data/answers.cu", "-lcuda"), part)
    assert result.stdout == (Path(__file__).parent / "data" / f"answers.{part}.txt").read_text(), str(result)
