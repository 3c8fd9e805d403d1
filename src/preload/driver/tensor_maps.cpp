// Tensor maps. The checks are those that the driver makes on an H100, which differ from its manual: it accepts a map
// that is not aligned, strides that overlap, and any swizzle with any interleave; and it limits the size of the box.
// For what Blackwell adds, they are those of cuda.h.
#include <fmt/core.h>

#include <array>
#include <cstring>

#include "device/model/run.h"
#include "device/model/status.h"
#include "engine/simt/tensor_map.h"
#include "preload/driver/convert.h"

namespace wg::preload::driver {
namespace {

using engine::TensorMap;

constexpr uint64_t kAddressLimit = uint64_t{1} << 57, kMostElements = uint64_t{1} << 32,
                   kStrideLimit = uint64_t{1} << 40;
constexpr uint32_t kLongestBox = 256, kLongestStep = 8, kMostPixels = 1024;

/// What only an im2col map has.
struct Column {
  const int *lower, *upper;
  uint32_t pixels;
  bool wide = false;
};

struct Request {
  unsigned type, rank;
  Address address;
  const uint64_t *extents, *strides;
  const uint32_t *box, *steps;
  unsigned interleave, swizzle, promotion, fill;
  const Column* column = nullptr;
};

void require_of(bool holds, std::string_view argument, unsigned index, auto value, std::string_view rule) {
  if (!holds)
    throw device::Error(Status::kInvalidValue,
                        fmt::format("{}[{}] is {}, and must be {}", argument, index, value, rule));
}

uint64_t alignment_of(const TensorMap& map) {
  return map.interleave == CU_TENSOR_MAP_INTERLEAVE_32B || map.is_padded() ? 32 : 16;
}

void set_address(TensorMap& map, Address address) {
  require(address < kAddressLimit, "globalAddress is no address");
  if (address % alignment_of(map) != 0)
    throw device::Error(Status::kInvalidValue,
                        fmt::format("globalAddress is not aligned to {} bytes", alignment_of(map)));
  map.address = address;
}

TensorMap with_modes(const Request& given) {
  using enum TensorMap::Element;
  const bool is_blackwell = device::posed_architecture().number >= 100;
  require(given.type <= static_cast<unsigned>(is_blackwell ? kU6Padded : kTf32Ftz),
          "this GPU has no such tensorDataType");
  require(given.rank >= 1 && given.rank <= TensorMap::kMaxRank, "tensorRank must be from 1 to 5");
  require(given.interleave <= CU_TENSOR_MAP_INTERLEAVE_32B, "there is no such interleave");
  require(given.interleave == CU_TENSOR_MAP_INTERLEAVE_NONE || given.rank >= 3,
          "an interleaved tensor needs a rank of 3 or more");
  require(given.swizzle <= (is_blackwell ? CU_TENSOR_MAP_SWIZZLE_128B_ATOM_64B : CU_TENSOR_MAP_SWIZZLE_128B),
          "this GPU has no such swizzle");
  require(given.promotion <= CU_TENSOR_MAP_L2_PROMOTION_L2_256B, "there is no such l2Promotion");
  require(given.fill <= CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA, "there is no such oobFill");
  require(
      given.fill == 0 || (given.type >= static_cast<unsigned>(kF16) && given.type <= static_cast<unsigned>(kTf32Ftz)),
      "only a floating-point tensor can be filled with NaN");
  const unsigned swizzle = std::min<unsigned>(given.swizzle, CU_TENSOR_MAP_SWIZZLE_128B);
  return {.rank = static_cast<uint8_t>(given.rank),
          .element = static_cast<TensorMap::Element>(given.type),
          .interleave = static_cast<uint8_t>(given.interleave),
          .swizzle = static_cast<uint8_t>(swizzle),
          .fills_nan = given.fill != 0,
          .atom = static_cast<TensorMap::Atom>(given.swizzle - swizzle)};
}

void set_axis(TensorMap& map, const Request& given, unsigned axis) {
  const uint64_t extent = given.extents[axis];
  const uint32_t box = given.box[axis], step = given.steps[axis];
  require_of(extent >= 1 && extent <= kMostElements, "globalDim", axis, extent, "from 1 to 2^32");
  require_of(box >= 1 && box <= kLongestBox, "boxDim", axis, box, "from 1 to 256");
  require_of(step >= 1 && step <= kLongestStep, "elementStrides", axis, step, "from 1 to 8");
  map.extents[axis] = extent;
  map.box[axis] = static_cast<uint16_t>(box);
  map.element_strides[axis] = static_cast<uint8_t>(step);
  if (axis == 0) return;
  const uint64_t stride = given.strides[axis - 1];
  require_of(stride < kStrideLimit, "globalStrides", axis - 1, stride, "less than 2^40");
  require_of(stride % alignment_of(map) == 0, "globalStrides", axis - 1, stride,
             alignment_of(map) == 16 ? "a multiple of 16" : "a multiple of 32");
  map.strides[axis - 1] = stride;
}

void set_column(TensorMap& map, const Column& column) {
  require(map.rank >= 3, "tensorRank must be from 3 to 5");
  require(column.lower != nullptr && column.upper != nullptr, "a corner is null");
  require(column.pixels >= 1 && column.pixels <= kMostPixels, "pixelsPerColumn must be from 1 to 1024");
  map.im2col = true;
  map.wide = column.wide;
  map.pixels = static_cast<uint16_t>(column.pixels);
  const int limit = 1 << (map.corner_bits() - 1);
  const std::string range = fmt::format("from {} to {} at this rank", -limit, limit - 1);
  for (unsigned index = 0; index < map.corner_count(); ++index) {
    const int lower = column.lower[index], upper = column.upper[index];
    require_of(lower >= -limit && lower < limit, "pixelBoxLowerCorner", index, lower, range);
    require_of(upper >= -limit && upper < limit, "pixelBoxUpperCorner", index, upper, range);
    // An interleaved tensor has its channels just before its images. The driver takes an extent of 2^32 for 0 here.
    const int64_t extent = static_cast<uint32_t>(map.extents[map.interleave == 0 ? index + 1 : index]);
    require_of(lower < extent + upper, "pixelBoxLowerCorner", index, lower,
               fmt::format("less than {}, where the bounding box ends", extent + upper));
    map.lower_corner[index] = static_cast<int16_t>(lower);
    map.upper_corner[index] = static_cast<int16_t>(upper);
  }
}

void check_packing(const TensorMap& map) {
  using enum TensorMap::Atom;
  const unsigned step = map.is_padded() ? TensorMap::kPaddedRow : 2;
  require_of(map.extents[0] % step == 0, "globalDim", 0, map.extents[0],
             fmt::format("a multiple of {} for this type", step));
  require_of(map.box[0] % step == 0, "boxDim", 0, map.box[0],
             map.is_padded() ? "128 for this type" : "even for this type");
  if (!map.is_padded()) return;
  require_of(map.box[0] == step, "boxDim", 0, map.box[0], "128 for this type");
  const bool has_six_bits = map.element == TensorMap::Element::kU6Padded;
  require(!has_six_bits || map.interleave == CU_TENSOR_MAP_INTERLEAVE_NONE, "6-bit elements cannot be interleaved");
  require((map.swizzle == CU_TENSOR_MAP_SWIZZLE_NONE || map.swizzle == CU_TENSOR_MAP_SWIZZLE_128B) &&
              map.atom != k32Flipped && (map.atom != k64 || has_six_bits),
          "this swizzle does not exist for padded elements");
}

void check_box(const TensorMap& map) {
  if (map.is_packed()) check_packing(map);
  const uint32_t row = map.box[0] * map.element_bits() / 8, span = 16U << map.swizzle;
  if (row % 16 != 0)
    throw device::Error(Status::kInvalidValue,
                        fmt::format("a row of the box has {} bytes, which is no multiple of 16", row));
  if (map.interleave == CU_TENSOR_MAP_INTERLEAVE_NONE && map.swizzle != CU_TENSOR_MAP_SWIZZLE_NONE && row > span)
    throw device::Error(Status::kInvalidValue,
                        fmt::format("a row of the box has {} bytes, and the swizzle spans {}", row, span));
  const uint64_t bytes = map.box_bytes();
  if (bytes > device::posed_architecture().shared_per_sm)
    throw device::Error(Status::kInvalidValue,
                        fmt::format("the box has {} bytes, more than an SM's shared memory", bytes));
}

std::array<uint32_t, TensorMap::kMaxRank> box_of_pixel(uint32_t channels) {
  require(channels >= 1 && channels <= kLongestBox, "channelsPerPixel must be from 1 to 256");
  return {channels, 1, 1, 1, 1};
}

void require_support(Call& call, int first_gpu = 90) {
  call.context();
  if (device::posed_architecture().number < first_gpu) {
    throw device::Error(Status::kNotSupported,
                        fmt::format("{}tensor maps need sm_{}", first_gpu > 90 ? "wide " : "", first_gpu),
                        fmt::format("run with --arch sm_{}a", first_gpu));
  }
}

void encode(Call& call, void* result, const Request& given) {
  require_support(call);
  TensorMap map = with_modes(given);
  require(result != nullptr && given.extents != nullptr && given.box != nullptr && given.steps != nullptr &&
              given.strides != nullptr,
          "a pointer argument is null, which globalStrides must not be even for a rank of 1");
  set_address(map, given.address);
  for (unsigned axis = 0; axis < map.rank; ++axis) set_axis(map, given, axis);
  if (given.column != nullptr) set_column(map, *given.column);
  check_box(map);
  engine::EncodedTensorMap bits = map.encoded();
  bits.set(engine::tensor_map_field::kPromotion, given.promotion);
  std::memcpy(result, &bits, sizeof bits);
}

}  // namespace

void add_tensor_maps(Table& table) {
  table.add("cuTensorMapEncodeTiled", [](Call& call, void* result, unsigned type, unsigned rank, Address address,
                                         const uint64_t* extents, const uint64_t* strides, const uint32_t* box,
                                         const uint32_t* steps, unsigned interleave, unsigned swizzle,
                                         unsigned promotion, unsigned fill) {
    encode(call, result, {type, rank, address, extents, strides, box, steps, interleave, swizzle, promotion, fill});
  });
  table.add("cuTensorMapEncodeIm2col",
            [](Call& call, void* result, unsigned type, unsigned rank, Address address, const uint64_t* extents,
               const uint64_t* strides, const int* lower, const int* upper, uint32_t channels, uint32_t pixels,
               const uint32_t* steps, unsigned interleave, unsigned swizzle, unsigned promotion, unsigned fill) {
              const Column column{lower, upper, pixels};
              encode(call, result,
                     {type, rank, address, extents, strides, box_of_pixel(channels).data(), steps, interleave, swizzle,
                      promotion, fill, &column});
            });
  table.add("cuTensorMapEncodeIm2colWide",
            [](Call& call, void* result, unsigned type, unsigned rank, Address address, const uint64_t* extents,
               const uint64_t* strides, int lower, int upper, uint32_t channels, uint32_t pixels, const uint32_t* steps,
               unsigned interleave, unsigned mode, unsigned swizzle, unsigned promotion, unsigned fill) {
              require_support(call, 100);
              require(mode <= CU_TENSOR_MAP_IM2COL_WIDE_MODE_W128, "there is no such mode");
              require(swizzle >= CU_TENSOR_MAP_SWIZZLE_64B && swizzle <= CU_TENSOR_MAP_SWIZZLE_128B_ATOM_32B,
                      "the swizzle must be 64B, 128B or 128B_ATOM_32B");
              const Column column{&lower, &upper, mode == CU_TENSOR_MAP_IM2COL_WIDE_MODE_W128 ? 128 : pixels, true};
              encode(call, result,
                     {type, rank, address, extents, strides, box_of_pixel(channels).data(), steps, interleave, swizzle,
                      promotion, fill, &column});
            });
  table.add("cuTensorMapReplaceAddress", [](Call& call, uint8_t* bytes, Address address) {
    require_support(call);
    engine::EncodedTensorMap bits;
    std::memcpy(&bits, &deref(bytes), sizeof bits);
    TensorMap map = TensorMap::decoded(bits);
    require(map.rank <= TensorMap::kMaxRank && map.box[0] > 1, "the tensor map has not been encoded");
    require(address != 0, "globalAddress is null");
    set_address(map, address);
    std::memcpy(bytes, &address, sizeof address);
  });
}

}  // namespace wg::preload::driver
