// An access as a few runs of bytes, which is how the shadows want it.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "engine/ir/lanes.h"

namespace wg::check {

/// Neighbouring lanes that touch one run of bytes: each the next piece of it, or all the whole.
struct Span {
  uint32_t offset, bytes;
  engine::LaneMask lanes;
  bool linear;
};

class Spans {
 public:
  /// `used` has a bit for each byte of a lane's access that counts.
  Spans(const std::array<uint32_t, engine::kWarpSize>& offsets, engine::LaneMask lanes, uint32_t bytes, bool contiguous,
        uint32_t used = UINT32_MAX) {
    if (contiguous && lanes == engine::kAllLanes && used == UINT32_MAX) {
      spans_[count_++] = {offsets[0], bytes * engine::kWarpSize, lanes, true};
    } else {
      used == UINT32_MAX ? add_runs(offsets, lanes, bytes, contiguous) : add_used_parts(offsets, lanes, used);
    }
  }

  const Span* begin() const { return spans_.data(); }
  const Span* end() const { return spans_.data() + count_; }

 private:
  static constexpr size_t kMostPartsOfALane = 16;

  void add_runs(const std::array<uint32_t, engine::kWarpSize>& offsets, engine::LaneMask lanes, uint32_t bytes,
                bool contiguous);
  void add_used_parts(const std::array<uint32_t, engine::kWarpSize>& offsets, engine::LaneMask lanes, uint32_t used);

  size_t count_ = 0;
  std::array<Span, engine::kWarpSize * kMostPartsOfALane> spans_;
};

}  // namespace wg::check
