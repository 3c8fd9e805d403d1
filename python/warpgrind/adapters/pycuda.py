"""What PyCUDA compiles is cached apart from real runs."""

import os
from types import ModuleType
from typing import Any

from warpgrind.adapters._caches import apart


def after_import(compiler: ModuleType) -> None:
    usual = compiler.compile_plain

    def compile_plain(source: str, options: Any, keep: bool, nvcc: str, cache_dir: Any, *rest: Any) -> Any:
        if cache_dir:
            cache_dir = apart(os.fspath(cache_dir))
            os.makedirs(cache_dir, exist_ok=True)
        return usual(source, options, keep, nvcc, cache_dir, *rest)

    vars(compiler)["compile_plain"] = compile_plain
