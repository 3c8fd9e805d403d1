"""Runs clang-tidy on all that the build compiles: tidy.py CLANG_TIDY [PATH...].

Parsing headers is most of the work, so a folder is checked as one file, as it is compiled. Its sources are pasted
together and not included, because some checks look only at the main file. A folder is skipped if it has passed with
the same command, settings and headers.
"""

import bisect
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
WORK = BUILD / "tidy"
SETTINGS = ROOT / ".clang-tidy"
# Clang refuses GCC's precompiled headers, and these options of its optimiser.
GCC_ONLY = re.compile(r"-f(vect-cost-model=.+|peel-loops|no-tree-loop-distribute-patterns)|-Winvalid-pch|--param=.+")
# readability-duplicate-include starts afresh after this.
BETWEEN_SOURCES = "#undef WG_NEXT_SOURCE\n"


@dataclass(frozen=True)
class Unit:
    """Sources of one folder that are compiled together."""

    sources: tuple[Path, ...]
    flags: tuple[str, ...]


def flags_of(command: str) -> tuple[str, ...]:
    words = iter(shlex.split(command)[1:])
    flags = []
    for word in words:
        if word in ("-o", "-c", "-include"):
            next(words)
        elif not GCC_ONLY.fullmatch(word):
            flags.append(word)
    return tuple(flags)


def units() -> list[Unit]:
    found = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        files = [Path(entry["file"])]
        if files[0].parent.name == "Unity":
            files = [Path(name) for name in re.findall(r'^#include "(.+)"', files[0].read_text(), re.MULTILINE)]
        resolved = (file.resolve() for file in files)
        ours = tuple(file for file in resolved if file.is_relative_to(ROOT) and not file.is_relative_to(BUILD))
        if ours:
            found[ours] = Unit(ours, flags_of(entry["command"]))
    return list(found.values())


@functools.cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else ""


def state_of(tool: str, unit: Unit, headers: Path) -> str:
    """Changes whenever the verdict could. `headers` is the dependency file of the unit's last check."""
    included = re.findall(r"(?:\\.|[^\s\\])+", headers.read_text()) if headers.exists() else []
    inputs = [SETTINGS, Path(__file__), *unit.sources, *(Path(re.sub(r"\\(.)", r"\1", name)) for name in included)]
    return hashlib.sha256(repr((tool, unit, [digest(path) for path in inputs])).encode()).hexdigest()


def check(tool: str, unit: Unit) -> str:
    """What clang-tidy objects to."""
    pasted = WORK / "_".join(unit.sources[0].relative_to(ROOT).parts)
    headers, passed = Path(f"{pasted}.d"), Path(f"{pasted}.passed")
    text, starts = "", []
    for source in unit.sources:
        starts.append(text.count("\n"))
        text += source.read_text() + BETWEEN_SOURCES
    pasted.write_text(text)
    if passed.exists() and passed.read_text() == state_of(tool, unit, headers):
        return ""

    flags = [*unit.flags, f"-iquote{unit.sources[0].parent}", f"-Wp,-MD,{headers.name}"]
    command = [tool, "--quiet", f"--config-file={SETTINGS}", str(pasted), "--", *flags]
    done = subprocess.run(command, cwd=WORK, capture_output=True, text=True, errors="replace")
    if done.returncode == 0:
        if headers.exists():
            passed.write_text(state_of(tool, unit, headers))
        return ""

    def true_place(place: re.Match[str]) -> str:
        index = bisect.bisect_left(starts, int(place[1])) - 1
        return f"{unit.sources[index]}:{int(place[1]) - starts[index]}"

    objections = re.sub(rf"{re.escape(str(pasted))}:(\d+)", true_place, done.stdout)
    # The excerpts are numbered by the lines of the pasted file.
    return re.sub(r"(?m)^ *\d* \|", "    |", objections) or f"{unit.sources[0].parent}: {done.stderr}\n"


def main(tool: str, *paths: str) -> int:
    WORK.mkdir(exist_ok=True)
    tool = os.path.abspath(tool) if os.sep in tool else tool
    wanted = [Path(path).resolve() for path in paths] or [ROOT]
    chosen = [unit for unit in units() if any(s.is_relative_to(path) for s in unit.sources for path in wanted)]
    # The largest start first, so that no core waits at the end.
    chosen.sort(key=lambda unit: -sum(source.stat().st_size for source in unit.sources))
    failures = 0
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for objections in pool.map(functools.partial(check, tool), chosen):
            print(objections, end="", flush=True)
            failures += bool(objections)
    files = sum(len(unit.sources) for unit in chosen)
    print(f"clang-tidy: {len(chosen) - failures} of {len(chosen)} units pass, which hold {files} files")
    return 1 if failures or not chosen else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
