// Arrays, and texture and surface objects.
#include <cstring>

#include "device/memory/array.h"
#include "device/memory/texture_object.h"
#include "device/queue/frees.h"
#include "preload/driver/convert.h"

namespace wg::preload::driver {
namespace {

using device::array_of;
using device::ArrayShape;
using device::request_of;
using device::Resource;
using device::Sampling;
using device::texel_format;

CUarray_format code_of(engine::TexelFormat format) { return static_cast<CUarray_format>(device::format_code(format)); }

ArrayShape shape_of(const CUDA_ARRAY3D_DESCRIPTOR& given) {
  return {given.Width, given.Height, given.Depth, texel_format(given.Format, given.NumChannels), given.Flags};
}

void add_arrays(Table& table) {
  table.add("cuArrayCreate_v2", [](Call& call, Handle* array, const CUDA_ARRAY_DESCRIPTOR* given) {
    deref(array);
    *array = device::create_array(
                 call, {deref(given).Width, given->Height, 0, texel_format(given->Format, given->NumChannels)})
                 .handle();
  });
  table.add("cuArray3DCreate_v2", [](Call& call, Handle* array, const CUDA_ARRAY3D_DESCRIPTOR* given) {
    deref(array);
    *array = device::create_array(call, shape_of(deref(given))).handle();
  });
  table.add("cuMipmappedArrayCreate",
            [](Call& call, Handle* array, const CUDA_ARRAY3D_DESCRIPTOR* given, unsigned levels) {
              deref(array);
              *array = device::create_mipmapped_array(call, shape_of(deref(given)), levels).handle();
            });
  table.add("cuArrayGetDescriptor_v2", [](Call& call, CUDA_ARRAY_DESCRIPTOR* result, Handle array) {
    const ArrayShape& shape = array_of(call, array).shape;
    require(shape.depth == 0, "the array has a depth: use cuArray3DGetDescriptor");
    deref(result) = {shape.width, shape.height, code_of(shape.format), shape.format.channels};
  });
  table.add("cuArray3DGetDescriptor_v2", [](Call& call, CUDA_ARRAY3D_DESCRIPTOR* result, Handle array) {
    const ArrayShape& shape = array_of(call, array).shape;
    deref(result) = {shape.width, shape.height, shape.depth, code_of(shape.format), shape.format.channels, shape.flags};
  });
  table.add("cuArrayDestroy", [](Call& call, Handle array) { device::destroy(call, array_of(call, array)); });
  table.add("cuMipmappedArrayDestroy",
            [](Call& call, Handle array) { device::destroy(call, device::mipmapped_array_of(call, array)); });
}

Resource resource_of(const CUDA_RESOURCE_DESC& given) {
  require(given.flags == 0, "the resource's flags must be 0");
  const auto& memory = given.res.pitch2D;  // linear memory has the same fields, up to its size
  if (given.resType != CU_RESOURCE_TYPE_LINEAR && given.resType != CU_RESOURCE_TYPE_PITCH2D)
    return {static_cast<int>(given.resType), given.res.array.hArray};
  const bool pitched = given.resType == CU_RESOURCE_TYPE_PITCH2D;
  return {static_cast<int>(given.resType),
          nullptr,
          memory.devPtr,
          texel_format(memory.format, memory.numChannels),
          memory.width,
          pitched ? memory.height : 0,
          pitched ? memory.pitchInBytes : 0};
}

CUDA_RESOURCE_DESC description_of(const Resource& resource) {
  CUDA_RESOURCE_DESC result{static_cast<CUresourcetype>(resource.type), {{static_cast<CUarray>(resource.array)}}};
  if (resource.type >= Resource::kLinear)
    result.res.pitch2D = {resource.address, code_of(resource.format), resource.format.channels,
                          resource.width,   resource.height,          resource.pitch};
  return result;
}

void add_objects(Table& table) {
  table.add("cuTexObjectCreate", [](Call& call, uint64_t* object, const CUDA_RESOURCE_DESC* resource,
                                    const Sampling* sampling, const device::View* view) {
    deref(object);
    *object = device::create_object(
        call, {resource_of(deref(resource)), deref(sampling), view != nullptr ? std::optional(*view) : std::nullopt});
  });
  table.add("cuSurfObjectCreate", [](Call& call, uint64_t* object, const CUDA_RESOURCE_DESC* resource) {
    deref(object);
    *object = device::create_object(call, {resource_of(deref(resource))});
  });
  table.add("cuTexObjectGetResourceDesc", [](Call& call, CUDA_RESOURCE_DESC* result, uint64_t object) {
    deref(result) = description_of(request_of(call, object, false).resource);
  });
  table.add("cuSurfObjectGetResourceDesc", [](Call& call, CUDA_RESOURCE_DESC* result, uint64_t object) {
    deref(result) = description_of(request_of(call, object, true).resource);
  });
  table.add("cuTexObjectGetTextureDesc", [](Call& call, CUDA_TEXTURE_DESC* result, uint64_t object) {
    const Sampling sampling = request_of(call, object, false).sampling.value_or(Sampling{});
    deref(result) = {};
    std::memcpy(result, &sampling, sizeof sampling);
  });
}

}  // namespace

void add_textures(Table& table) {
  add_arrays(table);
  add_objects(table);
}

}  // namespace wg::preload::driver
