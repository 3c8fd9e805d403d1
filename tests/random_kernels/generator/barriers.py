"""Barriers of the whole block, and the data that threads exchange across them."""

from generator import atomics
from generator.memory import load_from, store_to
from generator.plan import COUNTER_BYTES, Company
from generator.scope import Region, Scope, Statement


def barrier(scope: Scope) -> None:
    dice, code = scope.dice, scope.code
    kind = dice.below(6)
    if kind == 0:
        scope.assign("bar.red.popc.u32", 32, 0, scope.condition(), guard="")
    elif kind == 1:
        scope.assign(dice.spell("bar.red.{and,or}.pred"), 1, 0, dice.pick(("", "!")) + scope.condition(), guard="")
    elif kind == 2 and not scope.plan.exits and scope.plan.block_threads % 32 == 0:
        code.emit(f"bar.sync {dice.between(1, 15)}, {scope.plan.block_threads}")
    elif kind == 3:  # without .aligned, threads may arrive at different instructions
        other, end = code.label(), code.label()
        code.emit(f"@{scope.condition()} bra {other}")
        code.emit("barrier.sync 0")
        scope.fold(scope.source(32), 32)
        code.end_block(f"bra {end}")
        code.place(other)
        scope.fold(scope.source(32), 32)
        code.emit("barrier.sync 0")
        code.place(end)
    else:
        code.emit(dice.spell("{bar.sync,barrier.sync,barrier.sync.aligned} 0"))


def slot(scope: Scope, space: str, rank: str, writable: bool = False) -> Region:
    """The part of a tile that belongs to one thread of this block."""
    plan, code = scope.plan, scope.code
    if space == "shared":
        start = code.compute("mov.u64", 64, "tile")
    else:
        start = code.compute("add.u64", 64, "%buffer", plan.global_tile)
        rank = code.compute("mad.lo.u32", 32, "%block", plan.block_threads, rank)
    return Region(space, code.compute("mad.wide.u32", 64, rank, plan.slot_bytes, start), plan.slot_bytes, writable)


def _phase(scope: Scope, *regions: Region) -> Scope:
    """No thread exits here, since only the next barrier orders its accesses."""
    inner = scope.nested(Company.LANES)
    inner.regions += regions * 2
    inner.may_exit = False
    return inner


def exchange(scope: Scope) -> None:
    """Each thread writes its own slot and updates the counters. After a barrier, it reads those and another's slot."""
    dice, code = scope.dice, scope.code
    space, first = dice.pick(("shared", "shared", "global")), dice.below(scope.room + 1)
    own = slot(scope, space, "%rank", writable=True)
    writing = _phase(scope, own)
    writing.shared_counters = True
    store_to(writing, own)
    atomics.count(writing)
    writing.finish(first)
    barrier(scope)
    other = slot(scope, space, code.compute("rem.u32", 32, scope.masked(0xFFFF), scope.plan.block_threads))
    counters = Region("shared", "counters", COUNTER_BYTES)
    reading = _phase(scope, other, counters)
    load_from(reading, other)
    load_from(reading, counters)
    reading.finish(scope.room - first)
    barrier(scope)


STATEMENTS = (Statement(barrier, 2, Company.BLOCK), Statement(exchange, 8, Company.BLOCK, least_room=1))
