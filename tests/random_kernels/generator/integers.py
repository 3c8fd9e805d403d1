"""Integer arithmetic, predicates, packing and carry chains."""

from generator.scope import Scope, Statement, vector

# The opcode, the widths that # stands for, and the widths of the result and the sources. A `count` is below 64.
# ptxas 13.0 gets `add.sat` of a difference wrong, and a `field` that is a literal of 32 or more, so neither is here.
FORMS = (
    ("{add,sub,mul.lo,mul.hi,min,max}.{u,s}#", (16, 32, 32, 64), "# # #"),
    ("{add,sub}.{u,s}#", (16, 32, 64), "# # #"),
    ("mad.{lo,hi}.{u,s}#", (16, 32, 64), "# # # #"),
    ("mul.wide.{u,s}#", (16,), "32 # #"),
    ("mad.wide.{u,s}#", (32,), "64 # # 64"),
    ("{neg,abs}.s#", (16, 32, 64), "# #"),
    ("sad.{u,s}#", (32,), "# # # #"),
    ("mul24.{lo,hi}.{u,s}#", (32,), "# # #"),
    ("{dp4a,dp2a.lo,dp2a.hi}.{u,s}#.{u,s}#", (32,), "# # # #"),
    ("{and,or,xor,xor}.b#", (16, 32, 64), "# # #"),
    ("{not,mov}.b#", (16, 32, 64), "# #"),
    ("{shl.b,shr.u,shr.s}#", (16, 32, 64), "# # count"),
    ("shf.{l,r}.{wrap,clamp}.b#", (32,), "# # # count"),
    ("{popc.b,clz.b,bfind.u,bfind.s}#", (32, 64), "32 #"),
    ("brev.b#", (32, 64), "# #"),
    ("bfe.{u,s}#", (32, 64), "# # field field"),
    ("bfi.b#", (32, 64), "# # # field field"),
    ("prmt.b#", (32,), "# # # selector"),
    ("lop3.b#", (32,), "# # # # table"),
    ("selp.b#", (16, 32, 64), "# # # 1"),
    ("slct.b#.s32", (32, 64), "# # # 32"),
    ("setp.{lt,le,gt,ge,ne}.{u,s}#", (16, 32, 64), "1 # #"),
    ("setp.{lt,ge}.{and,or,xor}.{u,s}#", (32, 64), "1 # # 1"),
    ("set.{lt,ge}.u32.{u,s}#", (32, 64), "32 # #"),
    ("{and,or,xor}.pred", (1,), "1 1 1"),
    ("{not,mov}.pred", (1,), "1 1"),
)
SPECIAL = "%{tid.x,tid.y,tid.z,ntid.y,ctaid.x,ctaid.y,ctaid.z,nctaid.z,laneid,lanemask_lt,lanemask_ge,lanemask_eq}"


def _operand(scope: Scope, kind: str) -> str:
    if kind in ("count", "field"):
        literal = scope.dice.below(34 if kind == "count" else 32)
        return str(literal) if scope.dice.one_in(2) else scope.masked(scope.dice.pick((7, 31, 63)))
    if kind == "selector":
        return hex(scope.dice.below(1 << 16)) if scope.dice.one_in(2) else scope.masked(0xFFFF)
    return hex(scope.dice.below(256)) if kind == "table" else scope.operand(int(kind))


def arithmetic(scope: Scope) -> None:
    pattern, widths, shape = scope.dice.pick(FORMS)
    bits = str(scope.dice.pick(widths))
    result, first, *others = shape.replace("#", bits).split()
    operands = [scope.source(int(first)), *(_operand(scope, kind) for kind in others)]
    scope.assign(scope.dice.spell(pattern.replace("#", bits)), int(result), *operands)


def divide(scope: Scope) -> None:
    """The divisor is neither 0 nor -1. The manual leaves the remainder of negative numbers to the machine."""
    bits = scope.dice.pick((16, 32, 32, 64))
    divisor = str(scope.dice.between(2, 1000))
    if scope.dice.one_in(2):
        divisor = scope.code.compute(f"shr.s{bits}", bits, scope.source(bits), scope.dice.below(bits - 4))
        divisor = scope.code.compute(f"or.b{bits}", bits, scope.code.compute(f"and.b{bits}", bits, divisor, -3), 1)
    scope.assign(scope.dice.spell("{div.u,div.s,rem.u}") + str(bits), bits, scope.source(bits), divisor)


