"""The `# ~ WORD WORD` comments with which a Python script says what its cases must report."""

import re
from pathlib import Path


def read_marks(script: Path, signature: str = "") -> dict[str, list[tuple[str, str, int]]]:
    """For each function whose name is followed by `signature`, its marks' two words and line numbers."""
    cases: dict[str, list[tuple[str, str, int]]] = {}
    for number, line in enumerate(script.read_text().splitlines(), 1):
        if start := re.match(rf"def (\w+){re.escape(signature)}", line):
            marks = cases[start[1]] = []
        elif mark := re.search(r"  # ?~ (\S+) (\S+)", line):
            marks.append((mark[1], mark[2], number))
    return cases
