// A warp's 16 rows of a matrix, in registers.
//
// mma.sync and wgmma lay out their accumulators in the same way (PTX ISA, "Matrix Fragments for mma.m16n8k16"), so both
// paths share all code between the products. Four neighbouring lanes, a quad, hold rows `lane / 4` and `lane / 4 + 8`.
// Of every 8 columns, each lane holds two.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <type_traits>

#include "common/basics.h"

namespace attention {

constexpr int kFragmentRows = 16;

template <class T>
constexpr bool kIsHalf = std::is_same_v<T, __half>;

/// Which of its two rows a lane's value `i` is in.
DEVICE constexpr int half_of(int i) { return i / 2 % 2; }
DEVICE int row_of_half(int half) { return lane_index() / 4 + 8 * half; }

/// Value `i` is in column `first_column() + column_offset(i)`.
DEVICE int first_column() { return lane_index() % 4 * 2; }
DEVICE constexpr int column_offset(int i) { return i / 4 * 8 + i % 2; }

template <int kColumns>
struct Fragment {
  static constexpr int kSize = kColumns / 2;
  float values[kSize];

  DEVICE float& operator[](int i) { return values[i]; }
  DEVICE float operator[](int i) const { return values[i]; }

  DEVICE void scale_rows(float upper, float lower) {
#pragma unroll
    for (int i = 0; i < kSize; ++i) values[i] *= half_of(i) == 0 ? upper : lower;
  }
};

/// A fragment in 16 bits. Each four registers are a tensor core's left operand for 16 columns, so the result of one
/// product feeds the next with no trip through memory.
template <class T, int kColumns>
struct Packed {
  uint32_t pairs[kColumns / 4];
};

template <class T, int kColumns>
DEVICE Packed<T, kColumns> pack(const Fragment<kColumns>& fragment) {
  Packed<T, kColumns> packed;
#pragma unroll
  for (int i = 0; i < kColumns / 4; ++i) {
    const float low = fragment[2 * i], high = fragment[2 * i + 1];
    if constexpr (kIsHalf<T>) {
      asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(packed.pairs[i]) : "f"(high), "f"(low));
    } else {
      asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(packed.pairs[i]) : "f"(high), "f"(low));
    }
  }
  return packed;
}

/// Word `w` of lane `l` trades places with word `l` of lane `w`.
DEVICE void transpose_in_quad(uint32_t (&words)[4]) {
#pragma unroll
  for (int bit = 1; bit <= 2; bit *= 2) {
    const bool upper = lane_index() & bit;
#pragma unroll
    for (int w = 0; w < 4; ++w) {
      if (w & bit) continue;
      const uint32_t received = __shfl_xor_sync(kAllLanes, upper ? words[w] : words[w + bit], bit);
      words[w] = upper ? received : words[w];
      words[w + bit] = upper ? words[w + bit] : received;
    }
  }
}

/// Rounds a fragment and writes those of its rows that exist. The lanes first trade values, to store 16 bytes each.
template <class T, int kColumns>
DEVICE void store_rows(Rows<T> to, const Fragment<kColumns>& fragment) {
  const Packed<T, kColumns> packed = pack<T>(fragment);
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const int row = row_of_half(half);
    T* const start = to[row] + lane_index() % 4 * 8;
#pragma unroll
    for (int column = 0; column < kColumns; column += 32) {
      const uint32_t* pairs = &packed.pairs[column / 4 + half];
      uint32_t words[4] = {pairs[0], pairs[2], pairs[4], pairs[6]};
      transpose_in_quad(words);
      if (row < to.count) *reinterpret_cast<uint4*>(start + column) = {words[0], words[1], words[2], words[3]};
    }
  }
}

}  // namespace attention
