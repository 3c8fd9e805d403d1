// What a handler sees: the lanes that are running, and their registers.
#pragma once

#include <array>
#include <cstdint>

#include "engine/ir/instr.h"

namespace wg::engine {

struct Block;
struct Frame;
struct Warp;
class ObserverList;
class Worker;

/// Bit i stands for observer i of a worker's list.
using ObserverSet = uint16_t;

/// The lanes that are running now.
struct Context {
  std::array<uint8_t*, 2> bases{};  // the frame's registers, and the function's constants
  LaneMask active = 0;              // `lanes`, less those whose guard is false; never empty in a handler
  LaneMask lanes = 0;
  const Instr* limit = nullptr;  // they run until they reach it; null makes them stop after this operation
  uint32_t fuel = 0;             // backward branches left in this turn
  uint64_t polled = 0;           // a digest of the flags read since the last backward branch; odd if any is global
  bool changed_memory = false;   // an atomic has changed a value since then
  uint32_t collective_site = 0;  // inside a collective, whose operation may be a copy
  Frame* frame = nullptr;
  Warp* warp = nullptr;
  Block* block = nullptr;
  Worker* worker = nullptr;
  const ObserverList* observers = nullptr;
  ObserverSet watchers = 0;          // those that watch this block
  void* non_finite_cells = nullptr;  // room for a row: see non_finite.h

  /// T is uint32_t or uint64_t as the row's width says, or another type of that size.
  template <class T>
  [[gnu::always_inline]] T* row(Row at) const {
    return reinterpret_cast<T*>(bases[at.constant() ? 1 : 0] + at.offset());
  }
  [[gnu::always_inline]] LaneMask predicate(Row at) const { return *row<LaneMask>(at); }
  [[gnu::always_inline]] void set_predicate(Row at, LaneMask value) const {
    LaneMask& bits = *row<LaneMask>(at);
    bits = (bits & ~active) | (value & active);
  }
  /// One lane of a row of any width, zero-extended.
  uint64_t value(Row at, unsigned lane) const {
    switch (at.width()) {
      case Width::kPred:
        return has_lane(predicate(at), lane) ? 1 : 0;
      case Width::k16:
        return row<uint32_t>(at)[lane] & 0xffff;
      case Width::k32:
        return row<uint32_t>(at)[lane];
      default:
        return row<uint64_t>(at)[lane];
    }
  }
  void set_value(Row at, unsigned lane, uint64_t bits) const {
    if (at.width() == Width::k64) {
      row<uint64_t>(at)[lane] = bits;
    } else if (at.width() == Width::kPred) {
      *row<LaneMask>(at) = (predicate(at) & ~lane_bit(lane)) | static_cast<LaneMask>(bits & 1) << lane;
    } else {
      row<uint32_t>(at)[lane] = static_cast<uint32_t>(bits);
    }
  }
};

/// Writes the active lanes of `values` to a row.
template <class C>
[[gnu::always_inline]] inline void write_row(C* __restrict row, const C* __restrict values, LaneMask active) {
  if (active == kAllLanes) [[likely]] {
    for (unsigned lane = 0; lane < kWarpSize; ++lane) row[lane] = values[lane];
    return;
  }
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    const C keep = -static_cast<C>((active & kLaneBits[lane]) == 0);
    row[lane] = (row[lane] & keep) | (values[lane] & ~keep);
  }
}

}  // namespace wg::engine
