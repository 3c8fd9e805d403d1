"""quack keeps what the CuTe DSL compiles in a cache of its own."""

from warpgrind.adapters._caches import set_temporary_cache_apart


def before_import() -> None:
    set_temporary_cache_apart("QUACK_CACHE_DIR", "quack_cache")
