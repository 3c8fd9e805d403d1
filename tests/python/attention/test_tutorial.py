"""Types docs/reference/tutorial.md into a shell, and compares what comes back with what the page shows."""

import os
import re
import subprocess

import pytest

from harness import ROOT, WARPGRIND

PATCHES = ROOT / "examples" / "attention" / "tutorial"
SECTIONS = dict(part.split("\n", 1) for part in (ROOT / "docs/reference/tutorial.md").read_text().split("\n## ")[1:])
STEPS = [title for title in SECTIONS if title[0].isdigit()]
END = "end of command, status"


def block(section, language):
    [text] = re.findall(rf"^```{language}\n(.*?)^```", section, re.MULTILINE | re.DOTALL)
    return text


def first_missing(shown, output):
    """The page leaves lines out, and `...` stands for any part of one. Indentation varies with line numbers."""
    lines = (line.strip() for line in output.splitlines())
    for wanted in shown:
        pattern = ".*".join(map(re.escape, wanted.strip().split("...")))
        if not any(re.fullmatch(pattern, line) for line in lines):
            return wanted
    return None


def type_into(shell, command):
    print(f'{{ {command}\n}} </dev/null; echo "{END} $?"', file=shell.stdin, flush=True)
    output = ""
    for line in shell.stdout:
        if line.startswith(END):
            return int(line.removeprefix(END)), output
        output += line
    raise AssertionError(f"the shell ended at `{command}`:\n{output}")


def follow(shell, section):
    commands = [entry.splitlines() for entry in re.split(r"^\$ ", block(section, "console"), flags=re.MULTILINE)[1:]]
    # All run before any is judged, since the last one undoes the patch for the next step.
    results = [type_into(shell, command) for command, *_ in commands]
    for (command, *shown), (status, output) in zip(commands, results, strict=True):
        assert shown or status == 0, f"$ {command}\n{output}"
        # The program's own output is buffered, so it may come anywhere among warpgrind's.
        for own in (True, False):
            lines = [line for line in shown if line.startswith("results:") == own]
            assert first_missing(lines, output) is None, f"$ {command}\n{output}"


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("tutorial")
    env = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "MFLAGS"))}
    env |= {
        "PATH": f"{WARPGRIND.parent}{os.pathsep}{env['PATH']}",
        "TMPDIR": str(scratch),
        "XDG_CACHE_HOME": str(scratch / "cache"),
        "GIT_CEILING_DIRECTORIES": str(scratch),  # inside a repository, `git apply` would take paths from its top
    }
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(["bash"], cwd=ROOT, env=env, text=True, **pipes) as process:
        follow(process, SECTIONS["Setting up"])
        yield process


@pytest.mark.parametrize("step", STEPS)
def test_a_step_gives_the_output_shown(shell, step):
    follow(shell, SECTIONS[step])


def changes(diff):
    return re.findall(r"^(?!\+\+\+|---)[-+].+", diff, re.MULTILINE)


def test_each_patch_is_shown_by_its_step():
    patches = sorted(PATCHES.glob("*.patch"))
    assert [changes(block(SECTIONS[step], "diff")) for step in STEPS] == [changes(path.read_text()) for path in patches]
