"""Seeded choices. They come from SHAKE128, so no release of Python can change them."""

import hashlib
import itertools
import re
import struct
from collections.abc import Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")
CHOICE = re.compile(r"\{([^}]*)\}")


def noise(label: str, size: int) -> bytes:
    return hashlib.shake_128(label.encode()).digest(size)


def _words(seed: int) -> Iterator[int]:
    for block in itertools.count():
        yield from struct.unpack("<1024I", noise(f"{seed} {block}", 4096))


class Dice:
    def __init__(self, seed: int) -> None:
        self.word = _words(seed).__next__

    def below(self, end: int) -> int:
        return self.word() % end

    def between(self, low: int, high: int) -> int:
        return low + self.word() % (high - low + 1)

    def one_in(self, count: int) -> bool:
        return self.word() % count == 0

    def pick(self, choices: Sequence[T]) -> T:
        return choices[self.word() % len(choices)]

    def spell(self, pattern: str) -> str:
        """Takes one of the alternatives in each pair of braces: `mul.{lo,hi}`."""
        return CHOICE.sub(lambda choice: self.pick(choice[1].split(",")), pattern)

    def literal(self, bits: int) -> str:
        """An integer, which is often small or at an edge of its type."""
        kind = self.below(4)
        if kind == 0:
            return str(self.between(1, 40))
        if kind == 1:
            return hex((1 << self.between(1, bits)) - 1 if self.one_in(2) else 1 << self.below(bits))
        return hex((self.word() << 32 | self.word()) >> (64 - bits))
