"""Switches on Python stacks, and each framework's adapter when the program imports that framework."""

from __future__ import annotations

import importlib
import sys

import warpgrind

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType


def _call(name: str, adapter_name: str, hook: str, *arguments: ModuleType) -> None:
    """An adapter that does not fit this release of its framework leaves the run incomplete, and the import whole."""
    try:
        adapter = importlib.import_module(f"warpgrind.adapters.{adapter_name}")
        if hasattr(adapter, hook):
            getattr(adapter, hook)(*arguments)
    except Exception as error:
        from warpgrind._core import gap

        gap(f"warpgrind's adapter does not fit this release of `{name}`: {error!r}")


class _Watcher:
    """Lets the other finders find a module, and puts its adapter round the module's execution."""

    def __init__(self, adapters: dict[str, str], has_stacks: bool) -> None:
        self._adapters = adapters
        self._has_stacks = has_stacks
        self._finding: set[str] = set()  # another such finder would ask us in turn

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        # A finder ahead of this one, as pytest's is, may answer for a framework's modules. It passes on others first.
        if sys.meta_path[0] is not self and self in sys.meta_path and not self._finding:
            sys.meta_path.remove(self)
            sys.meta_path.insert(0, self)
        if name not in self._adapters or name in self._finding:
            return None
        self._finding.add(name)
        try:
            specs = (finder.find_spec(name, path, target) for finder in sys.meta_path if hasattr(finder, "find_spec"))
            spec = next(filter(None, specs), None)
        finally:
            self._finding.discard(name)
        if spec is None or spec.loader is None or spec.origin is None:
            return spec
        execute = spec.loader.exec_module

        def execute_adapted(module: ModuleType) -> None:
            if module.__name__ != name:  # a loader may serve many modules
                return execute(module)
            if not self._has_stacks:
                from warpgrind._core import note

                note("findings have no Python stacks, since this interpreter's frames are laid out in an unknown way")
            _call(name, self._adapters[name], "before_import")
            execute(module)
            _call(name, self._adapters[name], "after_import", sys.modules[name])

        spec.loader.exec_module = execute_adapted  # type: ignore[method-assign]
        return spec


def start() -> None:
    if warpgrind.is_active():
        from warpgrind import _core, _stacks
        from warpgrind.adapters import CPU, DEEP_CHECKS, GPU, TABLE

        mode = (GPU | DEEP_CHECKS if _core.gpu_wants_ptx() else GPU) if _core.on_gpu else CPU
        adapters = {module: adapter for module, adapter, modes in TABLE if modes & mode}
        sys.meta_path.insert(0, _Watcher(adapters, has_stacks=_stacks.describe()))
