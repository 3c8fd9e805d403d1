// A CUtensorMap, in the layout that the driver gives it on an H100. Some compilers write that themselves.
// What Blackwell adds is placed as they place it.
#pragma once

#include <array>
#include <cstdint>

#include "support/number_formats.h"

namespace wg::engine {

/// Some bits of the map, which hold a value less `bias`.
struct TensorMapField {
  uint16_t first = 0;
  uint8_t bits = 0, bias = 0;

  /// That of a later dimension.
  constexpr TensorMapField operator[](unsigned index) const {
    return {static_cast<uint16_t>(first + index * bits), bits, bias};
  }
};

namespace tensor_map_field {

inline constexpr TensorMapField kAddress{0, 64}, kRank{68, 3, 1}, kElement{71, 4}, kInterleave{75, 2}, kSwizzle{77, 2},
    kFillsNan{79, 1}, kIsTf32{80, 1}, kPromotion{81, 2}, kSwizzleAtom{83, 2}, kExtent{256, 32, 1},
    kElementStride{416, 3, 1}, kBox{440, 8, 1}, kBoxBytes{512, 32}, kSwizzleBytes{576, 32};
/// An im2col map has these in place of all but the first of kBox. Its corners share 16 bits for each end.
inline constexpr TensorMapField kIsIm2col{64, 1}, kLowerCorners{448, 16}, kUpperCorners{464, 16}, kPixels{480, 10, 1};
/// No compiler is known to write a wide im2col map, so this place is warpgrind's own.
inline constexpr TensorMapField kIsWide{960, 1};
/// A stride counts 16 bytes, and is kept in two parts.
inline constexpr TensorMapField kStrideLow{96, 32}, kStrideHigh{224, 4};
inline constexpr unsigned kStrideLowShift = 4, kStrideHighShift = 36;

}  // namespace tensor_map_field

/// An element type, as kElement and kIsTf32 hold it.
struct ElementCode {
  uint64_t element = 0, is_tf32 = 0;

  /// From the operand of tensormap.replace.
  static ElementCode of_ptx_number(uint64_t number);
};

struct EncodedTensorMap {
  std::array<uint64_t, 16> words{};

  uint64_t get(TensorMapField field) const;
  void set(TensorMapField field, uint64_t value);
};

/// What a map says.
struct TensorMap {
  static constexpr unsigned kMaxRank = 5;

  static constexpr uint8_t kWidestSwizzle = 3;
  /// The elements in a row of a box, if they are padded.
  static constexpr uint32_t kPaddedRow = 128;

  using Element = TensorMapType;
  /// The bytes that a swizzle of 128 keeps together. k32Flipped also exchanges the halves of each 16 in odd lines.
  enum class Atom : uint8_t { k16, k32, k32Flipped, k64 };

  uint64_t address = 0;
  std::array<uint64_t, kMaxRank - 1> strides{};  // in bytes, of dimensions 1 and up
  std::array<uint64_t, kMaxRank> extents{};      // in elements
  std::array<uint16_t, kMaxRank> box{};
  std::array<uint8_t, kMaxRank> element_strides{};
  uint8_t rank = 0;
  Element element = Element::kU8;
  uint8_t interleave = 0;  // CUtensorMapInterleave
  uint8_t swizzle = 0;     // CUtensorMapSwizzle: none, 32, 64 or 128 bytes
  bool fills_nan = false;
  Atom atom = Atom::k16;

  /// In im2col mode the box is a column of `pixels` rows, of `box[0]` channels each. They are taken from a *bounding
  /// box* in the dimensions between the first and the last, which lies this far from the tensor's two ends.
  bool im2col = false;
  bool wide = false;  // it has corners only along the width
  uint16_t pixels = 0;
  std::array<int16_t, kMaxRank - 2> lower_corner{}, upper_corner{};

  /// How many bits an im2col map has for each corner, and a copy for each offset.
  static unsigned corner_bits_at(unsigned rank) { return tensor_map_field::kLowerCorners.bits / (rank - 2U); }
  unsigned corner_count() const { return wide ? 1 : rank - 2U; }
  unsigned corner_bits() const { return corner_bits_at(corner_count() + 2); }
  int64_t bounding_end(unsigned d) const { return static_cast<int64_t>(extents[d]) + upper_corner[d - 1]; }

  /// Of a damaged map, `rank` or `element` may be out of range.
  static TensorMap decoded(const EncodedTensorMap& bits);
  /// It must be a map that the driver accepts.
  EncodedTensorMap encoded() const;
  /// As the driver counts them.
  uint64_t box_bytes() const;

  uint32_t element_bits() const;
  bool is_packed() const { return element >= Element::kU4; }
  bool is_padded() const { return element > Element::kU4; }
  /// Of sixteen packed elements, without their padding.
  uint32_t group_bytes() const { return 2 * element_bits(); }
};

}  // namespace wg::engine
