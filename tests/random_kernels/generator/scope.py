"""What a statement may rely on at one place in a function. These rules make a kernel correct by construction.

- A variable is in scope only where every path has set it. A value that nothing has read is folded into the thread's
  checksum, `%sum`, before it is lost.
- A region is in scope only while it is initialised and no other thread can write it, and is writable only while no
  other can read it.
- Where there is company, no jump can skip a collective or a barrier: `escapes` is empty.
"""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from generator.listing import VARIABLES, Listing, bits_of
from generator.plan import Company, Family, Plan

MOST_VARIABLES = 7  # of one width. Older ones drop out, so that their rows can be used again


@dataclass(frozen=True)
class Region:
    space: str  # empty for a generic address
    base: str  # a symbol or a 64-bit register, aligned to `size` or to 16
    size: int  # a power of two
    writable: bool = False
    never_written: bool = False


@dataclass
class Scope:
    plan: Plan
    code: Listing
    statements: Sequence["Statement"]
    family: Family | None  # of this function; None in the kernel
    company: Company
    may_exit: bool
    members: str = ""  # with any company, the mask of its lanes
    variables: dict[int, list[str]] = field(default_factory=lambda: {bits: [] for bits in VARIABLES})
    regions: tuple[Region, ...] = ()
    uniforms: tuple[str, ...] = ("%block",)  # equal in all threads of the block that are here together
    escapes: tuple[str, ...] = ()  # labels that a thread may jump to
    early_return: Callable[["Scope"], None] | None = None
    shared_counters: bool = False  # whether atomics may update them now
    repeats: int = 1  # how often the loops around this place can run it
    room: int = 0  # how many statements the one being written may hold

    def __post_init__(self) -> None:
        self.dice = self.code.dice
        self._last_read = ""

    def nested(self, company: Company | None = None, members: str = "") -> "Scope":
        inner = copy.copy(self)
        inner.variables = {bits: list(names) for bits, names in self.variables.items()}
        inner.company = self.company if company is None else min(company, self.company)
        inner.members = members or self.members
        return inner

    def fill(self, count: int) -> None:
        """Writes `count` statements, those inside others included."""
        while count > 0:
            self.room = self.dice.below(min(count, 16))
            statement = self.dice.pick(self.statements)
            if self.company >= statement.needs and self.room >= statement.least_room and statement.fits(self):
                count -= 1 + (self.room if statement.least_room else 0)
                statement.write(self)

    def finish(self, count: int) -> None:
        """Writes the last statements of this scope."""
        self.fill(count)
        for names in self.variables.values():
            for name in names:
                self.save(name)
        self.code.emit(f"shf.l.wrap.b32 %sum, %sum, %sum, {self.dice.between(1, 31)}", "%sum")

    def fold(self, value: str, bits: int) -> None:
        if bits == 1:
            self.code.emit(f"@{value} xor.b32 %sum, %sum, {self.dice.word():#x}")
            return
        words = [self.code.compute("cvt.u32.u16", 32, value) if bits == 16 else value]
        if bits == 64:
            words = [self.code.temporary(32), self.code.temporary(32)]
            self.code.emit(f"mov.b64 {vector(words)}, {value}")
        for word in words:
            self.code.emit(f"mad.lo.u32 %sum, %sum, {self.dice.word() | 1:#x}, {word}")

    def save(self, variable: str) -> None:
        if variable in self.code.unread:
            self.code.unread.remove(variable)
            self.fold(variable, bits_of(variable))

    def source(self, bits: int) -> str:
        if bits == 32 and self.dice.one_in(5):
            return "%sum"
        self._last_read = self.dice.pick(self.variables[bits])
        if not self.dice.one_in(3):  # its reader may drop some of its bits
            self.code.unread.discard(self._last_read)
        return self._last_read

    def operand(self, bits: int) -> str:
        return self.dice.literal(bits) if bits > 1 and self.dice.one_in(4) else self.source(bits)

    def masked(self, mask: int) -> str:
        """A temporary that differs between lanes, and has no bits outside `mask`."""
        mixed = self.code.compute("add.u32", 32, self.dice.pick(self.variables[32]), "%sum")
        return self.code.compute("and.b32", 32, mixed, mask)

    def uniform(self, mask: int) -> str:
        factor, addend = self.dice.word() | 1, self.dice.word()
        mixed = self.code.compute("mad.lo.u32", 32, self.dice.pick(self.uniforms), factor, addend)
        return self.code.compute("and.b32", 32, self.code.compute("shr.u32", 32, mixed, 16), mask)

    def condition(self) -> str:
        """A predicate that may split a warp, or a block between its warps."""
        kind = self.dice.below(4)
        if kind == 0:
            return self.source(1)
        if kind == 1:
            limit = self.dice.pick((1, 3, 16, 32, self.dice.below(self.plan.block_threads + 1)))
            return self.code.compute(self.dice.spell("setp.{lt,ge}.u32"), 1, "%rank", limit)
        return self.code.compute(self.dice.spell("setp.{eq,ne}.u32"), 1, self.masked(self.dice.pick((1, 4, 6))), 0)

    def guard(self) -> str:
        """Mostly nothing, or else the prefix of a predicated instruction."""
        return f"@{self.dice.pick(('', '!'))}{self.source(1)} " if self.dice.one_in(5) else ""

    def fresh(self, bits: int) -> str:
        """A variable that is not in scope until `admit`."""
        return self.code.name(VARIABLES[bits])

    def admit(self, *variables: str) -> None:
        for variable in variables:
            names = self.variables[bits_of(variable)]
            if variable in names:
                continue
            if len(names) >= MOST_VARIABLES:
                self.save(names.pop(self.dice.below(len(names))))
            names.append(variable)

    def target(self, bits: int, guarded: bool = False) -> str:
        """A variable to overwrite, which is often the last source, or a fresh one."""
        names = self.variables[bits]
        if not guarded and (not names or self.dice.one_in(2)):
            return self.fresh(bits)
        name = self._last_read if self._last_read in names and self.dice.one_in(2) else self.dice.pick(names)
        self.save(name)
        return name

    def targets(self, bits: int, count: int, guarded: bool = False) -> list[str]:
        """Distinct ones. Any that would repeat is a temporary, which nothing reads."""
        names: list[str] = []
        for _ in range(count):
            name = self.target(bits, guarded)
            names.append(self.code.temporary(bits) if name in names else name)
        return names

    def define(self, line: str, *results: str) -> None:
        variables = [name for name in results if bits_of(name) and name != "%sum"]
        self.code.emit(line, *variables)
        self.admit(*variables)

    def assign(self, opcode: str, bits: int, *operands: str | int, guard: str | None = None) -> None:
        """Emits an instruction whose result is a variable. Unless `guard` is given, it may get one."""
        guard = self.guard() if guard is None else guard
        result = self.target(bits, bool(guard))
        self.define(f"{guard}{opcode} {result}, {', '.join(map(str, operands))}", result)


@dataclass(frozen=True)
class Statement:
    write: Callable[[Scope], None]
    weight: int
    needs: Company = Company.NONE
    least_room: int = 0  # above 0 for one that holds others
    fits: Callable[[Scope], bool] = lambda _: True


def vector(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else "{" + ", ".join(names) + "}"
