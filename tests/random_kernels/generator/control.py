"""Branches, loops, switches, irreducible graphs and early exits. Every loop counts down, so every kernel ends."""

from generator.collectives import ballot
from generator.plan import RESULTS, Company
from generator.scope import Scope, Statement

MOST_REPEATS = 64


def _company(scope: Scope) -> Company:
    """How much company a construct keeps: a uniform one all, and one that votes on its masks the lanes."""
    return min(scope.company, scope.dice.pick((Company.NONE, Company.NONE, Company.LANES, Company.BLOCK)))


def _shares(scope: Scope, count: int) -> list[int]:
    shares = [0] * count
    for _ in range(scope.room):
        shares[scope.dice.below(count)] += 1
    return shares


def _set(scope: Scope, variable: str) -> None:
    """Sets a variable that outlives the construct. Each path through it must do so."""
    scope.code.emit(f"xor.b32 {variable}, {scope.source(32)}, {scope.dice.literal(32)}", variable)


def _jump_by_table(scope: Scope, index: str, labels: list[str], uniform: bool = False) -> None:
    table = scope.code.label()
    scope.code.emit(f"{table}: .branchtargets {', '.join(labels)}")
    scope.code.end_block(f"brx.idx{'.uni' if uniform else ''} {index}, {table}")


def branch(scope: Scope) -> None:
    code, company = scope.code, _company(scope)
    taken = code.compute("setp.ne.u32", 1, scope.uniform(1), 0) if company == Company.BLOCK else scope.condition()
    masks = [ballot(scope, f"!{taken}"), ballot(scope, taken)] if company == Company.LANES else ["", ""]
    other, end = code.label(), code.label()
    code.emit(f"@{taken} bra{'.uni' if company == Company.BLOCK else ''} {other}")
    if scope.dice.one_in(2):
        scope.nested(company, masks[0]).finish(scope.room)
        code.place(other)
        return
    merged = scope.fresh(32)
    for mask, share, label in zip(masks, _shares(scope, 2), (other, end), strict=True):
        arm = scope.nested(company, mask)
        _set(arm, merged)
        arm.finish(share)
        if label != end:
            code.end_block(f"bra {end}")
        code.place(label)
    scope.admit(merged)


def switch(scope: Scope) -> None:
    """Cases may share a label or fall through, so groups with different masks can run one collective together."""
    dice, code, company = scope.dice, scope.code, _company(scope)
    size = dice.pick((2, 4, 8))
    index = scope.uniform(size - 1) if company == Company.BLOCK else scope.masked(size - 1)
    members = code.compute("match.any.sync.b32", 32, index, scope.members) if company == Company.LANES else ""
    cases, end, merged = [code.label() for _ in range(dice.between(2, 4))], code.label(), scope.fresh(32)
    table = [cases[i] if i < len(cases) else dice.pick(cases) for i in range(size)]
    _jump_by_table(scope, index, table, company == Company.BLOCK)
    for label, share in zip(cases, _shares(scope, len(cases)), strict=True):
        code.place(label)
        case = scope.nested(company, members)
        _set(case, merged)
        case.finish(share)
        if not dice.one_in(3):
            code.end_block(f"bra {end}")
    code.place(end)
    scope.admit(merged)


