"""The JSON report as typed values. docs/reference/running.md describes the fields."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, field
from typing import Any

KINDS = (
    "out-of-bounds",
    "use-after-free",
    "misaligned",
    "invalid-free",
    "leak",
    "uninitialized-read",
    "data-race",
    "stream-race",
    "barrier-error",
    "deadlock",
    "api-error",
    "assertion",
    "mismatch",
    "non-finite",
    "integer-overflow",
    "overwritten-tensor",
)


@dataclass(frozen=True)
class Frame:
    file: str
    line: int
    function: str


@dataclass(frozen=True)
class Site:
    """One place in a finding's story. Its stack has the innermost frame first."""

    role: str
    label: str
    stack: tuple[Frame, ...]


@dataclass(frozen=True)
class Finding:
    kind: str
    severity: str
    message: str
    kernel: str
    count: int
    sites: tuple[Site, ...]
    why: str
    notes: tuple[str, ...]
    help: str


def _site(site: dict[str, Any]) -> Site:
    stack = tuple(Frame(frame["file"], frame["line"], frame["function"]) for frame in site["stack"])
    return Site(site["role"], site["label"], stack)


def _finding(finding: dict[str, Any]) -> Finding:
    plain = {key: finding[key] for key in ("kind", "severity", "message", "kernel", "count", "why", "help")}
    return Finding(**plain, sites=tuple(map(_site, finding["sites"])), notes=tuple(finding["notes"]))


@dataclass(frozen=True)
class Report:
    """`incomplete` says why `complete` is false, and `document` is the whole JSON."""

    complete: bool
    findings: tuple[Finding, ...]
    incomplete: tuple[str, ...]
    notes: tuple[str, ...]
    launches: int
    document: dict[str, Any] = field(repr=False)

    @property
    def clean(self) -> bool:
        """Whether all was checked and nothing found, not even a warning."""
        return self.complete and not self.findings

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Report:
        """Reads what `--json` wrote. Raises ValueError if the file holds something else."""
        with open(path, encoding="utf-8") as file:
            try:
                document = json.load(file)
                if document["format"] != 1:
                    raise ValueError(f"its format is {document['format']}")
                return cls(
                    complete=document["complete"],
                    findings=tuple(map(_finding, document["findings"])),
                    incomplete=tuple(reason["message"] for reason in document["incomplete"]),
                    notes=tuple(document["notes"]),
                    launches=document["stats"]["launches"],
                    document=document,
                )
            except (KeyError, TypeError, ValueError) as error:
                raise ValueError(f"{os.fspath(path)} is no report that this warpgrind can read: {error}") from None
