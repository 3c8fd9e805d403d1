// An access as a few runs of bytes, which is how the shadows want it.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <iterator>

#include "engine/ir/lanes.h"

namespace wg::check {

/// Neighbouring lanes that touch one run of bytes: each the next piece of it, or all the whole.
struct Span {
  uint32_t offset, bytes;
  engine::LaneMask lanes;
  bool linear;
};

/// A range of them, each worked out as it is reached. It refers to `offsets`.
class Spans {
 public:
  using Offsets = std::array<uint32_t, engine::kWarpSize>;

  /// `used` has a bit for each byte of a lane's access that counts.
  Spans(const Offsets& offsets, engine::LaneMask lanes, uint32_t bytes, bool contiguous, uint32_t used = UINT32_MAX)
      : offsets_(&offsets), lanes_(lanes), bytes_(bytes), used_(used) {
    if (used != UINT32_MAX) return;
    follows_ = lanes & (lanes << 1);
    if (!contiguous) compare_neighbours();
  }

  /// About how many there are.
  unsigned count() const { return engine::lane_count(lanes_ & ~follows_ & ~repeats_); }

  /// Whether it is quicker to go through the lanes, since there are many spans. Each lane's bytes then lie within 64
  /// that are aligned.
  bool is_scattered() const {
    constexpr unsigned kManySpans = 12;
    if (used_ != UINT32_MAX || count() <= kManySpans || bytes_ > 64 || !std::has_single_bit(bytes_)) return false;
    // Only the longer pieces of a bulk operation may be aligned to less than their size.
    return bytes_ <= 16 ||
           std::ranges::all_of(offsets(), [&](uint32_t offset) { return (offset & (bytes_ - 1)) == 0; });
  }
  const Offsets& offsets() const { return *offsets_; }
  engine::LaneMask lanes() const { return lanes_; }
  uint32_t lane_bytes() const { return bytes_; }

  struct Iterator;
  Iterator begin() const;
  static std::default_sentinel_t end() { return {}; }

 private:
  void compare_neighbours();

  const Offsets* offsets_;
  engine::LaneMask lanes_;
  uint32_t bytes_, used_;
  engine::LaneMask follows_ = 0, repeats_ = 0;  // bit l says how lane l stands to lane l - 1
};

struct Spans::Iterator {
  [[gnu::always_inline]] Span operator*() const {
    const unsigned first = engine::first_lane(rest.lanes_);
    const Span one{rest.offsets()[first], rest.bytes_, rest.lanes_ & -rest.lanes_, false};
    if (parts != UINT32_MAX) [[unlikely]] {
      const unsigned start = engine::first_lane(parts);
      return {one.offset + start, static_cast<uint32_t>(std::countr_one(parts >> start)), one.lanes, false};
    }
    if (((rest.follows_ | rest.repeats_) & one.lanes << 1) == 0) return one;
    const auto linear = static_cast<unsigned>(std::countr_one(rest.follows_ >> first >> 1));
    const auto more = linear + static_cast<unsigned>(std::countr_one(rest.repeats_ >> first >> 1));
    return {one.offset, one.bytes * (linear + 1), engine::kAllLanes >> (engine::kWarpSize - 1 - more) << first,
            linear != 0};
  }
  [[gnu::always_inline]] void operator++() {
    const engine::LaneMask done = (**this).lanes;
    if (parts != UINT32_MAX) [[unlikely]] {
      parts &= parts + (parts & -parts);
      if (parts != 0) return;
      parts = rest.used_;
    }
    rest.lanes_ ^= done;
  }
  bool operator==(std::default_sentinel_t /*end*/) const { return rest.lanes_ == 0; }

  Spans rest;
  uint32_t parts;  // the used bytes of the first lane that are left
};

inline Spans::Iterator Spans::begin() const { return {*this, used_}; }

}  // namespace wg::check
