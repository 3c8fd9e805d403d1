"""Exactly rounded floating point. Each operation names its rounding, so none may be fused, and no NaN survives."""

from generator.scope import Scope, Statement

ROUNDED = "{rn,rz,rm,rp}"
WHOLE = "{rni,rzi,rmi,rpi}"
BITS = {"f32": 32, "f64": 64, "f16": 16, "bf16": 16, "f16x2": 32, "bf16x2": 32}

# Opcodes, with the number of their sources.
COMMON = (("{min,max}", 2), ("{neg,abs}", 1))
FULL = (*COMMON, *2 * ((f"{{add,sub,mul}}.{ROUNDED}", 2), (f"fma.{ROUNDED}", 3)))
HALF = (*COMMON, *2 * (("{add,sub,mul}.rn", 2), ("fma.rn", 3)))
OPERATIONS = {
    "f32": (*FULL, (f"{{add,mul}}.{ROUNDED}{{.ftz,.sat}}", 2), ("div.rn", 2), ("{sqrt,rcp}.rn", 1)),
    "f64": (*FULL, *FULL, ("div.rn", 2), ("sqrt.rn", 1)),
}

# Bits to keep and bits to set, for a number near 1. Sums of arbitrary bit patterns hardly ever need rounding.
NEAR_ONE = {
    "f32": (0x81FFFFFF, 0x3E000000),
    "f64": (0x803FFFFFFFFFFFFF, 0x3FC0000000000000),
    "f16": (0x8FFF, 0x3000),
    "bf16": (0x81FF, 0x3E00),
    "f16x2": (0x8FFF8FFF, 0x30003000),
    "bf16x2": (0x81FF81FF, 0x3E003E00),
}


def _number(scope: Scope, kind: str) -> str:
    bits = BITS[kind]
    value = scope.source(bits)
    if scope.dice.one_in(3):
        return value
    keep, force = NEAR_ONE[kind]
    value = scope.code.compute(f"and.b{bits}", bits, value, hex(keep))
    return scope.code.compute(f"or.b{bits}", bits, value, hex(force))


def _keep(scope: Scope, kind: str, value: str) -> None:
    """Puts `value` in a variable, with a fixed pattern in place of a NaN."""
    bits = BITS[kind]
    if kind.endswith("x2"):
        scope.assign("or.b32", 32, value, scope.code.compute(f"set.nan.u32.{kind}", 32, value, value))
    else:
        unordered = scope.code.compute(f"setp.nan.{kind}", 1, value, value)
        scope.assign(f"selp.b{bits}", bits, scope.dice.literal(bits), value, unordered)


def expression(scope: Scope) -> None:
    kind = scope.dice.pick(("f32", "f32", "f32", "f64", "f64", "f16", "bf16", "f16x2", "bf16x2"))
    value = scope.code.compute(f"mov.b{BITS[kind]}", BITS[kind], _number(scope, kind))
    for _ in range(scope.dice.between(1, 3)):
        pattern, count = scope.dice.pick(OPERATIONS.get(kind, HALF))
        operands = [_number(scope, kind) for _ in range(count - 1)]
        operands.insert(scope.dice.below(count), value)
        scope.code.emit(f"{scope.guard()}{scope.dice.spell(pattern)}.{kind} {value}, {', '.join(operands)}")
    _keep(scope, kind, value)


def convert(scope: Scope) -> None:
    dice = scope.dice
    kind, bits = dice.pick(("f16", "f32", "f32", "f64")), dice.pick((16, 32, 64))
    integer = f"{dice.pick('us')}{bits}"
    if dice.one_in(3):
        scope.assign(dice.spell(f"cvt.{WHOLE}.{integer}.{kind}"), bits, _number(scope, kind))
    elif dice.one_in(2):
        # In ptxas 13.0, a narrower integer store of the result itself converts its value, where it should cut its bits.
        value = scope.code.compute(dice.spell(f"cvt.{ROUNDED}.{kind}.{integer}"), BITS[kind], scope.source(bits))
        scope.assign(f"xor.b{BITS[kind]}", BITS[kind], value, dice.literal(BITS[kind]))
    else:
        to = dice.pick(("f16", "f32", "f64"))
        rounding = f".{WHOLE}" if to == kind else f".{ROUNDED}" if BITS[to] < BITS[kind] else ""
        _keep(scope, to, scope.code.compute(dice.spell(f"cvt{rounding}.{to}.{kind}"), BITS[to], _number(scope, kind)))


def compare(scope: Scope) -> None:
    kind = scope.dice.pick(("f16", "f32", "f64"))
    opcode = scope.dice.spell("setp.{lt,le,gt,ge,ltu,geu,neu}.") + kind
    scope.assign(opcode, 1, _number(scope, kind), _number(scope, kind))


STATEMENTS = (Statement(expression, 5), Statement(convert, 3), Statement(compare, 1))
