"""`torch.compile` keeps Triton's cubins and its own tuning results in a cache of its own, which is kept apart too."""

from __future__ import annotations

import os
from types import ModuleType

from warpgrind.adapters._caches import apart


def after_import(folders: ModuleType) -> None:
    own_cache, tritons_cache = folders.cache_dir, folders.triton_cache_dir

    def cache_dir() -> str:
        folder = apart(own_cache())
        os.makedirs(folder, exist_ok=True)
        return folder

    # It also reads and writes the files of Triton's cache itself.
    vars(folders).update(cache_dir=cache_dir, triton_cache_dir=lambda device: apart(tritons_cache(device)))
