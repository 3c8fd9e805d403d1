"""Follows docs/guide.md as a reader would, and compares what comes back with what the page shows.

The `cuda` block is saved, each `diff` block is applied to it, and each `console` block is typed. Commands that need a
framework or depend on the machine stand in `sh` blocks, which are not run.
"""

import os
import re
import subprocess
from pathlib import Path

from harness import ROOT, WARPGRIND, nvcc

BLOCKS = re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / "docs/guide.md").read_text(), re.MULTILINE | re.DOTALL)
PROMPT = "(warpgrind) "
# What varies with the release of nvcc or the layout of memory.
INCIDENTAL = re.compile(r"[\d,]+ thread instructions|0x[0-9a-f]+")


def comparable(lines):
    """The program's own lines come first: it buffers them, so they may arrive anywhere among warpgrind's."""
    ordered = sorted(lines, key=lambda line: not line.startswith("first "))
    return [INCIDENTAL.sub("N", line.rstrip()) for line in ordered]


def agrees(shown, output):
    pattern = "".join("(.*\n)*" if line == "..." else re.escape(line + "\n") for line in comparable(shown))
    return re.fullmatch(pattern, "".join(line + "\n" for line in comparable(output.splitlines())))


def edited(text, diff):
    old, new = ("".join(re.findall(rf"^[{sign}](.*\n)", diff, re.MULTILINE)) for sign in "-+")
    assert text.count(old) == 1, diff
    return text.replace(old, new)


def test_the_commands_give_the_output_shown(tmp_path):
    path = os.pathsep.join([str(WARPGRIND.parent), str(Path(nvcc()).parent), os.environ["PATH"]])
    env = os.environ | {"PATH": path, "XDG_STATE_HOME": str(tmp_path)}
    source, status, typed = tmp_path / "mirror.cu", 0, 0
    for language, block in BLOCKS:
        if language == "cuda":
            source.write_text(block)
        elif language == "diff":
            source.write_text(edited(source.read_text(), block))
        elif language == "console":
            for command, *lines in map(str.splitlines, re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]):
                done = subprocess.run(
                    ["bash", "-c", f"exec 2>&1; (exit {status}); {command}"],  # the page may look at $?
                    input="".join(line.removeprefix(PROMPT) + "\n" for line in lines if line.startswith(PROMPT)),
                    cwd=tmp_path,
                    env=env,
                    text=True,
                    stdout=subprocess.PIPE,
                    timeout=300,
                )
                shown = [line for line in lines if not line.startswith(PROMPT)]
                assert agrees(shown, done.stdout), f"$ {command}\n{done.stdout}"
                status, typed = done.returncode, typed + 1
    assert typed > 20
