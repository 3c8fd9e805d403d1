#include "check/race/shapes.h"

#include <algorithm>

#include "support/unaligned.h"

namespace wg::check {
namespace {

uint32_t hash_of(const Shape& shape) {
  uint64_t hash = uint64_t{shape.lanes} << 8 ^ shape.bytes;
#pragma GCC unroll 16
  for (unsigned lane = 0; lane < engine::kWarpSize; lane += 2)
    hash += read_unaligned<uint64_t>(&shape.steps[lane]) * (0x9e3779b97f4a7c15 * (lane * lane + 1) | 1);
  return static_cast<uint32_t>((hash ^ hash >> 29) * 0xbf58476d1ce4e5b9 >> 32);
}

bool has_collision(const Shape& shape) {
  for (const unsigned lane : engine::lanes_of(shape.lanes)) {
    if (!std::has_single_bit(shape.lanes_at(shape.steps[lane]))) return true;
  }
  return false;
}

}  // namespace

std::optional<ShapeId> ShapeTable::add(const Shape& shape) {
  const std::lock_guard lock(mutex_);
  if (count_ == kMost) return std::nullopt;
  auto& chunk = chunks_[count_ / kChunk];
  if (!chunk) chunk = std::make_unique_for_overwrite<std::array<Shape, kChunk>>();
  (*chunk)[count_ % kChunk] = shape;
  return count_++;
}

std::optional<ShapeId> ShapeFinder::find(const Spans::Offsets& offsets, engine::LaneMask lanes, uint32_t bytes,
                                         bool writes) {
  constexpr uint32_t kHalf = 1U << (Shape::kOffsetBits - 1), kSlots = 512, kWays = 8;
  // After so many, a pattern must come twice, lest random ones fill the table.
  constexpr uint32_t kAddedAtOnce = 64;
  Shape shape;
  shape.lanes = lanes;
  shape.bytes = bytes;
  const uint32_t first = offsets[engine::first_lane(lanes)];
  uint32_t reach = 0;
  for (unsigned lane = 0; lane < engine::kWarpSize; ++lane) {
    shape.steps[lane] = (offsets[lane] - first) & -static_cast<uint32_t>((lanes & engine::kLaneBits[lane]) != 0);
    reach |= shape.steps[lane] + kHalf;
  }
  if (reach > Shape::kOffsetMask) return std::nullopt;

  if (slots_.empty()) slots_.resize(kSlots + kWays);
  const uint32_t hash = hash_of(shape);
  Slot* slot = &slots_[hash % kSlots];
  for (Slot* const last = slot + kWays; slot->added && (slot->hash != hash || table_[slot->id] != shape); ++slot) {
    if (slot + 1 == last) return std::nullopt;
  }
  if (!slot->added) {
    if (added_ >= kAddedAtOnce) {
      seen_.resize(kSlots);
      if (std::exchange(seen_[hash % kSlots], hash) != hash) return std::nullopt;
    }
    const std::optional<ShapeId> id = table_.add(shape);
    if (!id) return std::nullopt;
    *slot = {hash, *id, true, has_collision(shape)};
    ++added_;
  }
  return writes && slot->collides ? std::nullopt : std::optional(slot->id);
}

}  // namespace wg::check
