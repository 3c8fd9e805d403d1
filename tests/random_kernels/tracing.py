"""A twin of a kernel in which each thread logs every value that it gives a variable. Lines keep their numbers."""

import dataclasses
import struct

from generator import Kernel
from generator.listing import SETS, bits_of

ENTRY_BYTES = 16  # a line, which of its variables, and a value. A log's first entry holds the number of the others
LOG_BYTES = 2048 * ENTRY_BYTES

Entry = tuple[int, int, int]


def _start(kernel: Kernel) -> int:
    return -(-kernel.plan.buffer_bytes // ENTRY_BYTES) * ENTRY_BYTES


def _note(start: int, line: int, index: int, variable: str) -> str:
    bits = bits_of(variable)
    widen = {1: f"selp.u64 value, 1, 0, {variable}", 64: f"mov.u64 value, {variable}"}
    return (
        f"{{ .reg .b64 log, value; .reg .b32 used; mad.wide.u32 log, %thread, {LOG_BYTES}, %buffer; "
        f"ld.global.u32 used, [log+{start}]; add.u32 used, used, 1; "
        f"min.u32 used, used, {LOG_BYTES // ENTRY_BYTES - 1}; st.global.u32 [log+{start}], used; "
        f"mad.wide.u32 log, used, {ENTRY_BYTES}, log; {widen.get(bits, f'cvt.u64.u{bits} value, {variable}')}; "
        f"st.global.v2.u64 [log+{start}], {{{index << 32 | line}, value}}; }} "
    )


def traced(kernel: Kernel) -> Kernel:
    start, lines = _start(kernel), []
    for number, line in enumerate(kernel.text.splitlines(), 1):
        code, _, variables = line.partition(SETS)
        lines.append(code + "".join(_note(start, number, *each) for each in enumerate(variables.split())))
    buffer = kernel.buffer.ljust(start + LOG_BYTES * kernel.plan.threads, b"\0")
    return dataclasses.replace(kernel, text="\n".join(lines) + "\n", buffer=buffer)


def read_log(kernel: Kernel, buffer: bytes, thread: int) -> list[Entry]:
    """What one thread logged. In a full log, the last entry is the thread's last."""
    start = _start(kernel) + LOG_BYTES * thread
    (used,) = struct.unpack_from("<I", buffer, start)
    return list(struct.iter_unpack("<IIQ", buffer[start + ENTRY_BYTES : start + ENTRY_BYTES * (used + 1)]))
