"""The manual's links, and the source's mentions of it, lead somewhere."""

import functools
import re

import pytest

from harness import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SOURCES = ["Makefile", "CMakeLists.txt", ".ci", "bench", "cmake", "examples", "python", "scripts", "src", "tests"]


def prose_of(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def targets_in(page):
    """Its relative links. Code such as `kernel[grid](x)` only looks like one."""
    found = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose_of(page)))
    return [target for target in found if not re.match(r"\w+:", target)]


@functools.cache
def anchors_of(page):
    """As GitHub makes them: a heading loses its punctuation, and one that is repeated gets a number."""
    headings = re.findall(r"^#+ (.+)", prose_of(page), re.MULTILINE)
    slugs = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
    return {f"{slug}-{earlier}" if (earlier := slugs[:at].count(slug)) else slug for at, slug in enumerate(slugs)}


def resolves(target, page):
    name, _, anchor = target.partition("#")
    path = page.parent / name if name else page
    return path.exists() and (not anchor or anchor in anchors_of(path))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_each_link_resolves(page):
    assert [target for target in targets_in(page) if not resolves(target, page)] == []


def test_each_page_that_the_source_names_exists():
    files = [path for name in SOURCES for path in (ROOT / name, *(ROOT / name).rglob("*")) if path.is_file()]
    named = {
        (str(path.relative_to(ROOT)), target.decode())
        for path in files
        if "__pycache__" not in path.parts
        for target in re.findall(rb"(?<![\w-])docs/[\w/-]+\.(?:md|png)(?:#[\w-]+)?", path.read_bytes())
    }
    assert named
    assert sorted((file, target) for file, target in named if not resolves(target, ROOT / "README.md")) == []


def test_the_index_lists_each_page_of_the_reference():
    index = ROOT / "docs/reference/README.md"
    assert {page.name for page in index.parent.glob("*.md")} - set(targets_in(index)) == {index.name}
