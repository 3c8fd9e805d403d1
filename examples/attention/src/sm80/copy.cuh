// Asynchronous copies from global to shared memory, by all threads of a block.
#pragma once

#include "common/tile.cuh"

namespace attention::sm80 {

/// Starts a copy of 16 bytes. If they do not exist, it reads nothing and writes zeros.
DEVICE void start_chunk_copy(uint32_t to, const void* from, bool exists = true) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" : : "r"(to), "l"(from), "r"(exists ? 16 : 0) : "memory");
}

/// Rows past the sequence's end become zeros. Masking alone would not do, since 0 times a stray NaN is NaN.
template <int kThreads, class T, int kRows, int kColumns>
DEVICE void start_copy(Tile<T, kRows, kColumns>& tile, Rows<const T> from) {
  constexpr int kThreadsPerRow = kColumns / 8, kRowsAtOnce = kThreads / kThreadsPerRow;
  const int row = threadIdx.x / kThreadsPerRow, column = threadIdx.x % kThreadsPerRow * 8;
  const T* source = from[row] + column;
#pragma unroll
  for (int base = 0; base < kRows; base += kRowsAtOnce) {
    start_chunk_copy(tile.chunk(base, row, column), source, base + row < from.count);
    source += kRowsAtOnce * from.stride;
  }
}

template <int kCount>
DEVICE void start_copy(float (&to)[kCount], const float* from) {
  const int i = threadIdx.x * 4;
  if (i < kCount) start_chunk_copy(shared_address(to + i), from + i);
}

/// Waits for this thread's copies only. A barrier must follow before it reads what others copied.
DEVICE void wait_for_own_copies() { asm volatile("cp.async.wait_all;" : : : "memory"); }

}  // namespace attention::sm80
