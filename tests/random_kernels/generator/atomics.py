"""Atomics whose outcome does not depend on the order of the threads."""

from generator.memory import address, writable
from generator.plan import COUNTERS, LOCK, Company
from generator.scope import Region, Scope, Statement

ANY_OPERATION = ("add.u{32,64}", "{min,max}.{u,s}{32,64}", "{and,or,xor,exch,cas}.b{32,64}", "{inc,dec}.u32")


def _add_by_swapping(scope: Scope, space: str, place: str) -> None:
    code, again = scope.code, scope.code.label()
    addend = scope.source(32)
    guess = code.compute(f"ld.relaxed.gpu{space}.u32", 32, place)
    code.place(again)
    seen = code.compute(f"atom{space}.cas.b32", 32, place, guess, code.compute("add.u32", 32, guess, addend))
    failed = code.compute("setp.ne.u32", 1, seen, guess)
    code.emit(f"mov.u32 {guess}, {seen}")
    code.emit(f"@{failed} bra {again}")


def count(scope: Scope) -> None:
    """Updates a counter that many threads share. What it held before is not used."""
    dice, code = scope.dice, scope.code
    index = dice.below(len(scope.plan.counters))
    operation = scope.plan.counters[index]
    if scope.shared_counters and not dice.one_in(4):
        space, place = ".shared", f"[counters+{8 * index}]"
    else:
        space, place = ".global", f"[%buffer+{COUNTERS + 8 * index}]"
    if operation == "cas.b32":
        if scope.repeats <= 4:
            _add_by_swapping(scope, space, place)
        return
    bits = int(operation[-2:])
    if operation == "add.f32":
        value = code.compute("cvt.rn.f32.u32", 32, scope.masked(3))
    else:
        value = "1000" if operation[:3] in ("inc", "dec") else scope.source(bits)
    if dice.one_in(2):
        code.emit(f"{scope.guard()}red{space}.{operation} {place}, {value}")
    else:
        order = dice.spell("{,.relaxed,.acq_rel}{,.gpu,.sys}")
        code.emit(f"{scope.guard()}atom{order}{space}.{operation} {code.temporary(bits)}, {place}, {value}")


def _own_regions(scope: Scope) -> list[Region]:
    return [region for region in writable(scope, 8) if region.space in ("global", "shared")]


def update_own(scope: Scope) -> None:
    """No other thread comes here, so any operation will do, and its result counts."""
    operation = scope.dice.spell(scope.dice.pick(ANY_OPERATION))
    bits = int(operation[-2:])
    space, place = address(scope, scope.dice.pick(_own_regions(scope)), bits // 8)
    operands = [scope.source(bits)]
    if operation.startswith("cas"):
        held = scope.code.compute(f"ld{space}.b{bits}", bits, place)
        operands.insert(0, scope.code.compute(f"selp.b{bits}", bits, held, scope.source(bits), scope.source(1)))
    scope.assign(f"atom{space}.{operation}", bits, place, *operands)


def add_under_lock(scope: Scope) -> None:
    """Lanes of one warp wait for each other here."""
    code, again, done = scope.code, scope.code.label(), scope.code.label()
    code.emit(f"@{code.compute('setp.ne.u32', 1, scope.masked(7), 0)} bra {done}")
    code.place(again)
    held = code.compute("atom.acquire.gpu.global.cas.b32", 32, f"[%buffer+{LOCK}]", 0, 1)
    code.emit(f"@{code.compute('setp.ne.u32', 1, held, 0)} bra {again}")
    total = code.compute("add.u32", 32, code.compute("ld.global.u32", 32, f"[%buffer+{LOCK + 4}]"), scope.source(32))
    code.emit(f"st.global.u32 [%buffer+{LOCK + 4}], {total}")
    code.emit(f"st.release.gpu.global.u32 [%buffer+{LOCK}], 0")
    code.place(done)
    if scope.company >= Company.LANES:  # spinning can leave them apart, and an aligned barrier may follow
        code.emit(f"bar.warp.sync {scope.members}")


STATEMENTS = (
    Statement(count, 3),
    Statement(update_own, 2, fits=lambda scope: bool(_own_regions(scope))),
    Statement(add_under_lock, 1, fits=lambda scope: scope.repeats <= 4 and scope.family is None),
)
