"""A proposed barrier mends the program, and none is proposed where one is not enough."""

import re
from pathlib import Path

SOURCE = Path(__file__).parent / "data" / "advice.cu"
PROPOSAL = re.compile(r"^ +\+ +(__syncthreads\(\);)\n *(\d+) \|", re.MULTILINE)


def test_the_proposed_barriers_mend_the_races(compile, run, tmp_path):
    scenarios = ["uneven_loop", "without_braces", "in_branch"]
    lines = SOURCE.read_text().replace("../..", str(SOURCE.parents[2])).split("\n")
    for scenario in scenarios:
        code, number = PROPOSAL.search(run(compile(SOURCE), scenario).stderr).groups()
        lines[int(number) - 1] = f"{code}\n{lines[int(number) - 1]}"
    mended = tmp_path / "mended.cu"
    mended.write_text("\n".join(lines))
    program = compile(mended)
    for scenario in scenarios:
        result = run(program, scenario)
        assert result.clean, str(result)


def test_a_loop_is_said_to_need_two_barriers(compile, run):
    result = run(compile(SOURCE), "rounds")
    assert "do the same between" in result.findings[0]["help"]
    assert not PROPOSAL.search(result.stderr)


def test_as_initcheck_a_mere_read_is_an_error(compile, run):
    assert run(compile(SOURCE), "unwritten_copy").clean
    assert run(compile(SOURCE), "unwritten_copy", options=["--tool", "initcheck"]).kinds == ["uninitialized-read"]
