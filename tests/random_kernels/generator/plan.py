"""What all functions of one kernel agree on: the launch, the layout of its buffer, and who can be called."""

import enum
import math
from dataclasses import dataclass, field

from generator.dice import Dice

Shape = tuple[int, int, int]

BLOCKS: tuple[Shape, ...] = (
    *((32, 1, 1), (64, 1, 1), (96, 1, 1), (128, 1, 1), (8, 4, 2), (4, 4, 4), (16, 2, 3), (2, 16, 1)),
    *((1, 1, 1), (7, 1, 1), (33, 1, 1), (50, 1, 1), (5, 3, 4), (3, 7, 5), (1, 9, 5), (13, 5, 1)),
)
GRIDS: tuple[Shape, ...] = ((1, 1, 1), (1, 1, 1), (2, 1, 1), (3, 1, 1), (1, 2, 1), (1, 1, 2), (2, 1, 2), (2, 2, 2))
MOST_THREADS = 400

# Offsets in the buffer. The parts for each thread follow them.
INPUT, INPUT_BYTES = 0, 1024
COUNTERS, COUNTER_BYTES = 1024, 64
LOCK = 1088  # and after it, the word that it guards
RESULTS = 1152

ARGUMENT_BYTES = 32  # of the structure that the kernel takes by value
TABLE_BYTES = 64


class Company(enum.IntEnum):
    """Which other threads are sure to come to the same place, unless they exit."""

    NONE = 0
    LANES = 1
    BLOCK = 2


@dataclass
class Family:
    """Functions with one signature. Beside the buffer and the checksum, each takes a pointer and a depth."""

    names: list[str]
    needs: Company
    recursive: bool
    exits: bool
    in_registers: bool  # scalars are passed in .reg, not .param
    scalars: list[int]  # the bits of each further argument
    structure_bytes: int  # of an argument by value, or 0
    returns_structure: bool


@dataclass
class Plan:
    grid: Shape
    block: Shape
    exits: bool  # whether threads may leave early
    slot_bytes: int  # what a thread owns of each array
    dynamic_shared: bool
    counters: list[str]  # the one operation that each counter allows
    families: list[Family] = field(default_factory=list)

    @property
    def block_threads(self) -> int:
        return math.prod(self.block)

    @property
    def threads(self) -> int:
        return self.block_threads * math.prod(self.grid)

    @property
    def recurses(self) -> bool:
        return any(family.recursive for family in self.families)

    @property
    def slots(self) -> int:
        """The offset of the threads' own global memory."""
        return RESULTS + (8 * self.threads + 63) // 64 * 64

    @property
    def global_tile(self) -> int:
        return self.slots + self.slot_bytes * self.threads

    @property
    def buffer_bytes(self) -> int:
        return self.global_tile + self.slot_bytes * self.threads

    def describe(self, offset: int) -> str:
        """Names the word at an offset of the buffer."""
        for name, start in (("slot in the global tile", self.global_tile), ("own global memory", self.slots)):
            if offset >= start:
                thread, byte = divmod(offset - start, self.slot_bytes)
                return f"byte {byte} of thread {thread}'s {name}"
        if offset >= RESULTS:
            thread, byte = divmod(offset - RESULTS, 8)
            return f"thread {thread}'s {'mark of where it ended' if byte else 'checksum'}"
        if offset >= LOCK:
            return "the lock" if offset == LOCK else "the word under the lock"
        if offset >= COUNTERS:
            return f"the counter for {self.counters[(offset - COUNTERS) // 8]}"
        return f"byte {offset} of the input"


def make_plan(dice: Dice) -> Plan:
    block, grid = dice.pick(BLOCKS), dice.pick(GRIDS)
    while math.prod(block) * math.prod(grid) > MOST_THREADS:
        grid = dice.pick(GRIDS)
    # Any number of these, in any order, leave the same value. The first counter sums small integers from zero.
    commuting = ("add.u32", "add.u64", "{min,max}.{u,s}{32,64}", "{and,or,xor}.b{32,64}", "{inc,dec}.u32")
    counters = ["add.f32", "cas.b32", *(dice.spell(dice.pick(commuting)) for _ in range(COUNTER_BYTES // 8 - 2))]
    return Plan(grid, block, dice.one_in(3), dice.pick((4, 8, 16, 32)), dice.one_in(3), counters)
