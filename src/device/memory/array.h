// CUDA arrays. Their texels lie row after row in an allocation whose address the program never learns, so copies and
// kernels reach them as they do any memory, and every check sees them.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "device/model/call.h"
#include "device/model/context.h"
#include "device/model/handles.h"
#include "device/model/work.h"
#include "engine/isa/texture/table.h"

namespace wg::device {

/// By the number of a CUarray_format. Throws kInvalidChannel, or Unsupported for compressed and video formats.
engine::TexelFormat texel_format(int code, unsigned channels);
int format_code(engine::TexelFormat format);

struct ArrayShape {
  /// The flags of both APIs.
  static constexpr unsigned kLayered = CUDA_ARRAY3D_LAYERED, kSurface = CUDA_ARRAY3D_SURFACE_LDST,
                            kCube = CUDA_ARRAY3D_CUBEMAP, kGather = CUDA_ARRAY3D_TEXTURE_GATHER;

  uint64_t width = 0, height = 0, depth = 0;  // 0 for a dimension that it lacks
  engine::TexelFormat format;
  unsigned flags = 0;

  bool has(unsigned flag) const { return (flags & flag) != 0; }
  /// Its width is in bytes.
  Extent extent() const;
  uint64_t bytes() const;
};

/// What arrays and mipmapped arrays share.
class TexelStore : public Object {
 public:
  ArrayShape shape;
  Address base = 0;
  std::shared_ptr<Context> context;
  uint64_t generation = 0;  // of the context
};

class Array : public TexelStore {
 public:
  static constexpr std::string_view kNoun = "array";

  /// One side of a copy, from byte `x` of a row on. Throws unless all of `extent` lies inside.
  Place place(uint64_t x, uint64_t y, uint64_t z, const Extent& extent) const;
  /// The same for a copy that runs on from the end of one row into the next.
  Place run(uint64_t x, uint64_t y, uint64_t bytes) const;

  bool is_level = false;
};

class MipmappedArray : public TexelStore {
 public:
  static constexpr std::string_view kNoun = "mipmapped array";

  std::vector<std::shared_ptr<Array>> levels;
};

/// By handle. They throw if a reset has ended it.
Array& array_of(Call& call, const void* handle);
MipmappedArray& mipmapped_array_of(Call& call, const void* handle);

Array& create_array(Call& call, const ArrayShape& shape);
/// `levels` is cut to what the shape allows.
MipmappedArray& create_mipmapped_array(Call& call, const ArrayShape& shape, unsigned levels);

}  // namespace wg::device
