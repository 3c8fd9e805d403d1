"""Triton's cubins are given their PTX. ptxas still runs, so its errors and register counts are the real ones."""

from __future__ import annotations

import functools
import zlib
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from warpgrind.adapters._carriers import carrier


def _lines_to_check(ptx: str) -> Iterator[str]:
    """One for each of Triton's, so that their numbers stay."""
    in_assembly = False
    for line in ptx.split("\n"):
        if line.endswith((" begin inline asm", " end inline asm")):
            in_assembly = line.endswith("begin inline asm")
        # LLVM counts on through inline assembly, as if its lines were the source's.
        yield "" if in_assembly and line.split(maxsplit=1)[:1] == [".loc"] else line


@functools.cache
def _revision() -> int:
    """Changes with the code that rewrites the PTX, whose results are cached."""
    return zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


def after_import(compiler: ModuleType) -> None:
    backend = compiler.CUDABackend
    assemble, describe = backend.make_cubin, backend.hash

    def make_cubin(self: Any, src: str, metadata: dict[str, Any], *rest: Any, **keywords: Any) -> bytes:
        ptx = "\n".join(_lines_to_check(src))
        return carrier(assemble(self, src, metadata, *rest, **keywords), ptx.encode())

    backend.make_cubin = make_cubin
    # This is part of a kernel's key in every kind of cache, remote ones included.
    backend.hash = lambda self: f"{describe(self)}-warpgrind-{_revision()}"