def loop(scope: Scope) -> None:
    dice, code, company = scope.dice, scope.code, _company(scope)
    head, latch, end = code.label(), code.label(), code.label()
    left = scope.uniform(3) if company == Company.BLOCK else scope.masked(3)
    body = scope.nested(company, code.compute("mov.b32", 32, scope.members) if company == Company.LANES else "")
    body.repeats *= 4
    if company == Company.BLOCK:
        body.uniforms += (left,)

    def count_down() -> str:
        code.emit(f"sub.s32 {left}, {left}, 1")
        goes_on = code.compute("setp.ge.s32", 1, left, 0)
        if company == Company.LANES:
            code.emit(f"mov.b32 {body.members}, {ballot(body, goes_on)}")
        return goes_on

    tests_first, last = dice.one_in(2), scope.fresh(32)
    if company == Company.NONE:
        body.escapes += (end, head if tests_first else latch)
    code.place(head)
    if tests_first:
        code.emit(f"@!{count_down()} bra {end}")
    # ptxas 13.0 would take a sum for a counter that cannot wrap.
    code.emit(f"xor.b32 {last}, {body.source(32)}, {left}", last)
    body.admit(last)
    body.finish(scope.room)
    code.place(latch)
    if tests_first:
        code.end_block(f"bra {head}")
    else:
        code.emit(f"@{count_down()} bra {head}")
    code.place(end)
    if not tests_first:
        scope.admit(last)


def maze(scope: Scope) -> None:
    """Blocks that jump to each other at random, and are entered at several, until the thread's fuel runs out."""
    dice, code = scope.dice, scope.code
    rooms, end = [code.label() for _ in range(dice.between(2, 4))], code.label()
    fuel = scope.masked(7)

    def go_on(here: Scope) -> None:
        if dice.one_in(3):
            _jump_by_table(here, here.masked(3), [dice.pick(rooms) for _ in range(4)])
        else:
            code.emit(f"@{here.condition()} bra {dice.pick(rooms)}")
            code.end_block(f"bra {dice.pick(rooms)}")

    go_on(scope)
    for label, share in zip(rooms, _shares(scope, len(rooms)), strict=True):
        room = scope.nested(Company.NONE)
        room.repeats *= 6
        room.escapes += (end, dice.pick(rooms))
        code.place(label)
        code.emit(f"sub.s32 {fuel}, {fuel}, 1")
        code.emit(f"@{code.compute('setp.lt.s32', 1, fuel, 0)} bra {end}")
        room.finish(share)
        go_on(room)
    code.place(end)


def escape(scope: Scope) -> None:
    """A break or continue, of any loop around this place."""
    scope.code.emit(f"@{scope.condition()} bra {scope.dice.pick(scope.escapes)}")


def return_early(scope: Scope) -> None:
    assert scope.early_return is not None
    stay = scope.code.label()
    scope.code.emit(f"@{scope.condition()} bra {stay}")
    scope.early_return(scope.nested())
    scope.code.place(stay)


def store_result(scope: Scope, guard: str = "") -> None:
    place = scope.code.compute("mad.wide.u32", 64, "%thread", 8, "%buffer")
    scope.code.emit(f"{guard}st.global.v2.u32 [{place}+{RESULTS}], {{%sum, {scope.dice.word():#x}}}")


def exit_early(scope: Scope) -> None:
    dice, code = scope.dice, scope.code
    if dice.one_in(3):  # the last threads, and so whole warps
        leaves = code.compute("setp.gt.u32", 1, "%rank", dice.between(scope.plan.block_threads // 3, 128))
    else:
        leaves = code.compute("setp.eq.u32", 1, scope.masked(7), 0)
    opcode = "exit" if scope.family else dice.pick(("exit", "ret"))
    if dice.one_in(2):
        store_result(scope, f"@{leaves} ")
        code.emit(f"@{leaves} {opcode}")
    else:
        stay = code.label()
        code.emit(f"@!{leaves} bra {stay}")
        store_result(scope)
        code.end_block(opcode)
        code.place(stay)


STATEMENTS = (
    Statement(branch, 8, least_room=1),
    Statement(switch, 3, least_room=2),
    Statement(loop, 8, least_room=2, fits=lambda scope: scope.repeats * 4 <= MOST_REPEATS),
    Statement(maze, 2, least_room=2, fits=lambda scope: scope.repeats * 6 <= MOST_REPEATS),
    Statement(escape, 8, fits=lambda scope: bool(scope.escapes)),
    Statement(return_early, 3, fits=lambda scope: scope.early_return is not None),
    Statement(exit_early, 4, fits=lambda scope: scope.may_exit),
)
