#include "device/memory/array.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "device/memory/allocations.h"
#include "device/memory/details.h"
#include "device/model/status.h"
#include "memory/storage.h"
#include "support/error.h"

namespace wg::device {
namespace {

using engine::TexelFormat;

constexpr int kFirstNormalised = CU_AD_FORMAT_UNORM_INT8X1;  // each has its own code for 1, 2 and 4 channels
constexpr int kFirstCompressed = CU_AD_FORMAT_BC1_UNORM, kLastVideo = CU_AD_FORMAT_YUV444_16bit_SemiPlanar;
constexpr unsigned kKnownFlags = 2 * CUDA_ARRAY3D_VIDEO_ENCODE_DECODE - 1;

bool fits(const ArrayShape& shape, uint64_t width, uint64_t height, uint64_t depth) {
  return shape.width <= width && shape.height <= height && shape.depth <= depth;
}

/// The limits are those of the device's attributes, which all supported GPUs share.
bool within_limits(const ArrayShape& shape, bool mipmapped) {
  if (shape.has(ArrayShape::kCube | ArrayShape::kLayered)) return fits(shape, 32768, 32768, 2048);
  if (shape.depth != 0) return fits(shape, 16384, 16384, 16384) || fits(shape, 8192, 8192, 32768);
  return mipmapped || shape.has(ArrayShape::kGather) ? fits(shape, 32768, 32768, 0) : fits(shape, 131072, 65536, 0);
}

void validate(const ArrayShape& shape, bool mipmapped) {
  const bool layered = shape.has(ArrayShape::kLayered);
  require((shape.flags & ~kKnownFlags) == 0, "the flags are not those of an array");
  if (shape.has(CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING))
    throw Unsupported("sparse arrays and deferred mapping are not supported");
  require(shape.width != 0, "the width is 0");
  require(layered ? shape.depth != 0 : shape.height != 0 || shape.depth == 0,
          layered ? "a layered array needs a depth, which counts its layers" : "an array with a depth needs a height");
  require(!shape.has(ArrayShape::kCube) ||
              (shape.width == shape.height && (layered ? shape.depth % 6 == 0 : shape.depth == 6)),
          "a cubemap must be square, and have a depth of six for each cube");
  require(!shape.has(ArrayShape::kGather) || (shape.height != 0 && shape.depth == 0),
          "only a 2D array can be gathered from");
  require(within_limits(shape, mipmapped), "the array is larger than the device allows");
}

void give_storage(Call& call, TexelStore& store, uint64_t bytes) {
  memory::Allocation& allocation = allocate(call, memory::Kind::kDevice, bytes);
  details_of(allocation).owner = Details::Owner::kOther;
  store.base = allocation.base;
  store.context = share(call.context());
  store.generation = store.context->generation;
}

template <class Store>
Store& add(Call& call, const Store& store) {
  return call.handles.make<Store>(store);
}

template <class Store>
Store& live(Call& call, const void* handle) {
  auto& store = call.handles.get<Store>(handle);
  require(store.generation == store.context->generation, "the array was made before its device was reset",
          Status::kContextIsDestroyed);
  return store;
}

}  // namespace

TexelFormat texel_format(int code, unsigned channels) {
  if (code == CU_AD_FORMAT_UNORM_INT_101010_2 || (code >= kFirstCompressed && code <= kLastVideo))
    throw Unsupported("block-compressed, packed and video formats are not supported");
  require(channels == 1 || channels == 2 || channels == 4, "a texel must have 1, 2 or 4 channels",
          Status::kInvalidChannel);
  for (const TexelFormat::Kind kind :
       {TexelFormat::Kind::kUnsigned, TexelFormat::Kind::kSigned, TexelFormat::Kind::kFloat}) {
    for (uint8_t bytes = kind == TexelFormat::Kind::kFloat ? 2 : 1; bytes <= 4; bytes *= 2) {
      TexelFormat format{kind, bytes, static_cast<uint8_t>(channels)};
      if (format_code(format) == code) return format;
      format.normalised = kind != TexelFormat::Kind::kFloat && bytes != 4;
      if (format_code(format) == code) return format;
    }
  }
  throw Error(Status::kInvalidChannel, "there is no such format of texels");
}

int format_code(TexelFormat format) {
  const int size = format.channel_bytes / 2;
  const bool is_signed = format.kind == TexelFormat::Kind::kSigned;
  if (format.kind == TexelFormat::Kind::kFloat)
    return format.channel_bytes == 2 ? CU_AD_FORMAT_HALF : CU_AD_FORMAT_FLOAT;
  if (format.normalised) return kFirstNormalised + (is_signed ? 6 : 0) + 3 * size + format.channels / 2;
  return (is_signed ? CU_AD_FORMAT_SIGNED_INT8 : CU_AD_FORMAT_UNSIGNED_INT8) + size;
}

Extent ArrayShape::extent() const {
  return {width * format.bytes(), std::max<uint64_t>(height, 1), std::max<uint64_t>(depth, 1)};
}

uint64_t ArrayShape::bytes() const {
  const Extent all = extent();
  return all.width * all.height * all.depth;
}

Place Array::place(uint64_t x, uint64_t y, uint64_t z, const Extent& extent) const {
  const Extent all = shape.extent();
  const auto inside = [](uint64_t start, uint64_t count, uint64_t size) {
    return start <= size && count <= size - start;
  };
  if (!extent.empty() && !(inside(x, extent.width, all.width) && inside(y, extent.height, all.height) &&
                           inside(z, extent.depth, all.depth))) {
    throw Error(
        Status::kInvalidValue,
        fmt::format("a box of {} bytes x {} x {} at ({}, {}, {}) does not fit in an array of {} bytes x {} x {}",
                    extent.width, extent.height, extent.depth, x, y, z, all.width, all.height, all.depth));
  }
  return {base, Place::Side::kDevice, all.width, all.height, x, y, z, handle()};
}

Place Array::run(uint64_t x, uint64_t y, uint64_t bytes) const {
  const Extent all = shape.extent();
  const Address start = place(x, y, 0, {.width = std::min<uint64_t>(bytes, 1)}).first();
  require(bytes == 0 || bytes <= all.width * all.height - (start - base), "the copy runs past the end of the array");
  return {.base = start, .side = Place::Side::kDevice};
}

Array& array_of(Call& call, const void* handle) { return live<Array>(call, handle); }

MipmappedArray& mipmapped_array_of(Call& call, const void* handle) { return live<MipmappedArray>(call, handle); }

Array& create_array(Call& call, const ArrayShape& shape) {
  validate(shape, false);
  Array array;
  array.shape = shape;
  give_storage(call, array, shape.bytes());
  return add(call, array);
}

MipmappedArray& create_mipmapped_array(Call& call, const ArrayShape& shape, unsigned levels) {
  constexpr uint64_t kLevelAlignment = 16;
  validate(shape, true);
  const bool depth_shrinks = !shape.has(ArrayShape::kLayered | ArrayShape::kCube);
  const auto most =
      static_cast<unsigned>(std::bit_width(std::max({shape.width, shape.height, depth_shrinks ? shape.depth : 0})));
  std::vector<ArrayShape> shapes;
  uint64_t bytes = 0;
  for (unsigned level = 0; level < std::clamp(levels, 1U, most); ++level) {
    const auto halve = [&](uint64_t size) { return size == 0 ? 0 : std::max<uint64_t>(size >> level, 1); };
    shapes.push_back({halve(shape.width), halve(shape.height), depth_shrinks ? halve(shape.depth) : shape.depth,
                      shape.format, shape.flags});
    bytes += memory::round_up(shapes.back().bytes(), kLevelAlignment);
  }
  MipmappedArray pyramid;
  pyramid.shape = shape;
  give_storage(call, pyramid, bytes);
  Array level;
  static_cast<TexelStore&>(level) = pyramid;
  level.is_level = true;
  for (const ArrayShape& each : shapes) {
    level.shape = each;
    pyramid.levels.push_back(share(add(call, level)));
    level.base += memory::round_up(each.bytes(), kLevelAlignment);
  }
  return add(call, pyramid);
}

}  // namespace wg::device
