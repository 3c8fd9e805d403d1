"""A whole module, with its launch and its input."""

import hashlib
from dataclasses import dataclass

from generator import atomics, barriers, calls, collectives, control, floats, integers, memory
from generator.dice import Dice, noise
from generator.functions import write_function, write_kernel
from generator.plan import ARGUMENT_BYTES, COUNTER_BYTES, COUNTERS, LOCK, TABLE_BYTES, Company, Family, Plan, make_plan
from generator.scope import Statement

KINDS = (integers, floats, memory, atomics, collectives, barriers, control, calls)


@dataclass(frozen=True)
class Kernel:
    name: str
    text: str
    plan: Plan
    buffer: bytes  # the first argument points to this, and the result is all of it afterwards
    argument: bytes

    @property
    def dynamic_shared_bytes(self) -> int:
        return self.plan.slot_bytes * self.plan.block_threads if self.plan.dynamic_shared else 0

    @property
    def digest(self) -> str:
        """Of all that the generator decides. The text's first line has the launch."""
        return hashlib.sha256(self.text.encode() + self.buffer + self.argument).hexdigest()[:8]


def _choose_statements(dice: Dice) -> list[Statement]:
    """Each kernel leaves some out and favours others, which makes dense runs of the rare ones."""
    chosen = [integers.STATEMENTS[0]]
    for kind in KINDS:
        for statement in kind.STATEMENTS:
            chosen += [statement] * (statement.weight * dice.pick((0, 1, 1, 1, 3)))
    return chosen


def _choose_family(dice: Dice, plan: Plan) -> Family:
    needs = dice.pick((Company.NONE, Company.NONE, Company.NONE, Company.LANES, Company.BLOCK))
    alone = needs == Company.NONE
    return Family(
        names=[f"f{len(plan.families)}{letter}" for letter in ("ab" if alone and dice.one_in(2) else "a")],
        needs=needs,
        recursive=alone and dice.one_in(2),
        exits=plan.exits and dice.one_in(2),
        in_registers=dice.one_in(3),
        scalars=[dice.pick((32, 64)) for _ in range(dice.below(3))],
        structure_bytes=dice.pick((0, 16, 32)),
        returns_structure=dice.one_in(2),
    )


def _variables(dice: Dice, plan: Plan) -> list[str]:
    def table() -> str:
        return f"[{TABLE_BYTES // 4}] = {{{', '.join(dice.literal(32) for _ in range(TABLE_BYTES // 4))}}};"

    size = plan.slot_bytes * plan.block_threads
    return [
        f".const .align 16 .b32 constants{table()}",
        f".global .align 16 .b32 globals{table()}",
        f".shared .align 4 .b8 mailboxes[{4 * plan.block_threads}];",
        f".shared .align 16 .b8 counters[{COUNTER_BYTES}];",
        f".shared .align 16 .b8 slots[{size}];",
        ".extern .shared .align 16 .b8 tile[];" if plan.dynamic_shared else f".shared .align 16 .b8 tile[{size}];",
    ]


def generate(seed: int) -> Kernel:
    dice, name = Dice(seed), f"random_{seed}"
    plan, statements = make_plan(dice), _choose_statements(dice)
    parts = [f"// grid {plan.grid}, block {plan.block}", ".version 8.0", ".target sm_90", ".address_size 64"]
    parts += _variables(dice, plan)
    for _ in range(dice.pick((0, 1, 1, 2)) if calls.STATEMENTS[0] in statements else 0):
        family = _choose_family(dice, plan)
        plan.families.append(family)
        parts += [f".func {calls.signature(family, each)};" for each in family.names]
        if len(family.names) > 1:
            parts.append(f".global .align 8 .u64 {family.names[0]}_table[2] = {{{', '.join(family.names)}}};")
        parts += [write_function(dice, plan, statements, family, each) for each in family.names]
    parts.append(write_kernel(dice, plan, statements, name))

    buffer = bytearray(noise(f"{seed} buffer", plan.buffer_bytes))
    buffer[COUNTERS : COUNTERS + 4] = buffer[LOCK : LOCK + 4] = bytes(4)
    return Kernel(name, "\n".join(parts), plan, bytes(buffer), noise(f"{seed} argument", ARGUMENT_BYTES))
