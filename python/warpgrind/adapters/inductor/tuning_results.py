"""A saved winner would keep the other configurations from running, so a second run would miss their bugs."""

from types import ModuleType


def after_import(results: ModuleType) -> None:
    results.AutotuneCache.create = staticmethod(lambda *arguments, **keywords: None)
