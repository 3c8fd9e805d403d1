// Matrix products by one warp: D += A B^T, with B in shared memory.
#pragma once

#include "common/tile.cuh"

namespace attention::sm80 {

/// 16 x 8 results, summed over 16.
template <class T>
DEVICE void mma(float* d, const uint32_t* a, const uint32_t* b) {
#define MMA(type)                                                            \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                 \
      ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])                       \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))
  if constexpr (kIsHalf<T>) {
    MMA("f16");
  } else {
    MMA("bf16");
  }
#undef MMA
}

/// Adds 16 terms of the sum to each of a stack of fragments. They share each load of B, and those loads are the limit.
template <class T, int kStack, int kColumns, class B>
DEVICE void multiply_step(Fragment<kColumns> (&d)[kStack], const uint32_t (&a)[kStack][4], B b, int depth) {
#pragma unroll
  for (int column = 0; column < kColumns; column += 16) {
    uint32_t right[4];
    load_matrices<Side::kRight>(right, b, column, depth);
#pragma unroll
    for (int s = 0; s < kStack; ++s) {
      mma<T>(&d[s][column / 2], a[s], &right[0]);
      mma<T>(&d[s][column / 2 + 4], a[s], &right[2]);
    }
  }
}

/// With A in shared memory.
template <int kStack, int kColumns, class T, int kTileRows, int kTileColumns, bool kTransposed, class B>
DEVICE void multiply(Fragment<kColumns> (&d)[kStack], Operand<T, kTileRows, kTileColumns, kTransposed> a, B b) {
  static_assert(a.kDepth == B::kDepth);
#pragma unroll
  for (int depth = 0; depth < B::kDepth; depth += 16) {
    uint32_t left[kStack][4];
#pragma unroll
    for (int s = 0; s < kStack; ++s) load_matrices<Side::kLeft>(left[s], a, s * kFragmentRows, depth);
    multiply_step<T>(d, left, b, depth);
  }
}

/// With A in registers.
template <int kStack, int kColumns, class T, class B>
DEVICE void multiply(Fragment<kColumns> (&d)[kStack], const Packed<T, B::kDepth> (&a)[kStack], B b) {
#pragma unroll
  for (int depth = 0; depth < B::kDepth; depth += 16) {
    uint32_t left[kStack][4];
#pragma unroll
    for (int i = 0; i < kStack * 4; ++i) left[i / 4][i % 4] = a[i / 4].pairs[depth / 4 + i % 4];
    multiply_step<T>(d, left, b, depth);
  }
}

}  // namespace attention::sm80
