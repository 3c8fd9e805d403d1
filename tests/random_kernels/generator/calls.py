"""Calls: direct, predicated, recursive and through pointers, with scalars and structures by value."""

from generator.memory import either, generic, initialise, writable
from generator.plan import Company, Family
from generator.scope import Region, Scope, Statement

POINTED_BYTES = 16  # what a callee may use of the pointer that it is given


def scalar_parameters(family: Family) -> list[tuple[str, int]]:
    """Their names and widths."""
    fixed = [("buffer", 64), ("sum", 32), ("pointer", 64), ("depth", 32), ("members", 32)]
    return fixed + [(f"scalar{i}", bits) for i, bits in enumerate(family.scalars)]


def _result(family: Family, name: str) -> str:
    if family.returns_structure:
        return f".param .align 8 .b8 {name}[16]"
    return f"{'.reg' if family.in_registers else '.param'} .b32 {name}"


def signature(family: Family, name: str, named: bool = True) -> str:
    space = ".reg" if family.in_registers else ".param"
    parameters = [f"{space} .b{bits} {f'in_{each}' if named else '_'}" for each, bits in scalar_parameters(family)]
    if family.structure_bytes:
        parameters.append(f".param .align 16 .b8 {'in_structure' if named else '_'}[{family.structure_bytes}]")
    return f"({_result(family, 'result' if named else '_')}) {name} ({', '.join(parameters)})"


def _callable(scope: Scope) -> list[Family]:
    """A function calls earlier families, or its own with a smaller depth. Few calls stand in loops."""
    if scope.repeats > (1 if scope.family else 6) or scope.code.calls >= (2 if scope.family else 5):
        return []
    return [
        family
        for family in scope.plan.families
        if scope.company >= family.needs
        and (scope.may_exit or not family.exits)
        and (family is not scope.family or family.recursive)
    ]


def _callee(scope: Scope, family: Family) -> tuple[str, str]:
    """The target of a call, and what follows its arguments."""
    dice, code = scope.dice, scope.code
    if len(family.names) == 1 or dice.one_in(3):
        return dice.pick(family.names), ""
    if dice.one_in(2):
        first, second = (code.compute("mov.u64", 64, name) for name in family.names)
        target = code.compute("selp.b64", 64, first, second, scope.condition())
    else:
        table = code.compute("mov.u64", 64, f"{family.names[0]}_table")
        target = code.compute("ld.global.u64", 64, f"[{code.compute('mad.wide.u32', 64, scope.masked(1), 8, table)}]")
    label = code.label()
    if dice.one_in(2):
        code.emit(f"{label}: .calltargets {', '.join(family.names)}")
    else:
        code.emit(f"{label}: .callprototype {signature(family, '_', named=False)}")
    return target, f", {label}"


def call_family(scope: Scope, family: Family) -> None:
    dice, code = scope.dice, scope.code
    code.calls += 1
    skip = code.label()
    inner = scope.nested()
    if family is scope.family:
        code.emit(f"@{code.compute('setp.eq.u32', 1, '%depth', 0)} bra {skip}")
        depth = code.compute("sub.u32", 32, "%depth", 1)
    else:
        depth = scope.masked(1 if scope.family else 3)
    regions = writable(scope, POINTED_BYTES)
    pointer = either(scope, regions).base if dice.one_in(2) else generic(scope, dice.pick(regions))
    members = code.compute("mov.b32", 32, scope.members if family.needs else 0)
    arguments = ["%buffer", "%sum", pointer, depth, members, *(scope.source(bits) for bits in family.scalars)]
    target, suffix = _callee(scope, family)
    in_register = family.in_registers and not family.returns_structure
    guard = scope.guard() if in_register and family.needs == Company.NONE else ""

    code.brace("{")
    if not family.in_registers:
        for i, (name, bits) in enumerate(scalar_parameters(family)):
            code.emit(f".param .b{bits} out_{name}")
            code.emit(f"st.param.b{bits} [out_{name}], {arguments[i]}")
            arguments[i] = f"out_{name}"
    if family.structure_bytes:
        code.emit(f".param .align 16 .b8 out_structure[{family.structure_bytes}]")
        initialise(scope, Region("param", "out_structure", family.structure_bytes))
        arguments.append("out_structure")
    if not in_register:
        code.emit(_result(family, "returned"))
    code.emit(f"{guard}call ({'%sum' if in_register else 'returned'}), {target}, ({', '.join(arguments)}){suffix}")
    if not in_register:
        code.emit("ld.param.b32 %sum, [returned]")
    results = [scope.fresh(16), scope.fresh(64)] if family.returns_structure else []
    if results:  # two bytes between them are padding
        code.emit(f"ld.param.b16 {results[0]}, [returned+4]")
        code.emit(f"ld.param.b64 {results[1]}, [returned+8]")
    code.brace("}")
    code.emit("not.b32 %sum, %sum", "%sum", *results)
    if family is scope.family:
        inner.admit(*results)
        inner.finish(0)
        code.place(skip)
    else:
        scope.admit(*results)


def call(scope: Scope) -> None:
    call_family(scope, scope.dice.pick(_callable(scope)))


STATEMENTS = (Statement(call, 7, fits=lambda scope: bool(_callable(scope))),)
