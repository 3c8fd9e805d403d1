"""The file of recorded digests, and the lines that the runner prints, which have the same form."""

import hashlib
from pathlib import Path
from typing import NamedTuple

RECORDED = Path(__file__).with_name("recorded.txt")


class Digests(NamedTuple):
    kernel: str
    result: str


def digest(buffer: bytes) -> str:
    return hashlib.sha256(buffer).hexdigest()[:12]


def parse(text: str) -> dict[int, Digests]:
    """Lines of `SEED KERNEL RESULT`. Those that start with # are comments."""
    rows = (line.split() for line in text.splitlines() if not line.startswith("#"))
    return {int(seed): Digests(kernel, result) for seed, kernel, result in rows}


def seeds(text: str) -> range:
    """`7`, or `FIRST:END`, or `FIRST:END:STEP`, where END is not included."""
    numbers = [int(part) for part in text.split(":")]
    if len(numbers) > 3:
        raise ValueError(text)
    return range(*numbers) if len(numbers) > 1 else range(numbers[0], numbers[0] + 1)
