"""What cuTile compiles is cached apart from real runs."""

import os
from types import ModuleType

from warpgrind.adapters._caches import apart


def after_import(settings: ModuleType) -> None:
    if cache := settings.get_cache_dir_from_env():
        os.environ["CUDA_TILE_CACHE_DIR"] = apart(cache)
