// The plain race check: every access is kept for every byte, and a thread knows the set of all accesses that happened
// before it. The rules of order are those in check/order/block_order.h and flags.h.
#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <utility>

#include "engine/simt/observer.h"

namespace wg::check {

/// Two source lines, the lower first.
using LinePair = std::pair<int, int>;

/// The manual ends a release sequence at a store. The check does so only where the values show which store was read.
enum class Sequences : uint8_t { kEndAtStores, kNeverEnd };

struct ModelRaces {
  std::set<LinePair> certain;
  /// Those of `certain` for which equal values are no excuse. One side is then no store.
  std::set<LinePair> with_a_read;
  /// Also those that the order beyond the memory model in flags.h may hide.
  std::set<LinePair> possible;
  uint64_t ordered_conflicts = 0;  // between different threads
};

/// The model leaves out the accesses on this line.
constexpr int kUnmodelledLine = 9999;

/// For a launch on one worker.
engine::LaunchObservers observe_with_model(const engine::LaunchSpec& spec, ModelRaces& races, Sequences sequences);

}  // namespace wg::check
