// The scales of a block-scaled product (PTX ISA, "Block Scaling for mma.sync"), as factors for the planes of
// product.cpp.
#pragma once

#include <array>
#include <bit>

#include "engine/isa/matrix/vectors.h"

namespace wg::engine::matrix {

/// Where the scales of A or B are. Four lanes hold a column of B, and number `thread` of them has its scales. Four hold
/// two rows of A, and number 2 * `thread` has those of the upper row, and the next those of the lower.
struct Scales {
  const uint32_t* words;
  uint32_t byte, thread;  // a lane's scales start at that byte
};

/// For A's 16 rows if `Lines` is 16, and for B's 8 columns if it is 8. A plane has four words of each.
template <size_t Lines, bool Shadows>
class BlockScales {
 public:
  /// Each line has `count` scales for its `chunks` fragments.
  BlockScales(const Scales& scales, unsigned count, bool is_ue4m3, unsigned chunks)
      : log_block_(std::countr_zero(4U * chunks / count)), is_ue4m3_(is_ue4m3) {
    const uint32_t shift = 8 * (scales.byte & (4 - count));
    const uint32_t used = ~0U >> (32 - 8 * count);
    uint32_t highest = 0;
    for (size_t line = 0; line < Lines; ++line) {
      const size_t lane = Lines == 16 ? line % 8 * 4 + scales.thread % 2 * 2 + line / 8
                                      : (line % 4 * 2 + line / 4) * 4 + scales.thread % 4;
      const uint32_t bytes = scales.words[lane] >> shift & used;
      for (size_t word = 0; word < 4; ++word) bytes_[Lines == 16 ? 4 * line + word : 8 * word + line] = bytes;
      highest |= bytes & bytes << 1 & bytes << 2;
    }
    if (!Shadows && !is_ue4m3_ && (highest & 0x80808080) != 0) excess_ = 0x1p16F;
  }

  /// What the sums must be multiplied by in the end. A scale from 2^97 up is applied in two steps, lest an element
  /// overflow that the other matrix's scale would bring back.
  float excess() const { return excess_; }

  /// Scales the `count` planes of one chunk.
  void apply(unsigned chunk, float* __restrict planes, size_t count) const {
    alignas(64) std::array<float, kPlane> factors;
    const float reduction = 1 / excess_;
    const auto decode = [&](auto value) {
      for (uint32_t at = 0; at < kPlane; ++at) {
        const uint32_t word = Lines == 16 ? at % 4 : at / 8;
        factors[at] = value(bytes_[at] >> 8 * ((4 * chunk + word) >> log_block_));
      }
    };
    if constexpr (Shadows) {
      decode([&](uint32_t bits) { return shadow_value(bits & (is_ue4m3_ ? 0x7f : 0xff)); });
    } else if (is_ue4m3_) {
      decode([](uint32_t bits) { return ue4m3_to_float(bits); });
    } else {
      decode([&](uint32_t bits) { return ue8m0_to_float(bits) * reduction; });
    }
    for (size_t plane = 0; plane < count; ++plane) {
      for (size_t at = 0; at < kPlane; ++at) planes[plane * kPlane + at] *= factors[at];
    }
  }

 private:
  static constexpr size_t kPlane = 4 * Lines;

  alignas(64) std::array<uint32_t, kPlane> bytes_;  // the scales of each element's row or column
  int log_block_;                                   // of the words along K that share a scale
  bool is_ue4m3_;
  float excess_ = 1;
};

}  // namespace wg::engine::matrix
