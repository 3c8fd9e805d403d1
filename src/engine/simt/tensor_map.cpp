#include "engine/simt/tensor_map.h"

#include <algorithm>

namespace wg::engine {
namespace {

// PTX's numbers for the types are those of kElement, with the two kinds of tf32 put in before the packed ones.
constexpr uint64_t kFirstTf32 = 11, kTf32Kinds = 2, kTf32ToF32 = 4;

/// By PTX's numbers, which differ from the driver's.
constexpr auto kMapElements = [] {
  std::array<TensorMapType, static_cast<size_t>(TensorMapType::kU6Padded) + 1> elements{};
  for (size_t number = 0; number < elements.size(); ++number) elements[number] = static_cast<TensorMapType>(number);
  elements[8] = TensorMapType::kF32Ftz;
  elements[9] = TensorMapType::kF64;
  elements[10] = TensorMapType::kBf16;
  return elements;
}();

uint64_t mask_of(TensorMapField field) { return UINT64_MAX >> (64 - field.bits); }

TensorMapField corner_field(TensorMapField corners, const TensorMap& map, unsigned index) {
  return TensorMapField{corners.first, static_cast<uint8_t>(map.corner_bits())}[index];
}

int16_t signed_field(const EncodedTensorMap& bits, TensorMapField field) {
  const auto sign = int64_t{1} << (field.bits - 1);
  return static_cast<int16_t>((static_cast<int64_t>(bits.get(field)) ^ sign) - sign);
}

}  // namespace

ElementCode ElementCode::of_ptx_number(uint64_t number) {
  if (number < kFirstTf32) return {number};
  return number < kFirstTf32 + kTf32Kinds ? ElementCode{number - kTf32ToF32, 1} : ElementCode{number - kTf32Kinds};
}

uint64_t EncodedTensorMap::get(TensorMapField field) const {
  return (words[field.first / 64] >> field.first % 64 & mask_of(field)) + field.bias;
}

void EncodedTensorMap::set(TensorMapField field, uint64_t value) {
  uint64_t& word = words[field.first / 64];
  word = (word & ~(mask_of(field) << field.first % 64)) | ((value - field.bias) & mask_of(field)) << field.first % 64;
}

TensorMap TensorMap::decoded(const EncodedTensorMap& bits) {
  using namespace tensor_map_field;
  const uint64_t code = bits.get(kElement);
  const uint64_t type = code + (code >= kFirstTf32 ? kTf32Kinds : bits.get(kIsTf32) * kTf32ToF32);
  TensorMap map{.address = bits.get(kAddress),
                .rank = static_cast<uint8_t>(bits.get(kRank)),
                .element = type < kMapElements.size() ? kMapElements[type] : static_cast<Element>(type),
                .interleave = static_cast<uint8_t>(bits.get(kInterleave)),
                .swizzle = static_cast<uint8_t>(bits.get(kSwizzle)),
                .fills_nan = bits.get(kFillsNan) != 0,
                .atom = static_cast<Atom>(bits.get(kSwizzleAtom))};
  for (unsigned axis = 0; axis < kMaxRank; ++axis) {
    map.extents[axis] = bits.get(kExtent[axis]);
    map.box[axis] = bits.get(kBox[axis]);
    map.element_strides[axis] = bits.get(kElementStride[axis]);
  }
  for (unsigned axis = 0; axis + 1 < kMaxRank; ++axis)
    map.strides[axis] = bits.get(kStrideLow[axis]) << kStrideLowShift | bits.get(kStrideHigh[axis]) << kStrideHighShift;
  map.im2col = bits.get(kIsIm2col) != 0;
  if (!map.im2col) return map;
  map.pixels = static_cast<uint16_t>(bits.get(kPixels));
  map.wide = bits.get(kIsWide) != 0;
  for (unsigned index = 0; map.rank >= 3 && map.rank <= kMaxRank && index < map.corner_count(); ++index) {
    map.lower_corner[index] = signed_field(bits, corner_field(kLowerCorners, map, index));
    map.upper_corner[index] = signed_field(bits, corner_field(kUpperCorners, map, index));
  }
  return map;
}

EncodedTensorMap TensorMap::encoded() const {
  using namespace tensor_map_field;
  EncodedTensorMap bits;
  const ElementCode code = ElementCode::of_ptx_number(std::ranges::find(kMapElements, element) - kMapElements.begin());
  bits.set(kAddress, address);
  bits.set(kRank, rank);
  bits.set(kElement, code.element);
  bits.set(kIsTf32, code.is_tf32);
  bits.set(kInterleave, interleave);
  bits.set(kSwizzle, swizzle);
  bits.set(kSwizzleAtom, static_cast<uint64_t>(atom));
  bits.set(kSwizzleBytes, swizzle == 0 ? 16 : 128U << swizzle);
  bits.set(kFillsNan, fills_nan ? 1 : 0);
  for (unsigned axis = 0; axis < rank; ++axis) {
    bits.set(kExtent[axis], extents[axis]);
    if (axis == 0 || !im2col) bits.set(kBox[axis], box[axis]);
    bits.set(kElementStride[axis], element_strides[axis]);
    if (axis == 0) continue;
    bits.set(kStrideLow[axis - 1], strides[axis - 1] >> kStrideLowShift);
    bits.set(kStrideHigh[axis - 1], strides[axis - 1] >> kStrideHighShift);
  }
  bits.set(kBoxBytes, box_bytes());
  if (!im2col) return bits;
  bits.set(kIsIm2col, 1);
  bits.set(kPixels, pixels);
  bits.set(kIsWide, wide ? 1 : 0);
  for (unsigned index = 0; index < corner_count(); ++index) {
    bits.set(corner_field(kLowerCorners, *this, index), static_cast<uint64_t>(lower_corner[index]));
    bits.set(corner_field(kUpperCorners, *this, index), static_cast<uint64_t>(upper_corner[index]));
  }
  return bits;
}

uint64_t TensorMap::box_bytes() const {
  uint64_t count = im2col ? uint64_t{box[0]} * pixels : 1;
  for (unsigned axis = 0; axis < rank && !im2col; ++axis) count *= box[axis] / element_strides[axis];
  return count * element_bits() / 8;
}

uint32_t TensorMap::element_bits() const {
  static constexpr auto kBits = [] {
    std::array<uint8_t, static_cast<size_t>(Element::kU4)> bits{};
    for (size_t type = 0; type < bits.size(); ++type) bits[type] = format_of(static_cast<Element>(type))->bits;
    return bits;
  }();
  return is_packed() ? (element == Element::kU6Padded ? 6 : 4) : kBits[static_cast<size_t>(element)];
}

}  // namespace wg::engine
