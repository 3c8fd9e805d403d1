"""The text of one function: its registers, and its blocks, which may be laid out in any order."""

from dataclasses import dataclass, field

from generator.dice import Dice

# Variables may hold any value, and that value is the same on every correct machine. Addresses, masks, counts and
# unspecified NaNs go in temporaries.
VARIABLES = {1: "%p", 16: "%h", 32: "%r", 64: "%d"}
TEMPORARIES = {1: "%tp", 16: "%th", 32: "%tr", 64: "%td"}
SETS = "// sets "
_WIDTHS = {prefix: bits for bits, prefix in VARIABLES.items()} | {"%sum": 32}


def bits_of(register: str) -> int:
    """The width of a variable, or 0 for any other register."""
    return _WIDTHS.get(register.rstrip("0123456789"), 0)


@dataclass
class Block:
    label: str
    lines: list[str] = field(default_factory=list)
    falls_through: bool = True


class Listing:
    def __init__(self, dice: Dice) -> None:
        self.dice = dice
        self.declarations: list[str] = []
        self.blocks = [Block("")]
        self.unread: set[str] = set()  # variables whose last value nothing has used yet
        self.calls = 0
        self._counts = dict.fromkeys([*VARIABLES.values(), *TEMPORARIES.values(), "L", "array"], 0)

    def name(self, prefix: str) -> str:
        self._counts[prefix] += 1
        return f"{prefix}{self._counts[prefix] - 1}"

    def label(self) -> str:
        return self.name("L")

    def temporary(self, bits: int) -> str:
        return self.name(TEMPORARIES[bits])

    def emit(self, line: str, *sets: str) -> None:
        """`sets` are variables that hold their final value after this line. A trace records them there."""
        self.blocks[-1].lines.append(f"  {line};  {SETS}{' '.join(sets)}" if sets else f"  {line};")
        self.unread.update(sets)

    def compute(self, opcode: str, bits: int, *operands: str | int) -> str:
        """Emits an instruction whose result is a new temporary."""
        result = self.temporary(bits)
        self.emit(f"{opcode} {result}, {', '.join(map(str, operands))}")
        return result

    def brace(self, brace: str) -> None:
        self.blocks[-1].lines.append(f"  {brace}")

    def end_block(self, line: str) -> None:
        self.emit(line)
        self.blocks[-1].falls_through = False

    def place(self, label: str) -> None:
        self.blocks.append(Block(label))

    def text(self) -> str:
        lines = [
            f"  .reg .{'pred' if bits == 1 else f'b{bits}'} {prefix}<{self._counts[prefix] + 1}>;"
            for prefixes in (VARIABLES, TEMPORARIES)
            for bits, prefix in prefixes.items()
        ]
        lines += [f"  {declaration};" for declaration in self.declarations]
        order = list(range(len(self.blocks)))
        for _ in range(self.dice.pick((0, 2, len(order))) if len(order) > 2 else 0):
            moved = order.pop(self.dice.between(1, len(order) - 1))
            order.insert(self.dice.between(1, len(order)), moved)
        for index, following in zip(order, [*order[1:], None], strict=True):
            block = self.blocks[index]
            lines += [f"{block.label}:", *block.lines] if block.label else block.lines
            if block.falls_through and following != index + 1:
                lines.append(f"  bra {self.blocks[index + 1].label};")
        return "{\n" + "\n".join(lines) + "\n}\n"
