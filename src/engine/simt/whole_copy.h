// Reading and writing memory that other workers may be using as a flag.
#pragma once

#include <emmintrin.h>

#include <cstdint>
#include <cstring>

namespace wg::engine {

template <class Word>
void copy_word(void* to, const void* from) {
  __atomic_store_n(static_cast<Word*>(to), __atomic_load_n(static_cast<const Word*>(from), __ATOMIC_ACQUIRE),
                   __ATOMIC_RELEASE);
}

/// Another worker sees all of it or none, since a flag and its value may share a vector. On x86 these are plain moves.
inline void copy_whole(void* to, const void* from, uint32_t bytes) {
  if (bytes == 4) return copy_word<uint32_t>(to, from);
  if (bytes == 8) return copy_word<uint64_t>(to, from);
  if (bytes == 16)
    return _mm_storeu_si128(static_cast<__m128i*>(to), _mm_loadu_si128(static_cast<const __m128i*>(from)));
  if (bytes == 2) return copy_word<uint16_t>(to, from);
  if (bytes == 1) return copy_word<uint8_t>(to, from);
  std::memcpy(to, from, bytes);
}

}  // namespace wg::engine
