"""The programs in tests/cases and tests/conformance."""

import re
from pathlib import Path

import pytest

from harness.tools import ROOT


def suite(name: str) -> pytest.MarkDecorator:
    return pytest.mark.parametrize("source", sorted((ROOT / "tests" / name).glob("*.cu")), ids=lambda path: path.stem)


def header(source: Path, key: str) -> str:
    found = re.search(rf"^// {key}: (.+)$", source.read_text(), re.MULTILINE)
    return found[1].strip() if found else ""
