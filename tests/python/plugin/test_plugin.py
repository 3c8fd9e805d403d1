"""The pytest plugin, on data/suite.py."""

import os
import re
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness import BUILD, WARPGRIND, compile_cuda, run_warpgrind

DATA = Path(__file__).parent / "data"
OVERFLOW = "error[out-of-bounds]"

# The outcome in the JUnit file, and text that must be in it.
OUTCOMES = {
    "test_clean": ("passed",),
    "test_same_bug[8]": ("failure", OVERFLOW, "of 32 bytes", "data[threadIdx.x] = 7;"),
    "test_same_bug[12]": ("failure", OVERFLOW, "of 48 bytes"),
    "test_setup": ("error", "failed on setup", OVERFLOW),
    "test_teardown": ("error", "failed on teardown", OVERFLOW),
    "test_pending": ("failure", OVERFLOW, "late_kernel", "late kernel done"),
    "test_own_failure_too": ("failure", "the test's own", OVERFLOW),
    "test_skips_afterwards": ("failure", OVERFLOW),
    "test_xfail": ("failure", OVERFLOW),
    "test_unittest": ("failure", OVERFLOW),
    "test_subprocess": ("failure", OVERFLOW),
    "test_server[8]": ("passed",),
    "test_server[9]": ("failure", OVERFLOW),
    "test_server[7]": ("passed",),
    "test_server[10]": ("failure", OVERFLOW),
    "test_assertion": ("failure", "error[assertion]"),
    "test_error_on_another_thread": ("failure", "error[assertion]"),
    "test_that_thread_afterwards": ("passed",),
    "test_deadlock": ("error", "error[deadlock]"),
    "test_unsupported_instruction": ("failure", "incomplete", "frobnicate"),
    "test_unsupported_call": ("failure", "incomplete", "cudaGraphicsUnregisterResource"),
    "test_no_ptx[1]": ("failure", "has no PTX"),
    "test_no_ptx[2]": ("failure", "has no PTX"),
    "test_after_sticky_errors": ("passed",),
    "test_fixture_with_a_waiting_kernel": ("passed",),
    "test_warning": ("passed",),
    "test_failure_with_its_cause": ("failure", "the test's own", "warning[uninitialized-read]"),
    "test_expected": ("passed",),
    "test_expected_assertion": ("passed",),
    "test_absent": ("failure", "did not find the expected `out-of-bounds`"),
    "test_other_text": ("failure", OVERFLOW, "that matches 'of 64 bytes'"),
    "test_one_more_than_declared": ("failure", OVERFLOW),
    "test_misspelt": ("error", "did you mean 'out-of-bounds'?"),
    "test_too_large": ("skipped", "under warpgrind: too large"),
    "test_no_kernel": ("passed",),
}


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    """suite(*pytest's arguments, options=[...]) gives the run, and each test's outcome and text by its name."""
    shared = ["-shared", "-Xcompiler=-fPIC"]
    env = {
        "KERNELS": str(compile_cuda(DATA / "kernels.cu", *shared)),
        "MACHINE_CODE": str(
            compile_cuda(DATA / "kernels.cu", *shared, "-gencode=arch=compute_90,code=sm_90", defaults=False)
        ),
        "PYTHONPATH": str(DATA) + ":" + str(BUILD / "lib/warpgrind/python"),
    }

    def finished(*arguments, options=(), through=()):
        folder = tmp_path_factory.mktemp("suite")
        (folder / "pytest.ini").write_text("[pytest]\njunit_logging = system-out\n")
        command = [
            *through,
            sys.executable,
            "-m",
            "pytest",
            "-c",
            "pytest.ini",
            "--confcutdir",
            DATA,
            DATA / "suite.py",
        ]
        command += ["-Werror", "--strict-markers", "--junitxml=junit.xml", *arguments]
        run = run_warpgrind(*command, options=options, env=env, cwd=folder)
        cases = ElementTree.parse(folder / "junit.xml").iter("testcase") if (folder / "junit.xml").exists() else ()
        return run, {case.get("name"): outcome_of(case) for case in cases}

    return finished


def outcome_of(case):
    outcome = next((part.tag for part in case if part.tag != "system-out"), "passed")
    return outcome, "\n".join(f"{part.get('message')}\n{part.text}" for part in case)


