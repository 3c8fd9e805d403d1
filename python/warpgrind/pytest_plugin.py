"""Makes a finding fail the test that caused it. docs/reference/pytest.md is the manual.

The hooks are in the older wrapper style, which every release of pytest takes.
"""

from __future__ import annotations

import os
import shlex
import sys
from collections.abc import Generator
from typing import Any, NoReturn

import pytest

import warpgrind
from warpgrind import _marker
from warpgrind._scope import Remark, Scope, finish_work, launches_so_far, phase_of
from warpgrind.command import executable

Wrapper = Generator[None, Any, None]

_RESTARTED = "WARPGRIND_PYTEST_RESTARTED"
_MOST_IN_FULL = 10  # findings of one test


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("warpgrind")
    group.addoption("--warpgrind", action="store_true", help="run CUDA on the CPU, and fail tests on its bugs")
    group.addoption("--warpgrind-options", metavar="WORDS", help="the same, with these options of `warpgrind run`")


@pytest.hookimpl(hookwrapper=True, tryfirst=True)  # before pytest captures the standard streams
def pytest_load_initial_conftests(early_config: pytest.Config) -> Wrapper:
    given = early_config.known_args_namespace
    if not warpgrind.is_active() and (given.warpgrind or given.warpgrind_options is not None):
        _restart(early_config, given.warpgrind_options or "")
    yield


def _restart(config: pytest.Config, options: str) -> NoReturn:
    """Replaces this process, since warpgrind's library must be the first that a process loads."""
    if os.environ.get(_RESTARTED) == str(os.getppid()):
        raise pytest.UsageError(f"--warpgrind: warpgrind's library did not get into {sys.executable}")
    if list(config.invocation_params.args) != sys.argv[1:]:
        raise pytest.UsageError(
            "--warpgrind cannot restart a program that calls pytest.main; put `warpgrind` before it"
        )
    try:
        command = [str(executable()), "run", *shlex.split(options), "--", sys.executable, *sys.orig_argv[1:]]
        sys.stdout.flush()
        os.execve(command[0], command, {**os.environ, _RESTARTED: str(os.getpid())})
    except (OSError, ValueError) as error:
        raise pytest.UsageError(f"--warpgrind: {error}") from None


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", _marker.DESCRIPTION)
    if warpgrind.is_active():
        config.pluginmanager.register(_TestJudge(), "warpgrind-tests")
        config.pluginmanager.register(_SessionSummary(), "warpgrind-summary")
    elif config.option.warpgrind or config.option.warpgrind_options is not None:
        raise pytest.UsageError("--warpgrind came too late to restart pytest; run `warpgrind pytest` instead")


def _rendered(remarks: list[Remark]) -> str:
    full = [remark.text.rstrip() for remark in remarks[:_MOST_IN_FULL]]
    brief = "\n".join(remark.text.partition("\n")[0] for remark in remarks[_MOST_IN_FULL:])
    return "\n\n".join([*full, brief]).rstrip()


def _fail(report: pytest.TestReport, text: str) -> None:
    """Adds to a failure, or makes one. Neither a skip nor xfail excuses a finding."""
    if report.failed and hasattr(report.longrepr, "addsection"):
        report.longrepr.addsection("warpgrind", text)  # type: ignore[union-attr]
        return
    try:
        pytest.fail(f"{text}\n\n{report.longrepr}" if report.failed else text, pytrace=False)
    except pytest.fail.Exception:
        report.longrepr = pytest.ExceptionInfo.from_current().getrepr(style="value")
    report.outcome = "failed"
    vars(report).pop("wasxfail", None)


