// An access, with the shadow of the memory that it reaches.
#pragma once

#include <algorithm>

#include "check/common/spans.h"
#include "check/init/definedness.h"
#include "engine/simt/addresses.h"
#include "engine/simt/events.h"
#include "support/unaligned.h"

namespace wg::check {

/// A load that was made wider may go past the end of its memory, and so of the shadow, after this many bytes.
inline uint32_t reach_of(const engine::Access& access) {
  return access.used == UINT32_MAX ? access.bytes : static_cast<uint32_t>(std::bit_width(access.used));
}

/// Calls `visit(offset, bytes)` for runs that together cover the access, until it returns false.
template <class Visit>
bool all_runs(const engine::Access& access, Visit visit) {
  const bool solid = std::has_single_bit((uint64_t{access.lanes} >> engine::first_lane(access.lanes)) + 1);
  const uint32_t first = access.offsets[engine::first_lane(access.lanes)];
  if (access.op.space != ptx::Space::kLocal) {
    if (access.contiguous && solid && access.used == UINT32_MAX)
      return visit(first, access.bytes * engine::lane_count(access.lanes));
    for (const Span span : Spans(access.offsets, access.lanes, access.bytes, access.contiguous, access.used)) {
      if (!visit(span.offset, span.bytes)) return false;
    }
    return true;
  }
  const uint32_t reach = reach_of(access);
  if (access.contiguous && access.lanes == engine::kAllLanes && (first | reach) % 4 == 0) {
    return visit(engine::interleaved(first, 0), reach * engine::kWarpSize);
  }
  for (const unsigned lane : engine::lanes_of(access.lanes)) {
    for (uint32_t i = 0; i < reach; i += 4) {
      const uint32_t offset = access.offsets[lane] + i;
      if (!visit(engine::interleaved(offset, lane), std::min(reach - i, 4 - offset % 4))) return false;
    }
  }
  return true;
}

/// Calls `visit(offset, bytes)` for the parts of a range that lie in one word each.
template <class Visit>
void for_each_word(uint32_t offset, uint32_t bytes, Visit visit) {
  for (const uint32_t end = offset + bytes; offset < end;) {
    const uint32_t stop = std::min(end, offset / 4 * 4 + 4);
    visit(offset, stop - offset);
    offset = stop;
  }
}

struct ShadowedAccess {
  bool is_defined() const {
    // The padding of tiles keeps many a block's shared memory from ever being wholly defined.
    if (access.op.space == ptx::Space::kShared && !access.contiguous && access.used == UINT32_MAX) {
      if (access.bytes == 4) return are_lanes_defined<uint32_t>();
      if (access.bytes == 16) return are_lanes_defined<__uint128_t>();
    }
    return all_runs(access, [&](uint32_t offset, uint32_t bytes) {
      return global != nullptr ? global->is_defined(access.origin + offset, bytes) : flat->is_defined(offset, bytes);
    });
  }

  /// See Definedness::define.
  void define(std::vector<std::pair<Definedness*, uint64_t>>* split = nullptr) const {
    all_runs(access, [&](uint32_t offset, uint32_t bytes) {
      global != nullptr ? global->define(access.origin + offset, bytes, split) : flat->define(offset, bytes);
      return true;
    });
  }

  // The bytes lie in one word.

  Undefined read(unsigned lane, uint32_t offset, uint32_t bytes) const {
    return global != nullptr ? global->read(access.origin + offset, bytes) : flat->read(place(lane, offset), bytes);
  }

  void write(unsigned lane, uint32_t offset, uint32_t bytes, Undefined value) const {
    global != nullptr ? global->write(access.origin + offset, bytes, value)
                      : flat->write(place(lane, offset), bytes, value);
  }

  template <class Bits>
  bool are_lanes_defined() const {
    Bits any = 0;
    const uint8_t* bits = flat->bits();
    for (const unsigned lane : engine::lanes_of(access.lanes)) any |= read_unaligned<Bits>(bits + access.offsets[lane]);
    return any == 0;
  }

  uint32_t place(unsigned lane, uint32_t offset) const {
    return access.op.space == ptx::Space::kLocal ? engine::interleaved(offset, lane) : offset;
  }

  const engine::Access& access;
  Definedness* global;  // null unless the memory is global
  FlatShadow* flat;
};

}  // namespace wg::check
