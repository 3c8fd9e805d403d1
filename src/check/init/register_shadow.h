// Which bits of a frame's registers are undefined. It stays empty until one is.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "check/init/origins.h"
#include "engine/simt/threads.h"
#include "support/mix_bits.h"

namespace wg::check {

class RegisterShadow {
 public:
  struct Value {
    uint64_t bits = 0;
    Origin origin = 0;
    /// A random number that stands for the unknown part, and is added and subtracted along with the value. If it comes
    /// to 0 the unknowns have cancelled, as when a scan takes a thread's own input off its inclusive sum. `set` picks a
    /// new one for 0.
    uint32_t unknown = 0;
  };

  static RegisterShadow& of(engine::Frame& frame) { return frame.attached.get<RegisterShadow>(); }

  static constexpr uint64_t all_bits(engine::Width width) {
    return width == engine::Width::kPred ? 1
           : width == engine::Width::k16 ? 0xffff
           : width == engine::Width::k32 ? UINT32_MAX
                                         : UINT64_MAX;
  }

  bool clean() const { return tainted_rows_ == 0; }

  /// The lanes in which some bit of the row is undefined.
  engine::LaneMask tainted(engine::Row row) const {
    return !row.constant() && slot(row) < lanes_.size() ? lanes_[slot(row)] : 0;
  }

  Value get(engine::Row row, unsigned lane) const {
    if (!engine::has_lane(tainted(row), lane)) return {};
    const Value value = (*rows_[slot(row)])[lane];
    return {value.bits & all_bits(row.width()), value.origin, value.unknown};
  }

  void set(engine::Row row, unsigned lane, Value value) {
    value.bits &= all_bits(row.width());
    if (value.bits == 0) return clear(row, engine::lane_bit(lane));
    if (value.unknown == 0) value.unknown = static_cast<uint32_t>(mix_bits(++unknowns_)) | 1;
    if (slot(row) >= lanes_.size()) {
      lanes_.resize(slot(row) + 1);
      rows_.resize(slot(row) + 1);
    }
    if (!rows_[slot(row)]) rows_[slot(row)] = std::make_unique<Lanes>();
    (*rows_[slot(row)])[lane] = value;
    if (lanes_[slot(row)] == 0) ++tainted_rows_;
    lanes_[slot(row)] |= engine::lane_bit(lane);
  }

  void taint(engine::Row row, engine::LaneMask lanes, Origin origin) {
    for (const unsigned lane : engine::lanes_of(lanes)) set(row, lane, {UINT64_MAX, origin});
  }

  /// An undefined condition has decided whether the row was written.
  void choose(engine::Row row, engine::LaneMask lanes, Origin condition) {
    for (const unsigned lane : engine::lanes_of(lanes)) {
      const Value old = get(row, lane);
      set(row, lane, {UINT64_MAX, old.bits != 0 && (old.origin & kChosen) == 0 ? condition : condition | kChosen});
    }
  }

  /// Those of `lanes` whose value is kChosen.
  engine::LaneMask chosen(engine::Row row, engine::LaneMask lanes) const {
    return lanes == 0
               ? 0
               : lanes & engine::lanes_where([&](unsigned lane) { return (get(row, lane).origin & kChosen) != 0; });
  }

  void clear(engine::Row row, engine::LaneMask lanes) {
    if (tainted(row) != 0) clear_slot(slot(row), lanes);
  }

  void clear_all(engine::LaneMask lanes) {
    for (size_t at = 0; at < lanes_.size() && !clean(); ++at) {
      if (lanes_[at] != 0) clear_slot(at, lanes);
    }
  }

 private:
  using Lanes = std::array<Value, engine::kWarpSize>;

  static size_t slot(engine::Row row) { return row.offset() / 8; }
  void clear_slot(size_t at, engine::LaneMask lanes) {
    lanes_[at] &= ~lanes;
    if (lanes_[at] == 0) --tainted_rows_;
  }

  std::vector<engine::LaneMask> lanes_;
  std::vector<std::unique_ptr<Lanes>> rows_;  // valid in the tainted lanes
  size_t tainted_rows_ = 0;
  uint64_t unknowns_ = 0;
};

}  // namespace wg::check
