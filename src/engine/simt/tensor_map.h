// Our contents of a CUtensorMap. The real ones are opaque, so any layout will do.
#pragma once

#include <array>
#include <cstdint>

#include "support/number_formats.h"

namespace wg::engine {

struct TensorMap {
  static constexpr uint32_t kMagic = 0x70616d74;
  static constexpr unsigned kMaxRank = 5;

  using Element = TensorMapType;

  uint64_t address = 0;
  uint64_t unused = 0;                           // CUTLASS clears a bit of this word behind the driver's back
  std::array<uint64_t, kMaxRank - 1> strides{};  // in bytes, of dimensions 1 and up
  std::array<uint64_t, kMaxRank> extents{};      // in elements
  std::array<uint16_t, kMaxRank> box{};
  std::array<uint8_t, kMaxRank> element_strides{};
  uint8_t rank = 0;
  Element element = Element::kU8;
  uint8_t interleave = 0;  // CUtensorMapInterleave
  uint8_t swizzle = 0;     // CUtensorMapSwizzle: none, 32, 64 or 128 bytes
  bool fills_nan = false;
  uint32_t magic = kMagic;
  std::array<uint8_t, 16> spare{};

  uint32_t element_bytes() const {
    static constexpr auto kBytes = [] {
      std::array<uint8_t, static_cast<size_t>(Element::kTf32Ftz) + 1> bytes{};
      for (size_t type = 0; type < bytes.size(); ++type) bytes[type] = format_of(static_cast<Element>(type))->bytes();
      return bytes;
    }();
    return kBytes[static_cast<size_t>(element)];
  }
};
static_assert(sizeof(TensorMap) == 128);

}  // namespace wg::engine
