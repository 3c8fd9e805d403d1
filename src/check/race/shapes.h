// The patterns in which the lanes of a warp touch memory.
//
// A member of an array of structs, a column, or a swizzled tile gives each lane a few bytes that lie apart from its
// neighbours'. But every warp uses the same pattern at another place. So the pattern is kept once, and one record of
// the history stands for a whole such access: it has the number of the shape, and the offset of the first lane.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "check/common/spans.h"

namespace wg::check {

struct Shape {
  /// A record keeps this many bits of an offset, so a shape must lie within so many bytes.
  static constexpr unsigned kOffsetBits = 22;
  static constexpr uint32_t kOffsetMask = (1U << kOffsetBits) - 1;

  /// The lanes that touch the byte which lies so far after the first lane's offset.
  engine::LaneMask lanes_at(uint32_t distance) const {
    return lanes & engine::lanes_where([&](unsigned lane) { return ((distance - steps[lane]) & kOffsetMask) < bytes; });
  }
  bool operator==(const Shape&) const = default;

  Spans::Offsets steps;  // from the first lane's offset; 0 for a lane that takes no part
  engine::LaneMask lanes;
  uint32_t bytes;
};

using ShapeId = uint16_t;

/// The shapes that a history's records name. Workers may add to it, and read it, at the same time.
class ShapeTable {
 public:
  static constexpr ShapeId kMost = 1008;

  const Shape& operator[](ShapeId id) const { return (*chunks_[id / kChunk])[id % kChunk]; }
  /// None once it is full.
  std::optional<ShapeId> add(const Shape& shape);

 private:
  static constexpr ShapeId kChunk = 16;

  std::mutex mutex_;
  ShapeId count_ = 0;
  std::array<std::unique_ptr<std::array<Shape, kChunk>>, kMost / kChunk> chunks_;
};

/// One worker's way to the table.
class ShapeFinder {
 public:
  explicit ShapeFinder(ShapeTable& table) : table_(table) {}

  /// None for a pattern that is too wide or does not seem to recur, and for lanes that `write` to one place.
  std::optional<ShapeId> find(const Spans::Offsets& offsets, engine::LaneMask lanes, uint32_t bytes, bool writes);

 private:
  struct Slot {
    uint32_t hash = 0;
    ShapeId id = 0;
    bool added = false, collides = false;
  };

  ShapeTable& table_;
  std::vector<Slot> slots_;
  std::vector<uint32_t> seen_;  // hashes that have come once
  uint32_t added_ = 0;
};

}  // namespace wg::check
