"""The CuTe DSL. Its runtime library holds a stripped copy of CUDA's, but its wheel also has the library's objects."""

from __future__ import annotations

import ctypes
import functools
import os
import subprocess
import zlib
from pathlib import Path
from types import ModuleType
from typing import Any

from warpgrind._core import gap
from warpgrind.adapters._caches import set_temporary_cache_apart
from warpgrind.adapters._libraries import FOLDER

_OBJECTS = "libcuda_dialect_runtime_static.a"


def before_import() -> None:
    os.environ["CUTE_DSL_LINEINFO"] = "1"  # its cubins then hold their PTX
    set_temporary_cache_apart("CUTE_DSL_CACHE_DIR", "cutlass_python_cache")


@functools.cache
def _relinked(objects: Path) -> list[str]:
    """A library of those objects that calls warpgrind's runtime, or none."""
    runtime = FOLDER / f"libcudart.so.{12 if 'cu12' in objects.parts[-3:] else 13}"
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "warpgrind/relinked"
    result = folder / f"{zlib.crc32(objects.read_bytes()):08x}" / "libcuda_dialect_runtime.so"
    if not result.exists():
        result.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        partial = result.with_suffix(f".{os.getpid()}")
        whole = ["-Wl,-Bsymbolic,--whole-archive", str(objects), "-Wl,--no-whole-archive"]
        try:
            subprocess.run(["c++", "-shared", *whole, str(runtime), "-o", str(partial)], check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            gap(f"the CuTe DSL's runtime could not be linked again: {error}", "install a C++ compiler")
            return []
        partial.replace(result)
    ctypes.CDLL(str(result), ctypes.RTLD_GLOBAL)  # ahead of the original, which some programs load so
    return [str(result)]


def after_import(manager: ModuleType) -> None:
    usual = manager.get_prefix_dsl_libs

    def get_prefix_dsl_libs(*arguments: Any, **keywords: Any) -> str | None:
        libraries = (usual(*arguments, **keywords) or "").split(os.pathsep)
        beside = [Path(each).with_name(_OBJECTS) for each in libraries if each]
        ours = [path for objects in beside if objects.exists() for path in _relinked(objects)]
        return os.pathsep.join(ours + libraries) or None

    vars(manager)["get_prefix_dsl_libs"] = get_prefix_dsl_libs
