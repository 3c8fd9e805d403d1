"""nvcc and warpgrind, as tests call them."""

import fcntl
import functools
import hashlib
import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("WARPGRIND_BUILD", ROOT / "build")).resolve()
WARPGRIND = Path(os.environ.get("WARPGRIND", BUILD / "bin" / "warpgrind")).resolve()
CACHE = BUILD / "e2e"

Word = str | Path
Finding = dict[str, Any]


@functools.cache
def nvcc() -> str:
    """The compiler that the build was configured with, or else the one on PATH."""
    cache = BUILD / "CMakeCache.txt"
    configured = re.search(r"^WARPGRIND_NVCC:\w+=(/.+)$", cache.read_text() if cache.exists() else "", re.MULTILINE)
    found = configured[1] if configured else shutil.which("nvcc")
    if not found:
        raise RuntimeError("no nvcc: run `make test`, which installs one")
    return found


@functools.cache
def _nvcc_version() -> bytes:
    return subprocess.run([nvcc(), "--version"], capture_output=True, check=True).stdout


def _with_includes(source: Path, seen: dict[Path, bytes]) -> dict[Path, bytes]:
    if source not in seen and source.is_file():
        seen[source] = source.read_bytes()
        for name in re.findall(rb'^\s*#\s*include\s*"([^"]+)"', seen[source], re.MULTILINE):
            _with_includes((source.parent / os.fsdecode(name)).resolve(), seen)
    return seen


def compile_cuda(source: Path, *flags: Word, defaults: bool = True) -> Path:
    """Compiles `source` in its folder, once for each content and set of flags, and returns the result.

    The defaults are C++17, host and device line information, and sm_90 unless `flags` name an architecture.
    """
    source = source.resolve()
    words = [str(flag) for flag in flags]
    if defaults:
        named = any(word.startswith(("-arch", "-gencode")) for word in words)
        words = ["-std=c++17", "-w", "-g", *([] if "-G" in words else ["-lineinfo"]), *words]
        words += [] if named else ["-arch=sm_90"]
    inputs: dict[Path, bytes] = {}
    for path in (source, *(source.parent / word for word in words if word.endswith((".cu", ".cpp", ".c", ".o")))):
        _with_includes(path.resolve(), inputs)
    key = hashlib.sha256(_nvcc_version() + repr((words, inputs)).encode()).hexdigest()[:16]

    output = CACHE / key / source.stem
    output.parent.mkdir(parents=True, exist_ok=True)
    with (output.parent / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not output.exists():
            partial = output.with_name(".partial")
            command = [nvcc(), str(source), *words, "-o", str(partial)]
            done = subprocess.run(command, cwd=source.parent, capture_output=True, text=True, errors="replace")
            if done.returncode != 0:
                raise AssertionError(f"{source.name} does not compile:\n{done.stdout}{done.stderr}")
            partial.rename(output)
        if any(path.stat().st_mtime > output.stat().st_mtime for path in inputs):
            output.touch()  # or warpgrind would say that the source has changed
    return output


@dataclass
class Run:
    """What one `warpgrind run` did. `report` is its JSON report, and is empty if it wrote none."""

    status: int
    stdout: str
    stderr: str
    report: dict[str, Any]

    @property
    def findings(self) -> list[Finding]:
        return list(self.report.get("findings", []))

    @property
    def kinds(self) -> list[str]:
        return sorted(finding["kind"] for finding in self.findings)

    @property
    def complete(self) -> bool:
        return self.report.get("complete") is True

    @property
    def clean(self) -> bool:
        return self.status == 0 and self.complete and not self.findings

    def __str__(self) -> str:
        return f"exit status {self.status}\n--- stdout\n{self.stdout}--- stderr\n{self.stderr}"


def run_warpgrind(
    program: Word,
    *arguments: Word,
    options: Sequence[Word] = (),
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    stdin: str = "",
    timeout: float = 120,
) -> Run:
    """Runs `program` under warpgrind with `options`. `env` adds to the environment."""
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "report.json"
        done = subprocess.run(
            [
                WARPGRIND,
                "run",
                "--json",
                path,
                "--timeout",
                str(timeout),
                "--progress=0",
                *options,
                "--",
                program,
                *arguments,
            ],
            env={**os.environ, **(env or {})},
            cwd=cwd,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=timeout + 30,
        )
        return Run(done.returncode, done.stdout, done.stderr, json.loads(path.read_text()) if path.exists() else {})


def lines_in(finding: Finding, source: Path) -> set[int]:
    """The lines of `source` in any stack of the finding."""
    frames = (frame for site in finding["sites"] for frame in site["stack"])
    return {frame["line"] for frame in frames if Path(frame["file"]).name == source.name}


def places_in(*sites: dict[str, Any]) -> set[tuple[str, int]]:
    """The name of the file and the line of each of their frames that has one."""
    return {(Path(frame["file"]).name, frame["line"]) for site in sites for frame in site["stack"] if frame["line"]}
