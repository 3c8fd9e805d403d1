#include "device/memory/texture_object.h"

#include <fmt/core.h>

#include "device/memory/allocations.h"
#include "device/memory/array.h"
#include "device/model/context.h"
#include "device/model/run.h"
#include "device/model/status.h"
#include "support/error.h"

namespace wg::device {
namespace {

using engine::Image;
using engine::TexelFormat;
using engine::Texture;

constexpr uint64_t kTextureAlignment = 512, kRowAlignment = 32;

TexelFormat viewed_format(unsigned code) {
  using Kind = TexelFormat::Kind;
  constexpr unsigned kLastPlain = CU_RES_VIEW_FORMAT_FLOAT_4X32, kLastCompressed = CU_RES_VIEW_FORMAT_UNSIGNED_BC7;
  require(code <= kLastCompressed, "the view has no valid format");
  if (code > kLastPlain) throw Unsupported("block-compressed formats are not supported");
  constexpr std::array<TexelFormat, 8> kTypes = {{{Kind::kUnsigned, 1},
                                                  {Kind::kSigned, 1},
                                                  {Kind::kUnsigned, 2},
                                                  {Kind::kSigned, 2},
                                                  {Kind::kUnsigned, 4},
                                                  {Kind::kSigned, 4},
                                                  {Kind::kFloat, 2},
                                                  {Kind::kFloat, 4}}};
  TexelFormat format = kTypes[(code - 1) / 3];
  format.channels = static_cast<uint8_t>(1U << (code - 1) % 3);
  return format;
}

const TexelStore& store_of(Call& call, const Resource& resource) {
  if (resource.type == Resource::kArray) return array_of(call, resource.array);
  return mipmapped_array_of(call, resource.array);
}

Image image_of(const Array& array) {
  const Extent all = array.shape.extent();
  return {
      array.base,
      {static_cast<uint32_t>(array.shape.width), static_cast<uint32_t>(all.height), static_cast<uint32_t>(all.depth)},
      all.width};
}

void apply_view(const View& view, const ArrayShape& shape, Texture& texture) {
  if (view.format != CU_RES_VIEW_FORMAT_NONE) texture.format = viewed_format(view.format);
  const uint32_t faces = texture.cube ? 6 : 1;
  const uint32_t layers = texture.layered ? texture.levels[0].size[2] / faces : 1;
  require(view.width == shape.width && view.height == shape.height && view.depth == shape.depth &&
              texture.format.bytes() == shape.format.bytes(),
          "the view does not have the array's size");
  require(view.first_level <= view.last_level && view.last_level < texture.levels.size(),
          "the view names levels that the array lacks");
  require(view.first_layer <= view.last_layer && view.last_layer < layers * faces,
          "the view names layers that the array lacks");
  texture.levels = {texture.levels.begin() + view.first_level, texture.levels.begin() + view.last_level + 1};
  if (!texture.layered) return;
  for (Image& image : texture.levels) {
    image.address = image.row(0, view.first_layer);
    image.size[2] = std::min(std::max(view.last_layer - view.first_layer + 1, faces), image.size[2]);
  }
}

void place_in_array(Call& call, const TextureRequest& request, Texture& texture) {
  const TexelStore& store = store_of(call, request.resource);
  const ArrayShape& shape = store.shape;
  texture.cube = shape.has(ArrayShape::kCube);
  texture.layered = shape.has(ArrayShape::kLayered);
  texture.dimensions = shape.height == 0 ? 1 : shape.depth == 0 || texture.cube || texture.layered ? 2 : 3;
  if (const auto* pyramid = dynamic_cast<const MipmappedArray*>(&store)) {
    for (const auto& level : pyramid->levels) texture.levels.push_back(image_of(*level));
  } else {
    texture.levels = {image_of(static_cast<const Array&>(store))};
  }
  if (request.view) apply_view(*request.view, shape, texture);
}

/// A GPU accepts a range that is too long, or no device memory at all. What a kernel then reads of it is checked.
void place_in_memory(Call& call, const TextureRequest& request, Texture& texture) {
  const Resource& resource = request.resource;
  require(!request.view, "only an array can have a view");
  require(resource.address != 0, "the memory is null");
  // Our allocations are less strictly aligned than a GPU's, so what counts is the offset in one.
  const memory::Allocation* allocation = allocation_at(call, resource.address);
  const Address start = allocation != nullptr && allocation->kind != memory::Kind::kRegistered ? allocation->base : 0;
  require((resource.address - start) % kTextureAlignment == 0, "the memory is not aligned to 512 bytes");
  texture.buffer = resource.type == Resource::kLinear;
  texture.dimensions = texture.buffer ? 1 : 2;
  const uint64_t width = texture.buffer ? resource.width / resource.format.bytes() : resource.width;
  const uint64_t height = texture.buffer ? 1 : resource.height;
  if (texture.buffer) {
    require(width <= widest_linear_texture(), "the texture has more texels than the device allows");
  } else {
    require(resource.pitch % kRowAlignment == 0, "the pitch is not a multiple of 32 bytes");
    require(width != 0 && width <= 131072 && height != 0 && height <= 65000 && resource.pitch < 1 << 21,
            "the texture is empty, or larger than the device allows");
  }
  texture.levels = {
      {resource.address, {static_cast<uint32_t>(width), static_cast<uint32_t>(height), 1}, resource.pitch}};
}

void set_sampler(const Sampling& given, bool mipmapped, Texture& texture) {
  engine::Sampler& sampler = texture.sampler;
  for (size_t axis = 0; axis < sampler.edges.size(); ++axis) {
    require(given.edges[axis] <= CU_TR_ADDRESS_MODE_BORDER, "there is no such address mode");
    sampler.edges[axis] = static_cast<engine::Sampler::Edge>(given.edges[axis]);
  }
  require(given.filter <= CU_TR_FILTER_MODE_LINEAR && given.level_filter <= CU_TR_FILTER_MODE_LINEAR,
          "there is no such filter mode");
  TexelFormat& format = texture.format;
  format.normalised |= format.kind != TexelFormat::Kind::kFloat && format.channel_bytes != 4 &&
                       (given.flags & CU_TRSF_READ_AS_INTEGER) == 0;
  sampler.linear = given.filter == CU_TR_FILTER_MODE_LINEAR && !format.gives_integers();
  sampler.blends_levels = given.level_filter == CU_TR_FILTER_MODE_LINEAR && !format.gives_integers();
  sampler.unit_coordinates = (given.flags & CU_TRSF_NORMALIZED_COORDINATES) != 0 || mipmapped;
  sampler.srgb = (given.flags & CU_TRSF_SRGB) != 0;
  sampler.seamless = (given.flags & CU_TRSF_SEAMLESS_CUBEMAP) != 0;
  require(!sampler.seamless || texture.cube, "only a cubemap can be seamless");
  sampler.level_bias = given.level_bias;
  sampler.lowest_level = given.lowest_level;
  sampler.highest_level = given.highest_level;
  sampler.border = given.border;
}

using Requests = std::map<uint64_t, TextureRequest>;  // by handle

/// The live objects of each context that has made any since it was last reset.
std::map<const Context*, Requests>& live_objects() {
  static auto* const objects = new std::map<const Context*, Requests>;
  return *objects;
}

void end_objects(Call& call, Context& context) {
  for (const auto& [handle, request] : live_objects()[&context])
    context.textures.destroy(handle, call.origin(), launches_made);
  live_objects().erase(&context);
}

}  // namespace

uint64_t widest_linear_texture() {
  return posed_architecture().attribute(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH, 0).value_or(0);
}

TexelFormat format_of(Call& call, const Resource& resource) {
  require(resource.type >= Resource::kArray && resource.type <= Resource::kPitched,
          "there is no such type of resource");
  return resource.type >= Resource::kLinear ? resource.format : store_of(call, resource).shape.format;
}

uint64_t create_object(Call& call, const TextureRequest& request) {
  Context& context = call.context();
  const int type = request.resource.type;
  require(request.sampling || type == Resource::kArray, "a surface needs an array");
  Texture texture{.surface = !request.sampling, .format = format_of(call, request.resource), .made = call.origin()};
  type >= Resource::kLinear ? place_in_memory(call, request, texture) : place_in_array(call, request, texture);
  if (request.sampling) set_sampler(*request.sampling, type == Resource::kMipmappedArray, texture);
  if (texture.sampler.linear && texture.levels.size() > 1 && request.sampling->anisotropy > 1)
    run_sink().note("a texture asks for anisotropic filtering, and is sampled without it");

  const auto [objects, first] = live_objects().try_emplace(&context);
  if (first) context.clean_ups.emplace_back([&context](Call& ending) { end_objects(ending, context); });
  const uint64_t handle = context.textures.add(std::move(texture));
  objects->second.emplace(handle, request);
  return handle;
}

const TextureRequest& request_of(Call& call, uint64_t handle, bool surface) {
  const Context& context = call.context();
  if (const auto objects = live_objects().find(&context); objects != live_objects().end()) {
    const auto found = objects->second.find(handle);
    if (found != objects->second.end() && found->second.sampling.has_value() != surface) return found->second;
  }
  const std::string_view noun = surface ? "surface" : "texture";
  throw Error(Status::kInvalidValue, context.textures.find(handle).destroyed
                                         ? fmt::format("the {} object has been destroyed", noun)
                                         : fmt::format("{:#x} is no {} object of this context", handle, noun));
}

void destroy_object(Call& call, uint64_t handle, bool surface) {
  Context& context = call.context();
  if (handle == 0) return;
  request_of(call, handle, surface);
  context.textures.destroy(handle, call.origin(), launches_made);
  live_objects()[&context].erase(handle);
}

}  // namespace wg::device
