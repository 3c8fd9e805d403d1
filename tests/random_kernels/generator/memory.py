"""Loads and stores of every width, in every space, through every form of address."""

from generator.integers import holder
from generator.scope import Region, Scope, Statement, vector


def pointer(scope: Scope, region: Region) -> str:
    """A register with the region's address in its own space."""
    return region.base if region.base.startswith("%") else scope.code.compute("mov.u64", 64, region.base)


def generic(scope: Scope, region: Region) -> str:
    base = pointer(scope, region)
    return scope.code.compute(f"cvta.{region.space}.u64", 64, base) if region.space else base


def address(scope: Scope, region: Region, size: int) -> tuple[str, str]:
    """The state space and the operand of an aligned access to `size` bytes somewhere in the region."""
    dice, code = scope.dice, scope.code
    space, last = f".{region.space}" if region.space else "", region.size - size
    fixed = dice.below(region.size) & last
    if dice.one_in(4):
        return space, f"[{region.base}+{fixed}]"
    if region.space not in ("", "param") and dice.one_in(3):
        base = generic(scope, region)
        if dice.one_in(3):
            base = code.compute(f"cvta.to{space}.u64", 64, base)
        else:
            space = ""
    else:
        base = pointer(scope, region)
    if dice.one_in(4):  # neighbouring lanes at neighbouring addresses
        index = code.compute("and.b32", 32, code.compute("mul.lo.u32", 32, "%rank", size), last)
    else:
        index = scope.uniform(last) if dice.one_in(5) else scope.masked(last)
    if space == ".shared" and dice.one_in(2):
        bits, place = 32, code.compute("add.u32", 32, code.compute("cvt.u32.u64", 32, base), index)
    else:
        bits, place = 64, code.compute("add.u64", 64, base, code.compute("cvt.u64.u32", 64, index))
    if region.space in ("param", "const") or not dice.one_in(3):
        return space, f"[{place}]"
    # As compilers do, let the register point outside the object, and the instruction's offset bring it back.
    offset = dice.pick((-64, -16, 16, 48))
    return space, f"[{code.compute(f'sub.s{bits}', bits, place, offset)}+{offset}]"


