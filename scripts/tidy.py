"""Runs clang-tidy on all that the build compiles: tidy.py CLANG_TIDY [PATH...].

A file is skipped if it has passed with the same command, settings and headers, as Ninja recorded them.
"""

import functools
import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
PASSED = BUILD / "tidy-passed"
# Clang refuses GCC's precompiled headers, and these options of its optimiser.
GCC_ONLY = re.compile(r" -f(vect-cost-model=\S+|peel-loops)| -Winvalid-pch| -include \S+cmake_pch.hxx")


def recorded_inputs() -> dict[Path, list[Path]]:
    """The files that each source was last compiled from, itself first."""
    listing = subprocess.run(["ninja", "-C", BUILD, "-t", "deps"], capture_output=True, text=True, check=True).stdout
    records = ([(BUILD / line.strip()) for line in block.strip().splitlines()[1:]] for block in listing.split("\n\n"))
    return {files[0].resolve(): files for files in records if files}


@functools.cache
def digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest() if path.exists() else b""


def check(tool: str, source: Path, command: str, inputs: list[Path]) -> str:
    """What clang-tidy objects to."""
    settings = [folder / ".clang-tidy" for folder in source.parents]
    key = hashlib.sha256((tool + command).encode() + b"".join(digest(path) for path in inputs + settings))
    stamp = PASSED / key.hexdigest()
    if stamp.exists():
        return ""
    done = subprocess.run([tool, "--quiet", "-p", PASSED, source], capture_output=True, text=True, errors="replace")
    if done.returncode != 0:
        return done.stdout or f"{source}: {done.stderr}\n"
    if inputs:
        stamp.touch()
    return ""


def main(tool: str, *paths: str) -> int:
    PASSED.mkdir(exist_ok=True)
    wanted = [Path(path).resolve() for path in paths] or [ROOT]
    database = GCC_ONLY.sub("", (BUILD / "compile_commands.json").read_text())
    (PASSED / "compile_commands.json").write_text(database)
    entries = json.loads(database)
    commands = {Path(entry["file"]).resolve(): entry["command"] for entry in entries}
    sources = [s for s in commands if any(map(s.is_relative_to, wanted)) and not s.is_relative_to(BUILD)]
    inputs = recorded_inputs()
    failures = 0
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for objections in pool.map(lambda s: check(tool, s, commands[s], inputs.get(s, [])), sources):
            print(objections, end="", flush=True)
            failures += bool(objections)
    print(f"clang-tidy: {len(sources) - failures} of {len(sources)} files pass")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