@pytest.fixture(scope="module", params=["serial", "xdist", "env"])
def whole(request, suite):
    # With `env`, the variables that it prints replace those of the harness's own warpgrind.
    through = ["bash", "-c", 'eval "$("$0" env)"; exec "$@"', WARPGRIND] if request.param == "env" else []
    return suite("-k", "not crash and not endless", "-n", "2" if request.param == "xdist" else "0", through=through)


@pytest.mark.parametrize("name", OUTCOMES)
def test_a_finding_fails_the_test_that_caused_it_and_no_other(whole, name):
    run, outcomes = whole
    (outcome, text), (wanted, *phrases) = outcomes[name], OUTCOMES[name]
    assert (outcome, [phrase for phrase in phrases if phrase not in text]) == (wanted, []), f"{text}\n{run.stderr}"


def test_a_report_is_shown_once_and_listed_in_the_summary(whole):
    run, outcomes = whole
    assert outcomes.keys() == OUTCOMES.keys()
    assert run.status == 1
    assert "error[out-of-bounds] at " in run.stderr and "error[out-of-bounds]: " not in run.stderr
    assert "warning[uninitialized-read]: " in run.stdout.partition("warpgrind warnings")[2]
    assert "no kernel was launched" not in run.stdout
    assert "error[api-error]" not in run.stdout + run.stderr


@pytest.mark.parametrize("workers", ["0", "2"])
def test_expected_findings_leave_the_run_clean(suite, workers):
    run, outcomes = suite("-k", "expected", "-n", workers)
    assert run.clean and len(outcomes) == 2, str(run)
    assert run.report["stats"]["expected"] == 2
    assert "(2 expected by tests)" in run.stderr


def test_a_bug_that_one_test_expects_still_counts_in_another(suite):
    run, _ = suite("-k", "test_expected or test_setup")
    assert (run.status, run.kinds) == (1, ["out-of-bounds"]), str(run)


def test_suppressions_and_fail_on_apply(suite, tmp_path):
    (tmp_path / "known.toml").write_text('format = 1\n[[suppress]]\nkind = "out-of-bounds"\n')
    options = ["--suppressions", tmp_path / "known.toml", "--fail-on", "warning", "--log-file", tmp_path / "log"]
    run, outcomes = suite("-k", "same_bug or test_warning", options=options)
    assert [outcome for outcome, _ in outcomes.values()] == ["passed", "passed", "failure"], str(run)
    assert "warning[uninitialized-read]: " in (tmp_path / "log").read_text()


def test_a_test_is_stopped_at_its_budget_and_the_rest_go_on(suite):
    run, outcomes = suite("-k", "test_endless or test_after_sticky_errors", options=["--test-budget", "1"])
    assert [outcome for outcome, _ in outcomes.values()] == ["failure", "passed"], str(run)
    assert "stopped at its budget of 1 billion instructions" in outcomes["test_endless"][1]
    assert (run.status, run.complete, run.kinds) == (125, False, []), str(run)


def test_the_line_of_progress_names_the_test(suite):
    run, _ = suite("-k", "test_endless", options=["--progress", "0.5", "--timeout", "3"])
    assert re.search(r"endless_kernel: 0 of 1 block, in \S*::test_endless", run.stderr), str(run)


def test_a_finding_outlives_the_runner(suite):
    run, _ = suite("-k", "crash")
    assert (run.status, run.kinds) == (1, ["out-of-bounds"])
    assert "error[out-of-bounds]: " in run.stderr


@pytest.mark.parametrize(
    ("test", "workers", "status"), [("no_kernel", "0", 0), ("no_kernel", "1", 0), ("large", "0", 125)]
)
def test_a_run_with_no_kernel_says_so(suite, test, workers, status):
    run, _ = suite("-k", test, "-n", workers)
    assert run.status == status
    assert "warpgrind: no kernel was launched" in run.stdout


def test_the_marker_is_known_and_idle_without_warpgrind(tmp_path, monkeypatch, capfd):
    (tmp_path / "test_it.py").write_text('import pytest\n@pytest.mark.warpgrind(expect="leak")\ndef test_it(): pass\n')
    monkeypatch.setenv("PYTHONPATH", str(BUILD / "lib" / "warpgrind" / "python"))
    status = os.spawnl(os.P_WAIT, sys.executable, sys.executable, "-m", "pytest", "--strict-markers", tmp_path)
    assert status == 0, capfd.readouterr()
