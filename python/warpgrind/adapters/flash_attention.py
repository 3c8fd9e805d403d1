"""FlashAttention-4 can keep what the CuTe DSL compiles in a cache of its own."""

from warpgrind.adapters._caches import set_temporary_cache_apart


def before_import() -> None:
    set_temporary_cache_apart("FLASH_ATTENTION_CUTE_DSL_CACHE_DIR", "flash_attention_cute_dsl_cache")