def element(scope: Scope, size: int, signed_bytes: bool = True) -> tuple[str, int, int]:
    """The type of an access to `size` bytes, the width of its registers, and their number.

    ptxas 13.0 extends signed bytes wrongly if they come from a vector of four, or from a function's parameter.
    """
    count = scope.dice.pick([count for count in (1, 1, 2, 4) if 1 <= size // count <= 8])
    bits = 8 * size // count
    kind = scope.dice.pick("bus" if bits > 8 or (signed_bytes and count < 4) else "bu")
    if count > 1:
        return f".v{count}.{kind}{bits}", max(bits, scope.dice.pick((16, 32))), count
    return f".{kind}{bits}", holder(scope, bits), 1


def _size(scope: Scope, region: Region) -> int:
    return min(region.size, scope.dice.pick((1, 2, 4, 4, 8, 16)))


def load_from(scope: Scope, region: Region) -> None:
    size = _size(scope, region)
    space, place = address(scope, region, size)
    if space == ".global" and region.never_written:
        space += scope.dice.spell("{,.nc,.cg}")
    elif space in (".global", ".shared") and scope.dice.one_in(6):
        space = ".volatile" + space
    kind, bits, count = element(scope, size)
    guard = scope.guard()
    results = scope.targets(bits, count, bool(guard))
    scope.define(f"{guard}ld{space}{kind} {vector(results)}, {place}", *results)


def store_to(scope: Scope, region: Region) -> None:
    size = _size(scope, region)
    space, place = address(scope, region, size)
    kind, bits, count = element(scope, size)
    scope.code.emit(f"{scope.guard()}st{space}{kind} {place}, {vector([scope.source(bits) for _ in range(count)])}")


def initialise(scope: Scope, region: Region) -> None:
    step = min(region.size, 16)
    for offset in range(0, region.size, step):
        kind, bits, count = element(scope, step)
        values = vector([scope.source(bits) for _ in range(count)])
        scope.code.emit(f"st.{region.space}{kind} [{region.base}+{offset}], {values}")


def fold_region(scope: Scope, region: Region) -> None:
    """Adds all of a region to the checksum, so that no store to it goes unseen."""
    count = min(region.size // 4, 4)
    for offset in range(0, region.size, 4 * count):
        words = [scope.code.temporary(32) for _ in range(count)]
        kind = f".v{count}.u32" if count > 1 else ".u32"
        scope.code.emit(f"ld.{region.space}{kind} {vector(words)}, [{region.base}+{offset}]")
        for word in words:
            scope.fold(word, 32)


def local_array(scope: Scope) -> Region:
    region = Region("local", scope.code.name("array"), scope.dice.pick((16, 16, 32, 64)), writable=True)
    scope.code.declarations.append(f".local .align 16 .b8 {region.base}[{region.size}]")
    initialise(scope, region)
    return region


def writable(scope: Scope, least: int = 1) -> list[Region]:
    return [region for region in scope.regions if region.writable and region.size >= least]


def either(scope: Scope, choices: list[Region]) -> Region:
    """A generic pointer that leads to one region in some lanes, and to another in the rest."""
    first, second = scope.dice.pick(choices), scope.dice.pick(choices)
    base = scope.code.compute("selp.b64", 64, generic(scope, first), generic(scope, second), scope.condition())
    return Region("", base, min(first.size, second.size), first.writable and second.writable)


def load(scope: Scope) -> None:
    load_from(scope, scope.dice.pick(scope.regions))


def store(scope: Scope) -> None:
    store_to(scope, scope.dice.pick(writable(scope)))


def mix_spaces(scope: Scope) -> None:
    region = either(scope, [region for region in scope.regions if region.space != "param"])
    scope.regions += (region,)
    if region.writable:
        scope.assign(scope.dice.spell("isspacep.{global,shared,local}"), 1, region.base)
        store_to(scope, region)
    load_from(scope, region)


def chase(scope: Scope) -> None:
    """Passes a pointer through memory, with loads that overwrite their own address."""
    region = scope.dice.pick([region for region in scope.regions if region.size >= 8 and region.space != "param"])
    cell = scope.code.name("array")
    scope.code.declarations.append(f".local .align 8 .b8 {cell}[8]")
    scope.code.emit(f"st.local.u64 [{cell}], {generic(scope, region)}")
    link = generic(scope, Region("local", cell, 8))
    scope.code.emit(f"ld.u64 {link}, [{link}]")
    scope.code.emit(f"ld.u64 {link}, [{link}+{scope.dice.below(region.size) & -8}]")
    scope.assign("mov.b64", 64, link)


def grow_stack(scope: Scope) -> None:
    """Not in a function that takes a structure: with `alloca` there, code from ptxas 13.0 can read it wrongly."""
    code, inner = scope.code, scope.nested()
    top = code.temporary(64)
    code.emit(f"stacksave.u64 {top}")
    size = code.compute("cvt.u64.u32", 64, code.compute("add.u32", 32, scope.masked(48), 16))
    region = Region("local", code.compute("alloca.u64", 64, size, 16), 16, writable=True)
    initialise(inner, region)
    inner.regions += (region, region)
    inner.escapes, inner.early_return = (), None
    inner.finish(scope.room)
    fold_region(inner, region)
    code.emit(f"stackrestore.u64 {top}")


STATEMENTS = (
    Statement(load, 9),
    Statement(store, 7),
    Statement(mix_spaces, 2),
    Statement(chase, 1),
    Statement(grow_stack, 1, least_room=4, fits=lambda scope: not (scope.family and scope.family.structure_bytes)),
)
