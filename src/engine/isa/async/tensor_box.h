// The part of a tensor that one copy moves, and where it lies in global and in shared memory (PTX ISA, "Tensors").
//
// Every mode moves rows of the innermost dimension, and they differ only in which. A tiled copy takes a box, and
// gather4 and scatter4 take four rows by their numbers. An im2col copy walks through the map's bounding box like a
// convolution's filter: along the width, then the height and the depth, and on into the next image. Each step gives one
// row, of the pixel that lies the copy's offsets further on. A wide one keeps its height and depth.
#pragma once

#include <array>
#include <vector>

#include "engine/isa/async/bulk_transfer.h"
#include "engine/simt/tensor_map.h"

namespace wg::engine {

/// What an instruction says of the rows that it wants.
struct BoxRequest {
  using Coordinates = std::array<int64_t, TensorMap::kMaxRank>;

  Coordinates corner{};   // with `four_rows`: the column, and then the rows
  Coordinates offsets{};  // of an im2col copy, by dimension
  bool four_rows = false;
  uint32_t halo = 0;  // the pixels that a wide copy takes beyond the map's
};

/// In the staging buffer its rows are dense, as in global memory.
class TensorBox {
 public:
  static constexpr uint32_t kChunk = 16, kSwizzleRow = 128;

  /// The map must be sound, and outlive the box.
  TensorBox(const TensorMap& map, const BoxRequest& request);

  /// Whether a map's bytes, which a kernel can overwrite, still describe a box that fits shared memory.
  static bool is_sound(const TensorMap& map);
  /// The bytes of `count` steps in the innermost dimension. An interleaved tensor counts it in slices of channels.
  static int64_t bytes_along_row(const TensorMap& map, int64_t count);

  /// In global memory, which is also what a load adds to its mbarrier.
  uint32_t bytes() const { return static_cast<uint32_t>(rows_.size()) * row_bytes_; }
  /// In shared memory, with the padding of packed elements.
  uint32_t padded_bytes() const { return static_cast<uint32_t>(rows_.size()) * padded_row_bytes_; }
  /// Whether the box fills one range of shared memory. Rows narrower than their swizzle do not.
  bool is_solid() const;

  /// A store is clipped only to whole 16 bytes, so on an H200 it overwrites the padding at the end of a row. The manual
  /// promises no such write, so none is made where it would leave the allocation.
  void widen_for_store(const Context& context);
  void move_global(BulkTransfer& transfer, MemoryOp op, bool reads) const;
  /// What a load does to the values: NaN outside the tensor if the map asks for it, and rounding to tf32.
  void finish_load(uint8_t* staged) const;

  /// Takes a solid box from its dense order to its layout in shared memory. Without padding it also takes it back.
  void rearrange(uint8_t* staged, uint64_t start) const;
  /// Moves the box between the staging buffer and shared memory piece by piece, so that observers see where each goes.
  void move_shared(BulkTransfer& transfer, MemoryOp op, uint64_t start, bool reads) const;
  /// Stores 6-bit elements that `move_shared` has read, of which shared memory has one in each byte.
  void store_packed(BulkTransfer& transfer, MemoryOp op) const;

 private:
  uint32_t pitch() const;
  uint64_t swizzled(uint64_t address) const;
  /// Of the swizzle: the most bytes that stay together.
  uint32_t piece_bytes() const;
  /// The generic address of each piece of the padded box.
  std::vector<uint64_t> shared_pieces(uint64_t start) const;
  uint64_t moved_along(uint64_t row, unsigned dimension, int64_t index) const;
  void add_dimension(unsigned dimension, int64_t corner);
  void add_pixels(const BoxRequest& request);

  const TensorMap& map_;
  uint32_t row_bytes_, padded_row_bytes_;
  uint32_t lead_ = 0, inside_ = 0;  // the bytes of each row before the tensor, and in it
  std::vector<uint64_t> rows_;      // where each row's part in the tensor starts
};

}  // namespace wg::engine
