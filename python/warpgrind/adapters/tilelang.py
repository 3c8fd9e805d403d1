"""What TileLang compiles is cached apart from real runs."""

import os

from warpgrind.adapters._caches import apart


def before_import() -> None:
    caches = os.environ.get("TILELANG_CACHE_DIR", os.path.expanduser("~/.tilelang/cache"))
    os.environ["TILELANG_CACHE_DIR"] = os.pathsep.join(map(apart, caches.split(os.pathsep)))
