#include "engine/simt/tensor_map.h"

#include <algorithm>

namespace wg::engine {
namespace {

namespace map_field = tensor_map_field;

/// By PTX's numbers, which differ from the driver's.
constexpr auto kMapElements = [] {
  std::array<TensorMapType, map_field::kFirstTf32 + 2> elements{};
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

uint64_t EncodedTensorMap::get(TensorMapField field) const {
  return (words[field.first / 64] >> field.first % 64 & mask_of(field)) + field.bias;
}

void EncodedTensorMap::set(TensorMapField field, uint64_t value) {
  uint64_t& word = words[field.first / 64];
  word = (word & ~(mask_of(field) << field.first % 64)) | ((value - field.bias) & mask_of(field)) << field.first % 64;
}

TensorMap TensorMap::decoded(const EncodedTensorMap& bits) {
  using namespace map_field;
  const uint64_t type = bits.get(kElement) + bits.get(kIsTf32) * kTf32ToF32;
  TensorMap map{.address = bits.get(kAddress),
                .rank = static_cast<uint8_t>(bits.get(kRank)),
                .element = type < kMapElements.size() ? kMapElements[type] : static_cast<Element>(type),
                .interleave = static_cast<uint8_t>(bits.get(kInterleave)),
                .swizzle = static_cast<uint8_t>(bits.get(kSwizzle)),
                .fills_nan = bits.get(kFillsNan) != 0};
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
  for (unsigned index = 0; index + 2 < map.rank && map.rank <= kMaxRank; ++index) {
    map.lower_corner[index] = signed_field(bits, corner_field(kLowerCorners, map, index));
    map.upper_corner[index] = signed_field(bits, corner_field(kUpperCorners, map, index));
  }
  return map;
}

EncodedTensorMap TensorMap::encoded() const {
  using namespace map_field;
  EncodedTensorMap bits;
  const uint64_t type = std::ranges::find(kMapElements, element) - kMapElements.begin();
  bits.set(kAddress, address);
  bits.set(kRank, rank);
  bits.set(kElement, type >= kFirstTf32 ? type - kTf32ToF32 : type);
  bits.set(kIsTf32, type >= kFirstTf32 ? 1 : 0);
  bits.set(kInterleave, interleave);
  bits.set(kSwizzle, swizzle);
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
  for (unsigned index = 0; index + 2 < rank; ++index) {
    bits.set(corner_field(kLowerCorners, *this, index), static_cast<uint64_t>(lower_corner[index]));
    bits.set(corner_field(kUpperCorners, *this, index), static_cast<uint64_t>(upper_corner[index]));
  }
  return bits;
}

uint64_t TensorMap::box_bytes() const {
  if (im2col) return uint64_t{element_bytes()} * box[0] * pixels;
  uint64_t bytes = element_bytes();
  for (unsigned axis = 0; axis < rank; ++axis) bytes *= box[axis] / element_strides[axis];
  return bytes;
}

}  // namespace wg::engine
