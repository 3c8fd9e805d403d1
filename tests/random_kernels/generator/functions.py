"""The beginning and the end of the kernel and of each device function."""

from collections.abc import Sequence

from generator import barriers, calls, memory
from generator.collectives import WHOLE_WARP
from generator.control import store_result
from generator.dice import Dice
from generator.listing import Listing
from generator.plan import ARGUMENT_BYTES, COUNTER_BYTES, INPUT, INPUT_BYTES, TABLE_BYTES, Company, Family, Plan
from generator.scope import Region, Scope, Statement, vector


def _linear(code: Listing, result: str, index: str, size: str) -> None:
    x, y, z, width, height = (
        code.compute("mov.u32", 32, name)
        for name in (f"{index}.x", f"{index}.y", f"{index}.z", f"{size}.x", f"{size}.y")
    )
    code.emit(f"mad.lo.u32 {result}, {code.compute('mad.lo.u32', 32, z, height, y)}, {width}, {x}")


def _find_place(scope: Scope) -> None:
    """Sets the thread's rank in its block, the block's number, the thread's in the grid, and its lane."""
    code = scope.code
    code.declarations += [".reg .b32 %sum, %rank, %block, %thread, %lane, %depth", ".reg .b64 %buffer"]
    _linear(code, "%rank", "%tid", "%ntid")
    _linear(code, "%block", "%ctaid", "%nctaid")
    code.emit(f"mad.lo.u32 %thread, %block, {scope.plan.block_threads}, %rank")
    code.emit("mov.u32 %lane, %laneid")


def _start_variables(scope: Scope) -> None:
    """Brings a variable of each width into scope, and the regions that every function has."""
    plan, code = scope.plan, scope.code
    scope.assign("mul.hi.u32", 32, "%sum", scope.dice.word(), guard="")
    scope.assign("mul.wide.u32", 64, "%sum", scope.dice.word(), guard="")
    scope.assign("cvt.u16.u32", 16, "%sum", guard="")
    scope.assign("setp.lt.s32", 1, "%sum", 0, guard="")
    slots = code.compute("add.u64", 64, "%buffer", plan.slots)
    scope.regions += (
        Region("global", code.compute("add.u64", 64, "%buffer", INPUT), INPUT_BYTES, never_written=True),
        Region(*scope.dice.pick((("const", "constants"), ("global", "globals"))), TABLE_BYTES, never_written=True),
        Region("global", code.compute("mad.wide.u32", 64, "%thread", plan.slot_bytes, slots), plan.slot_bytes, True),
    )


def _return(scope: Scope) -> None:
    assert scope.family is not None
    code = scope.code
    if scope.family.returns_structure:
        code.emit("st.param.b32 [result], %sum")
        code.emit(f"st.param.b16 [result+4], {scope.source(16)}")
        code.emit(f"st.param.b64 [result+8], {scope.source(64)}")
    else:
        code.emit("mov.b32 result, %sum" if scope.family.in_registers else "st.param.b32 [result], %sum")
    code.end_block("ret")


def write_function(dice: Dice, plan: Plan, statements: Sequence[Statement], family: Family, name: str) -> str:
    code = Listing(dice)
    scope = Scope(plan, code, statements, family, family.needs, family.exits)
    _find_place(scope)
    scope.members, pointer = code.temporary(32), code.temporary(64)
    scalars = [scope.fresh(bits) for bits in family.scalars]
    registers = ["%buffer", "%sum", pointer, "%depth", scope.members, *scalars]
    for register, (parameter, bits) in zip(registers, calls.scalar_parameters(family), strict=True):
        read = f"mov.b{bits} {register}, in_{parameter}"
        scope.define(read if family.in_registers else f"ld.param.b{bits} {register}, [in_{parameter}]", register)
    _start_variables(scope)
    scope.regions += (Region("", pointer, calls.POINTED_BYTES, writable=True),)
    for offset in range(0, family.structure_bytes, 16):
        size = dice.pick((1, 2, 4, 8, 16))
        kind, bits, count = memory.element(scope, size, signed_bytes=False)
        fields = scope.targets(bits, count)
        place = f"[in_structure+{offset + (dice.below(16) & -size)}]"
        scope.define(f"ld.param{kind} {vector(fields)}, {place}", *fields)
    if family.structure_bytes and dice.one_in(2):  # taking its address moves it to local memory
        scope.regions += (Region("local", code.compute("mov.u64", 64, "in_structure"), family.structure_bytes),)
    arrays = [memory.local_array(scope)] if dice.one_in(2) else []
    scope.regions += tuple(arrays)

    body, end = scope.nested(), code.label()
    if family.needs == Company.NONE:
        body.escapes, body.early_return = (end,), _return
    if family.recursive:
        body.fill(dice.between(1, 4))
        calls.call_family(body, family)
    body.finish(dice.between(3, 10))
    code.place(end)
    for array in arrays:
        memory.fold_region(scope, array)
    _return(scope)
    return f".func {calls.signature(family, name)}\n{code.text()}"


def _start_shared_memory(scope: Scope) -> Region:
    """Initialises the tile, the counters and the thread's own part, which it returns."""
    plan, code = scope.plan, scope.code
    base = code.compute("mad.wide.u32", 64, "%rank", plan.slot_bytes, code.compute("mov.u64", 64, "slots"))
    own = Region("shared", base, plan.slot_bytes, writable=True)
    memory.initialise(scope, own)
    memory.initialise(scope, barriers.slot(scope, "shared", "%rank"))
    done = code.label()
    code.emit(f"@{code.compute('setp.ne.u32', 1, '%rank', scope.dice.below(plan.block_threads))} bra {done}")
    memory.initialise(scope, Region("shared", "counters", COUNTER_BYTES))
    code.emit("st.shared.u32 [counters], 0")
    code.place(done)
    code.emit("bar.sync 0")
    return own


def write_kernel(dice: Dice, plan: Plan, statements: Sequence[Statement], name: str) -> str:
    code = Listing(dice)
    scope = Scope(plan, code, statements, None, Company.BLOCK, plan.exits, WHOLE_WARP)
    _find_place(scope)
    code.emit(f"cvta.to.global.u64 %buffer, {code.compute('ld.param.u64', 64, '[buffer]')}")
    if plan.block_threads % 32 != 0:
        left = code.compute("sub.u32", 32, plan.block_threads, code.compute("and.b32", 32, "%rank", -32))
        scope.members = code.compute("not.b32", 32, code.compute("shl.b32", 32, WHOLE_WARP, left))
    word = code.compute("mad.wide.u32", 64, code.compute("and.b32", 32, "%thread", INPUT_BYTES // 4 - 1), 4, "%buffer")
    code.emit(f"mad.lo.u32 %sum, %thread, {dice.word():#x}, {code.compute('ld.global.u32', 32, f'[{word}+{INPUT}]')}")
    _start_variables(scope)
    scope.regions += (Region("param", "argument", ARGUMENT_BYTES),)
    for _ in range(3):
        memory.load(scope)
    private = (_start_shared_memory(scope), memory.local_array(scope))
    scope.regions += private
    scope.finish(dice.between(25, 60))
    for region in private:
        memory.fold_region(scope, region)
    store_result(scope)
    code.end_block("ret")
    parameters = f".param .u64 buffer, .param .align 16 .b8 argument[{ARGUMENT_BYTES}]"
    return f".visible .entry {name}({parameters})\n{code.text()}"
