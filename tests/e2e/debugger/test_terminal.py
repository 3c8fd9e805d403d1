"""The prompt, on a pseudo-terminal."""

import os

import pexpect
import pytest

from harness import WARPGRIND

PROMPT = "(warpgrind) "
UP, LEFT, HOME = "\x1b[A", "\x1b[D", "\x01"


@pytest.fixture
def terminal(sample, tmp_path):
    children = []

    def opened(scenario):
        environment = {**os.environ, "TERM": "xterm", "XDG_STATE_HOME": str(tmp_path)}
        child = pexpect.spawn(str(WARPGRIND), ["debug", str(sample), scenario], env=environment, encoding="utf-8")
        children.append(child)
        child.expect_exact(PROMPT)
        return child

    yield opened
    for child in children:
        child.close(force=True)


def type_in(child, keys, *expected):
    child.send(keys)
    for text in (*expected, PROMPT):
        child.expect_exact(text)


def test_the_history_is_private_whatever_the_umask(terminal, tmp_path):
    before = os.umask(0)
    try:
        type_in(terminal("tour"), "help\r", "continue")
    finally:
        os.umask(before)
    assert [(tmp_path / name).stat().st_mode & 0o77 for name in ("warpgrind", "warpgrind/history")] == [0, 0]


def test_editing_completion_and_history(terminal):
    child = terminal("tour")
    type_in(child, "tbr\t tour\r", "Temporary breakpoint 1 at tour")
    type_in(child, "run\r", "@first")
    type_in(child, "print par\t.sc\t[1]\r", "$1 = 8")
    type_in(child, f"{UP}{LEFT}{LEFT}\x040\r", "$2 = 0.25")
    type_in(child, f"count{HOME}print \r", "$3 = 3")
    type_in(child, "info cuda b\t", "barriers  blocks")
    type_in(child, "\x03")
    type_in(child, "next\r", "params.name")
    type_in(child, "\r", "unset[t & 1]")
    child.sendeof()
    child.expect(pexpect.EOF)
    assert child.wait() == 0
    type_in(terminal("tour"), f"{UP}\r", "next", "the program is not being run")


def test_ctrl_c_stops_a_running_kernel(terminal):
    child = terminal("endless")
    child.send("run\r")
    child.expect_exact("launching")
    type_in(child, "\x03", "Interrupted.", "endless")
    type_in(child, "set var stop[0] = 1\r")
    type_in(child, "continue\r", "started", "exited normally")


def test_ctrl_c_in_host_code_explains_itself_and_gives_the_prompt(terminal):
    child = terminal("sleep")
    child.send("run\r")
    child.expect_exact("sleeping")
    child.send("\x03")
    child.expect_exact("No kernel is running")
    type_in(child, "\x03", "goes on in host code")
    type_in(child, "kill\r", "killed")
