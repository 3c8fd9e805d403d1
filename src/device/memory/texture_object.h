// Making texture and surface objects, and remembering how they were asked for.
#pragma once

#include <optional>

#include "device/model/call.h"
#include "device/model/handles.h"
#include "device/model/work.h"
#include "engine/isa/texture/table.h"

namespace wg::device {

struct Resource {
  /// The numbers of cudaResourceType and CUresourcetype.
  enum Type : uint8_t {
    kArray = CU_RESOURCE_TYPE_ARRAY,
    kMipmappedArray = CU_RESOURCE_TYPE_MIPMAPPED_ARRAY,
    kLinear = CU_RESOURCE_TYPE_LINEAR,
    kPitched = CU_RESOURCE_TYPE_PITCH2D
  };

  int type = kArray;
  Handle array = nullptr;
  Address address = 0;
  engine::TexelFormat format;
  uint64_t width = 0;  // in bytes for kLinear, else in texels
  uint64_t height = 0, pitch = 0;
};

/// The layout of a CUDA_TEXTURE_DESC, less its reserved words.
struct Sampling {
  std::array<unsigned, 3> edges{};
  unsigned filter = 0, flags = 0, anisotropy = 0, level_filter = 0;
  float level_bias = 0, lowest_level = 0, highest_level = 0;
  std::array<float, 4> border{};
};

/// The layout of a cudaResourceViewDesc or CUDA_RESOURCE_VIEW_DESC, less their reserved words.
struct View {
  unsigned format = 0;
  uint64_t width = 0, height = 0, depth = 0;
  unsigned first_level = 0, last_level = 0, first_layer = 0, last_layer = 0;
};

struct TextureRequest {
  Resource resource;
  std::optional<Sampling> sampling;  // none for a surface
  std::optional<View> view;
};

/// The most texels of a texture over linear memory.
uint64_t widest_linear_texture();
engine::TexelFormat format_of(Call& call, const Resource& resource);

uint64_t create_object(Call& call, const TextureRequest& request);
/// Throws if the current context has no such object.
const TextureRequest& request_of(Call& call, uint64_t handle, bool surface);
/// Launches that have been made already may still use it. Does nothing for 0.
void destroy_object(Call& call, uint64_t handle, bool surface);

}  // namespace wg::device
