// The value that a store leaves, for whoever asks before it has reached memory.
//
// Two unordered stores of the same value are harmless, so the race check compares a new store with what the earlier one
// left. That is normally in memory. But a store is put on record before its data moves, and so there are two moments at
// which it is not: while later lanes of the same store are checked, and while another worker checks its own.
#pragma once

#include <array>
#include <atomic>
#include <optional>

#include "check/race/history.h"
#include "support/spin_lock.h"

namespace wg::check {

/// What one lane stores.
using LaneBytes = std::array<uint8_t, 32>;

LaneBytes stored_by(const engine::Context& context, const engine::Access& access, unsigned lane);

/// The bytes from `offset` on that the last of `lanes` to cover it stores, if any does.
std::optional<LaneBytes> stored_at(const engine::Context& context, const engine::Access& access, LaneMask lanes,
                                   uint32_t offset);

/// A copy of one worker's latest store to global memory. Its earlier stores have all reached memory. Thread-safe.
class alignas(64) StoreInFlight {
 public:
  void set(const engine::Context& context, const engine::Access& access, const Record& record);
  /// As `stored_at`, if `record` stands for this store.
  std::optional<LaneBytes> bytes_at(const Record& record, const uint8_t* place);

 private:
  static constexpr size_t kMostRows = 8, kRowBytes = 256;

  SpinLock lock_;
  std::atomic<uint32_t> block_ = UINT32_MAX;  // spares most who ask the lock
  Stamp stamp_{};
  engine::Site site_ = 0;
  engine::Access access_;  // its `stored` are `rows_`, in `registers_`
  std::array<engine::Row, kMostRows> rows_;
  std::array<uint8_t, kMostRows * kRowBytes> registers_;
};

}  // namespace wg::check
