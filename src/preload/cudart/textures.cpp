// Arrays, and texture and surface objects. Their copies are with the others.
#include <bit>

#include "device/memory/array.h"
#include "device/memory/texture_object.h"
#include "device/model/devices.h"
#include "device/model/handles.h"
#include "device/model/status.h"
#include "device/queue/frees.h"
#include "preload/cudart/convert.h"
#include "support/error.h"

namespace wg::preload::cudart {
namespace {

using device::array_of;
using device::Handle;
using device::Resource;
using device::Sampling;
using device::TextureRequest;
using device::View;
using engine::TexelFormat;

constexpr int kFirstNormalised = cudaChannelFormatKindUnsignedNormalized8X1;
constexpr int kLastNormalised = cudaChannelFormatKindSignedNormalized16X4,
              kLastKind = cudaChannelFormatKindUnsignedNormalized1010102;
constexpr int kFirstNormalisedCode = CU_AD_FORMAT_UNORM_INT8X1;  // CUarray_format lists them in the same order

TexelFormat format_of(const cudaChannelFormatDesc& given) {
  using Kind = TexelFormat::Kind;
  if (given.f == cudaChannelFormatKindNV12 || (given.f > kLastNormalised && given.f <= kLastKind))
    throw Unsupported("block-compressed, packed and video formats are not supported");
  const uint8_t channels = given.z != 0 || given.w != 0 ? 4 : given.y != 0 ? 2 : 1;
  const bool alike =
      (channels < 2 || given.y == given.x) && (channels < 4 || (given.z == given.x && given.w == given.x));
  require(alike && (given.x == 8 || given.x == 16 || given.x == 32),
          "a texel must have 1, 2 or 4 channels, all of 8, 16 or 32 bits", Status::kInvalidChannel);
  if (given.f >= kFirstNormalised)
    return device::texel_format(kFirstNormalisedCode + (given.f - kFirstNormalised), channels);
  require(given.f != cudaChannelFormatKindNone && (given.f != cudaChannelFormatKindFloat || given.x != 8),
          "there is no such kind of channel", Status::kInvalidChannel);
  constexpr std::array kKinds = {Kind::kSigned, Kind::kUnsigned, Kind::kFloat};
  return {kKinds.at(given.f), static_cast<uint8_t>(given.x / 8), channels};
}

cudaChannelFormatDesc description_of(TexelFormat format) {
  constexpr std::array kKinds = {cudaChannelFormatKindUnsigned, cudaChannelFormatKindSigned,
                                 cudaChannelFormatKindFloat};
  const int bits = 8 * format.channel_bytes, upper = format.channels == 4 ? bits : 0;
  const int normalised = kFirstNormalised + device::format_code(format) - kFirstNormalisedCode;
  return {
      bits, format.channels > 1 ? bits : 0, upper, upper,
      format.normalised ? static_cast<cudaChannelFormatKind>(normalised) : kKinds[static_cast<size_t>(format.kind)]};
}

cudaChannelFormatDesc make_description(int x, int y, int z, int w, cudaChannelFormatKind kind) {
  return {x, y, z, w, kind};
}

void add_arrays(Table& table) {
  table.add("cudaCreateChannelDesc", make_description);
  table.add("cudaMallocArray", [](Call& call, Handle* array, const cudaChannelFormatDesc* format, size_t width,
                                  size_t height, unsigned flags) {
    deref(array) = nullptr;
    *array = device::create_array(call, {width, height, 0, format_of(deref(format)), flags}).handle();
  });
  table.add("cudaMalloc3DArray", [](Call& call, Handle* array, const cudaChannelFormatDesc* format, cudaExtent size,
                                    unsigned flags) {
    deref(array) = nullptr;
    *array =
        device::create_array(call, {size.width, size.height, size.depth, format_of(deref(format)), flags}).handle();
  });
  table.add("cudaMallocMipmappedArray", [](Call& call, Handle* array, const cudaChannelFormatDesc* format,
                                           cudaExtent size, unsigned levels, unsigned flags) {
    deref(array) = nullptr;
    const device::ArrayShape shape{size.width, size.height, size.depth, format_of(deref(format)), flags};
    *array = device::create_mipmapped_array(call, shape, levels).handle();
  });
  table.add("cudaGetMipmappedArrayLevel", [](Call& call, Handle* result, Handle array, unsigned level) {
    const auto& levels = device::mipmapped_array_of(call, array).levels;
    require(level < levels.size(), "the array has no such level");
    deref(result) = levels[level]->handle();
  });
  table.add("cudaFreeArray", [](Call& call, Handle array) {
    call.context();
    if (array != nullptr) device::destroy(call, array_of(call, array));
  });
  table.add("cudaFreeMipmappedArray", [](Call& call, Handle array) {
    call.context();
    if (array != nullptr) device::destroy(call, device::mipmapped_array_of(call, array));
  });
  table.add("cudaArrayGetInfo",
            [](Call& call, cudaChannelFormatDesc* format, cudaExtent* size, unsigned* flags, Handle array) {
              const device::ArrayShape& shape = array_of(call, array).shape;
              set_optional(format, description_of(shape.format));
              set_optional(size, cudaExtent{shape.width, shape.height, shape.depth});
              set_optional(flags, shape.flags);
            });
  table.add("cudaGetChannelDesc", [](Call& call, cudaChannelFormatDesc* format, Handle array) {
    deref(format) = description_of(array_of(call, array).shape.format);
  });
  table.add("cudaDeviceGetTexture1DLinearMaxWidth",
            [](Call&, size_t* width, const cudaChannelFormatDesc* format, int ordinal) {
              device::device_at(ordinal);
              format_of(deref(format));
              deref(width) = device::widest_linear_texture();
            });
}

Resource resource_of(const cudaResourceDesc& given) {
  const auto& linear = given.res.linear;
  const auto& pitched = given.res.pitch2D;
  if (given.resType == cudaResourceTypeLinear)
    return {Resource::kLinear, nullptr, address_of(linear.devPtr), format_of(linear.desc), linear.sizeInBytes};
  if (given.resType != cudaResourceTypePitch2D) return {static_cast<int>(given.resType), given.res.array.array};
  return {Resource::kPitched, nullptr,        address_of(pitched.devPtr), format_of(pitched.desc),
          pitched.width,      pitched.height, pitched.pitchInBytes};
}

/// Field by field, since CUDA 13 made the structure longer.
void describe(const Resource& resource, cudaResourceDesc& result) {
  result.resType = static_cast<cudaResourceType>(resource.type);
  if (resource.type < Resource::kLinear) {
    result.res.array = {static_cast<cudaArray_t>(resource.array)};
  } else {
    result.res.pitch2D = {pointer_to(resource.address), description_of(resource.format), resource.width,
                          resource.height, resource.pitch};
  }
}

bool can_normalise(TexelFormat format) { return format.kind != TexelFormat::Kind::kFloat && format.channel_bytes != 4; }

/// `format` is that of the resource: the runtime pays no heed to a view.
Sampling sampling_of(const cudaTextureDesc& given, TexelFormat format) {
  const bool as_stored = given.readMode == cudaReadModeElementType;
  require(as_stored || can_normalise(format), "only integers of 8 or 16 bits can be read as normalised floats",
          static_cast<Status>(cudaErrorInvalidNormSetting));
  require(given.filterMode != cudaFilterModeLinear || !as_stored || !format.gives_integers(),
          "integers can be filtered only if they are read as normalised floats",
          static_cast<Status>(cudaErrorInvalidFilterSetting));
  const auto flag = [](bool on, unsigned bit) { return on ? bit : 0; };
  return {std::bit_cast<std::array<unsigned, 3>>(given.addressMode),
          given.filterMode,
          flag(as_stored && can_normalise(format), CU_TRSF_READ_AS_INTEGER) |
              flag(given.normalizedCoords != 0, CU_TRSF_NORMALIZED_COORDINATES) | flag(given.sRGB != 0, CU_TRSF_SRGB) |
              flag(given.disableTrilinearOptimization != 0, CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION) |
              flag(given.seamlessCubemap != 0, CU_TRSF_SEAMLESS_CUBEMAP),
          given.maxAnisotropy,
          given.mipmapFilterMode,
          given.mipmapLevelBias,
          given.minMipmapLevelClamp,
          given.maxMipmapLevelClamp,
          std::to_array(given.borderColor)};
}

cudaTextureDesc description_of(const Sampling& sampling, TexelFormat format) {
  const auto has = [&](unsigned bit) { return (sampling.flags & bit) != 0 ? 1 : 0; };
  const auto edge = [&](size_t axis) { return static_cast<cudaTextureAddressMode>(sampling.edges[axis]); };
  return {{edge(0), edge(1), edge(2)},
          static_cast<cudaTextureFilterMode>(sampling.filter),
          static_cast<cudaTextureReadMode>(can_normalise(format) ? 1 - has(CU_TRSF_READ_AS_INTEGER) : 0),
          has(CU_TRSF_SRGB),
          {sampling.border[0], sampling.border[1], sampling.border[2], sampling.border[3]},
          has(CU_TRSF_NORMALIZED_COORDINATES),
          sampling.anisotropy,
          static_cast<cudaTextureFilterMode>(sampling.level_filter),
          sampling.level_bias,
          sampling.lowest_level,
          sampling.highest_level,
          has(CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION),
          has(CU_TRSF_SEAMLESS_CUBEMAP)};
}

void add_objects(Table& table) {
  using device::request_of;
  table.add("cudaCreateTextureObject", [](Call& call, uint64_t* object, const cudaResourceDesc* resource,
                                          const cudaTextureDesc* sampling, const View* view) {
    TextureRequest request{resource_of(deref(resource))};
    if (view != nullptr) request.view = *view;
    request.sampling = sampling_of(deref(sampling), device::format_of(call, request.resource));
    deref(object);
    *object = device::create_object(call, request);
  });
  table.add("cudaCreateSurfaceObject", [](Call& call, uint64_t* object, const cudaResourceDesc* resource) {
    deref(object);
    *object = device::create_object(call, {resource_of(deref(resource))});
  });
  table.add("cudaDestroyTextureObject",
            [](Call& call, uint64_t object) { device::destroy_object(call, object, false); });
  table.add("cudaDestroySurfaceObject",
            [](Call& call, uint64_t object) { device::destroy_object(call, object, true); });
  table.add("cudaGetTextureObjectResourceDesc", [](Call& call, cudaResourceDesc* result, uint64_t object) {
    describe(request_of(call, object, false).resource, deref(result));
  });
  table.add("cudaGetSurfaceObjectResourceDesc", [](Call& call, cudaResourceDesc* result, uint64_t object) {
    describe(request_of(call, object, true).resource, deref(result));
  });
  table.add("cudaGetTextureObjectTextureDesc", [](Call& call, cudaTextureDesc* result, uint64_t object) {
    const TextureRequest& request = request_of(call, object, false);
    deref(result) = description_of(request.sampling.value_or(Sampling{}), device::format_of(call, request.resource));
  });
  table.add("cudaGetTextureObjectResourceViewDesc", [](Call& call, View* result, uint64_t object) {
    const std::optional<View>& view = request_of(call, object, false).view;
    if (!view) throw device::Error(Status::kInvalidValue, "the texture object was made without a view");
    deref(result) = *view;
  });
}

}  // namespace

void add_textures(Table& table) {
  add_arrays(table);
  add_objects(table);
}

}  // namespace wg::preload::cudart
