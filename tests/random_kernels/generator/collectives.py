"""Shuffles, votes, matches and reductions. Masks come from votes, since the manual leaves `activemask` open."""

from generator.plan import Company
from generator.scope import Scope, Statement

WHOLE_WARP = "0xffffffff"


def ballot(scope: Scope, predicate: str) -> str:
    """The members for which the predicate holds."""
    votes = scope.code.compute("vote.sync.ballot.b32", 32, predicate, scope.members)
    return scope.code.compute("and.b32", 32, votes, scope.members)


def _present(scope: Scope, lane: str) -> str:
    """Whether a lane is a member that has not exited."""
    code = scope.code
    live = ballot(scope, code.compute("setp.lt.u32", 1, "%lane", 32)) if scope.plan.exits else scope.members
    return code.compute("setp.ne.u32", 1, code.compute("and.b32", 32, code.compute("shr.u32", 32, live, lane), 1), 0)


def _shuffle_operands(scope: Scope, mode: str, segments: int) -> str:
    """The second and third sources of a shuffle that reads no absent lane."""
    code = scope.code
    step = str(scope.dice.below(32)) if scope.dice.one_in(2) else scope.masked(31)
    if scope.members != WHOLE_WARP or scope.plan.exits:
        if mode == "idx":
            lane = code.compute("lop3.b32", 32, "%lane", step, segments, "0xe4")  # the bits of the segment are its own
        else:
            lane = code.compute({"up": "sub.u32", "down": "add.u32", "bfly": "xor.b32"}[mode], 32, "%lane", step)
        step = code.compute("selp.b32", 32, step, "%lane" if mode == "idx" else 0, _present(scope, lane))
    return f"{step}, {segments << 8 | (0 if mode == 'up' else 31):#x}"


def shuffle(scope: Scope) -> None:
    mode = scope.dice.pick(("up", "down", "bfly", "idx"))
    operands = _shuffle_operands(scope, mode, scope.dice.pick((0, 0, 16, 24)))
    source = scope.source(32)
    results = [scope.target(32), *([scope.target(1)] if scope.dice.one_in(3) else [])]
    scope.define(f"shfl.sync.{mode}.b32 {'|'.join(results)}, {source}, {operands}, {scope.members}", *results)


def shuffle_apart(scope: Scope) -> None:
    """Lanes meet in a shuffle from two different instructions."""
    code, other, end = scope.code, scope.code.label(), scope.code.label()
    operands, result = f"{_shuffle_operands(scope, 'bfly', 0)}, {scope.members}", scope.fresh(32)
    code.emit(f"@{scope.condition()} bra {other}")
    code.emit(f"shfl.sync.bfly.b32 {result}, {scope.source(32)}, {operands}", result)
    code.end_block(f"bra {end}")
    code.place(other)
    code.emit(f"shfl.sync.bfly.b32 {result}, {scope.source(32)}, {operands}", result)
    code.place(end)
    scope.admit(result)


def combine(scope: Scope) -> None:
    dice, guard, members = scope.dice, "", scope.members
    if dice.one_in(4):
        chosen = scope.condition()
        guard, members = f"@{chosen} ", ballot(scope, chosen)
    kind = dice.below(4)
    if kind == 0:
        vote = dice.pick(("", "!")) + scope.condition()
        scope.assign(dice.spell("vote.sync.{all,any,uni}.pred"), 1, vote, members, guard=guard)
    elif kind == 1:
        scope.assign("mov.b32", 32, ballot(scope, scope.condition()))
    elif kind == 2:
        key = scope.masked(dice.pick((0, 1, 7)))
        scope.assign(dice.spell("match.{any,any,all}.sync.b32"), 32, key, members, guard=guard)
    else:
        opcode = dice.spell("redux.sync.{add.u32,add.s32,min.u32,min.s32,max.u32,max.s32,and.b32,or.b32,xor.b32}")
        scope.assign(opcode, 32, scope.source(32), members, guard=guard)


def pass_through_shared(scope: Scope) -> None:
    code = scope.code
    partner = scope.masked(31)
    partner = code.compute("selp.b32", 32, partner, "%lane", _present(scope, partner))
    own = code.compute("mad.lo.u32", 32, "%rank", 4, code.compute("mov.u32", 32, "mailboxes"))
    other = code.compute("mad.lo.u32", 32, code.compute("sub.u32", 32, partner, "%lane"), 4, own)
    code.emit(f"st.shared.u32 [{own}], {scope.source(32)}")
    code.emit(f"bar.warp.sync {scope.members}")
    scope.assign("ld.shared.u32", 32, f"[{other}]")
    code.emit(f"bar.warp.sync {scope.members}")


STATEMENTS = (
    Statement(shuffle, 5, Company.LANES),
    Statement(shuffle_apart, 1, Company.LANES),
    Statement(combine, 5, Company.LANES),
    Statement(pass_through_shared, 2, Company.LANES),
)