def convert(scope: Scope) -> None:
    """Either register may be wider than its type."""
    to, start = scope.dice.pick((8, 16, 32, 64)), scope.dice.pick((8, 16, 32, 64))
    opcode = scope.dice.spell(f"cvt{'{,.sat}' if to < start else ''}.{{u,s}}{to}.{{u,s}}{start}")
    scope.assign(opcode, holder(scope, to), scope.source(holder(scope, start)))


def holder(scope: Scope, bits: int) -> int:
    """The width of a register that can hold an integer of `bits`."""
    return max(bits, scope.dice.pick((16, 16, 32, 32, 64)))


def pack(scope: Scope) -> None:
    whole, part = scope.dice.pick(((32, 16), (64, 32), (64, 16)))
    if scope.dice.one_in(2):
        scope.assign(f"mov.b{whole}", whole, vector([scope.source(part) for _ in range(whole // part)]))
        return
    source, guard = scope.source(whole), scope.guard()
    parts = scope.targets(part, whole // part, bool(guard))
    scope.define(f"{guard}mov.b{whole} {vector(parts)}, {source}", *parts)


def compare_twice(scope: Scope) -> None:
    """Two results, one of which may be the third source, or the guard."""
    operands = f"{scope.source(32)}, {scope.operand(32)}, {scope.dice.pick(('', '!'))}{scope.source(1)}"
    guard = scope.guard()
    pair = scope.targets(1, 2, bool(guard))
    scope.define(f"{guard}{scope.dice.spell('setp.{lt,ge}.{and,or,xor}.{u,s}32')} {'|'.join(pair)}, {operands}", *pair)


def stir(scope: Scope) -> None:
    """Brings in new bits, since masks and comparisons wear variables down to constants."""
    value = scope.code.compute("mov.u32", 32, scope.dice.spell(SPECIAL))
    value = scope.code.compute("mad.lo.u32", 32, value, scope.dice.word() | 1, "%sum")
    bits = scope.dice.pick((1, 16, 32, 64))
    if bits == 1:
        scope.assign("setp.lt.s32", 1, value, 0)
    elif bits == 16:
        scope.assign("cvt.u16.u32", 16, value)
    else:
        scope.assign("mul.wide.u32" if bits == 64 else "xor.b32", bits, value, scope.dice.word())


def carry_chain(scope: Scope) -> None:
    """Other instructions stand between the links. Later links of 32 bits may be predicated: ptxas 13.0 fails on 64.

    Additions and subtractions do not share a flag: a GPU keeps a borrow inverted, which the manual does not say.
    """
    dice, bits = scope.dice, scope.dice.pick((32, 32, 64))
    subtracts, links = dice.one_in(3), dice.between(2, 4)
    for link in range(links):
        name, half = ("sub", "") if subtracts else dice.pick((("add", ""), ("add", ""), ("mad", ".lo"), ("mad", ".hi")))
        opcode = f"{name}{'c' if link else ''}{half}{'.cc' if link < links - 1 else ''}.u{bits}"
        operands = [scope.source(bits) for _ in range(3 if half else 2)]
        scope.assign(opcode, bits, *operands, guard=None if link and bits == 32 else "")
        if dice.one_in(4):
            arithmetic(scope)


def set_under_guards(scope: Scope) -> None:
    """A register that no unguarded instruction sets: each lane either sets it once, or never reads it."""
    bits = scope.dice.pick((32, 64))
    chosen = scope.code.compute("mov.pred", 1, scope.condition())
    value = scope.code.temporary(bits)
    scope.code.emit(f"@{chosen} add.u{bits} {value}, {scope.source(bits)}, {scope.operand(bits)}")
    scope.fill(scope.room)
    if scope.dice.one_in(2):
        scope.code.emit(f"@!{chosen} not.b{bits} {value}, {scope.source(bits)}")
        scope.assign(f"mov.b{bits}", bits, value, guard="")
    else:
        scope.assign(f"xor.b{bits}", bits, value, scope.source(bits), guard=f"@{chosen} ")


STATEMENTS = (
    Statement(arithmetic, 24),
    Statement(divide, 1),
    Statement(convert, 4),
    Statement(pack, 3),
    Statement(compare_twice, 2),
    Statement(stir, 5),
    Statement(carry_chain, 3),
    Statement(set_under_guards, 1, least_room=1),
)
