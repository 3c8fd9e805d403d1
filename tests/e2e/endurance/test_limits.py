"""Past warpgrind's limits and those of `ulimit`, the answer names the cause."""

import subprocess

import pytest


@pytest.mark.parametrize(("words", "count"), [("fault=4096", 1 << 20), ("faults=6000", 6000)])
def test_faults_fold_into_one_finding(check, words, count):
    result = check(words + " free")
    assert ([finding["count"] for finding in result.findings], result.complete) == ([count], True)


@pytest.mark.parametrize("words", ["recurse=100000", "recurse-wide=100000"])
def test_runaway_recursion_is_a_finding_and_takes_little_memory(check, words):
    result = check(words + " sync", setup="ulimit -v 500000")
    assert result.complete, str(result)
    assert "stack overflows" in result.findings[0]["message"]


def test_deep_recursion_runs(check):
    assert check("stack=200000 recurse=16000 sync").clean


def test_the_largest_grid_runs_in_little_memory_until_the_timeout(check):
    result = check("largest-grid sync", "--timeout=0.5", setup="ulimit -v 200000")
    assert [reason["message"][:36] for reason in result.report["incomplete"]] == [
        "the program was stopped by --timeout"
    ]


def test_output_past_the_limit_is_dropped_and_the_run_says_so(start, steps):
    job = start(
        "--json=report.json", steps, "chatter=4000", "chatter=100", "sync", errors=None, stderr=subprocess.DEVNULL
    )
    assert sum(map(len, iter(job.process.stdout.read1, b""))) == 256 << 20
    result = job.end()
    assert result.status == 125
    assert "printed over 256 MiB" in result.report["incomplete"][0]["message"]


def test_any_number_of_jobs_is_refused_or_works(check):
    assert "from 1 to 1024" in check("launch", "--jobs=100000").stderr
    assert check("sweep=1", "--jobs=1024").clean
    assert check("sweep=1", "--jobs=1024", setup="ulimit -v 600000").clean


@pytest.mark.parametrize("flag", ["-v", "-d"])
def test_under_a_memory_limit_the_run_is_whole_or_names_the_limit(check, flag):
    whole = []
    for kibibytes in (*range(30_000, 120_000, 10_000), 1_000_000):
        result = check("sweep=8 fault=1 free", setup=f"ulimit {flag} {kibibytes}")
        whole.append(result.complete)
        if result.complete:
            assert result.kinds == ["out-of-bounds"]
        else:
            assert result.status in (1, 125), str(result)
            assert f"{flag} {kibibytes}" in result.stderr, str(result)
    assert (whole[0], whole[-1]) == (False, True)


@pytest.mark.parametrize("setup", ["ulimit -s 64", "ulimit -s 4000000 -v 2000000", "ulimit -n 12"])
def test_a_tight_limit_that_the_program_can_live_with_changes_nothing(check, setup):
    result = check("fault=1 free", setup=setup)
    assert (result.kinds, result.complete) == (["out-of-bounds"], True), str(result)


@pytest.mark.parametrize("limit", ["-f 0", "-f 4", "-f 16", "-n 5"])
def test_a_limit_that_stops_the_reporting_is_named(check, limit):
    result = check("faults=1000 free", setup=f"ulimit {limit}")
    assert result.status in (1, 125), str(result)
    assert not result.complete
    assert f"`ulimit {limit}`" in result.stderr
    assert "signal" not in result.stderr