class _TestJudge:
    """Acts in the process that runs the tests, which with xdist is a worker."""

    def __init__(self) -> None:
        self._scope: Scope | None = None
        self._test = ""
        self._expected: list[_marker.Expectation] = []
        self._remarks: list[Remark] | None = None  # of a phase that has ended and has no report yet

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Wrapper:
        self._test = item.nodeid
        if self._scope is None:
            finish_work(last=False)  # what imports have launched is no test's
            self._scope = Scope()
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        if self._scope is not None:
            self._scope.close()
            self._scope = None

    @pytest.hookimpl(tryfirst=True, specname="pytest_runtest_setup")
    def pytest_runtest_setup_markers(self, item: pytest.Item) -> None:
        marks = list(item.iter_markers("warpgrind"))
        try:
            self._expected = [each for mark in marks for each in _marker.expectations_of(mark)]
        except ValueError as error:
            raise pytest.fail.Exception(f"@pytest.mark.warpgrind: {error}", pytrace=False) from None
        for mark in marks:
            if reason := mark.kwargs.get("skip"):
                raise pytest.skip.Exception(f"under warpgrind: {reason}", _use_item_location=True)

    # These are inside the capture of output, so that what a pending kernel prints goes to its test.
    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_setup(self) -> Wrapper:
        self._expected = []
        yield from self._phase(last=False)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Wrapper:
        yield from self._phase(last=False)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_teardown(self) -> Wrapper:
        yield from self._phase(last=True)

    def _phase(self, last: bool) -> Wrapper:
        with phase_of(self._test):
            outcome = yield
            ends = outcome.excinfo and isinstance(outcome.excinfo[1], KeyboardInterrupt | pytest.exit.Exception)
            if self._scope is None or ends:
                return
            finish_work(last)
        self._remarks = []
        for remark in self._scope.take(self._test):
            covering = [each for each in self._expected if each.covers(remark)]
            for each in covering:
                each.met = True
            if covering:
                self._scope.excuse(remark)
            else:
                self._remarks.append(remark)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)  # after xfail has had its say
    def pytest_runtest_makereport(self) -> Wrapper:
        outcome = yield
        remarks, self._remarks = self._remarks, None
        if remarks is None or outcome.excinfo:
            return
        report: pytest.TestReport = outcome.get_result()
        faults = [_rendered([remark for remark in remarks if remark.fails])]
        if report.when == "call" and not report.skipped:
            faults += [f"warpgrind did not find the expected {each}" for each in self._expected if not each.met]
        if any(faults):
            _fail(report, "\n\n".join(filter(None, faults)))
        # A warning, such as where a NaN was made, often explains the failure.
        if report.failed and (explanation := _rendered([remark for remark in remarks if not remark.fails])):
            _fail(report, explanation)
        # xdist carries a report's own attributes to the controller.
        if warnings := [(remark.id, remark.text) for remark in remarks if not remark.fails]:
            vars(report)["warpgrind_warnings"] = warnings


class _SessionSummary:
    """Says what no single test's outcome does."""

    def __init__(self) -> None:
        self._launches_before = launches_so_far()
        self._worker_launched = False
        self._ran_tests = False
        self._warnings: dict[int, tuple[str, list[str]]] = {}

    def _launched(self) -> bool:
        return self._worker_launched or launches_so_far() != self._launches_before

    def pytest_report_header(self, config: pytest.Config) -> str:
        header = "warpgrind: CUDA runs on the CPU, and a finding fails its test"
        if config.option.warpgrind_options and os.environ.get(_RESTARTED) != str(os.getppid()):
            return header + "; --warpgrind-options has no effect, since warpgrind was running already"
        return header

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._ran_tests = True
        for id, text in getattr(report, "warpgrind_warnings", ()):
            self._warnings.setdefault(id, (text, []))[1].append(report.nodeid)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        # Under `warpgrind env` each worker has a collector of its own, and the controller none.
        getattr(session.config, "workeroutput", {})["warpgrind_launched"] = self._launched()

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._worker_launched |= getattr(node, "workeroutput", {}).get("warpgrind_launched", False)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._warnings:
            terminalreporter.section("warpgrind warnings", yellow=True)
        for text, tests in self._warnings.values():
            more = f" and {len(tests) - 1} more" if len(tests) > 1 else ""
            terminalreporter.line(f"{tests[0]}{more}\n{text.rstrip()}\n")
        if self._ran_tests and not self._launched():
            terminalreporter.section("warpgrind: no kernel was launched", yellow=True, bold=True)
            terminalreporter.line(
                "So no kernel was checked. See that the tests are not skipped, and that they call your own kernels:"
                " a framework's built-in operators launch none."
            )
