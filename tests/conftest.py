"""The fixtures that both suites use."""

import os
import signal

import pytest

from harness import compile_cuda, run_warpgrind


def pytest_configure():
    let_children_take_signals()
    # Images for CI often set this. Each script would then compile all of PyTorch's modules again, for seconds.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def let_children_take_signals():
    """A background job ignores SIGINT and SIGQUIT, and one under nohup SIGHUP.

    Children inherit that, but they get the default in place of a handler.
    So a handler that does nothing keeps pytest deaf, and no one else.
    """
    ending = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2)
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, ())
    for number in ending:
        if signal.getsignal(number) == signal.SIG_IGN or number in blocked:
            signal.signal(number, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, ending)


@pytest.fixture
def compile(request, tmp_path):
    """compile(source, *flags): `source` is a path from the test's folder, or a program's text."""

    def compiled(source, *flags, **options):
        if "\n" in str(source):
            (tmp_path / "program.cu").write_text(source)
            source = tmp_path / "program.cu"
        return compile_cuda(request.path.parent / source, *flags, **options)

    return compiled


@pytest.fixture
def run(tmp_path):
    """run(program, *arguments, options=[...], env={...}, stdin="..."), in the test's scratch folder."""
    return lambda *command, **options: run_warpgrind(*command, **{"cwd": tmp_path, **options})
