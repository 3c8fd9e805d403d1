// Remembers which accesses of a block its warps have been found to know of.
//
// What a thread knows only grows, and to know of an actor's access is to know of its earlier ones. A pipeline asks
// about the same few stamps for every row of every tile, and each answer from the clocks costs a search.
#pragma once

#include <array>

#include "check/order/block_order.h"

namespace wg::check {

class KnownStamps {
 public:
  void reset() {
    if (std::exchange(is_used_, false)) slots_ = {};
  }

  /// What `look_up()` gives: the lanes of the stamp's actor that all lanes of the warp know of, as that facet. The
  /// stamp is of the warp's own block.
  template <class LookUp>
  LaneMask lanes(uint32_t warp, Facet facet, const Stamp& stamp, LookUp look_up) {
    const uint32_t key = (uint32_t{stamp.actor} << 3 | static_cast<uint32_t>(facet)) << 5 | warp;
    Slot& slot = slots_[key * 0x9e3779b1 >> (32 - kLogSlots)];
    if (slot.key == key && stamp.time < slot.until) return engine::kAllLanes;
    const LaneMask known = look_up();
    if (known == engine::kAllLanes) {
      slot = {key, stamp.time + 1};
      is_used_ = true;
    }
    return known;
  }

 private:
  static constexpr unsigned kLogSlots = 8;

  struct Slot {
    uint32_t key = 0, until = 0;
  };

  std::array<Slot, 1U << kLogSlots> slots_;
  bool is_used_ = false;
};

}  // namespace wg::check
