// Which launches get a deep check when the user has chosen none, and how long the program may be kept waiting for it.
#pragma once

#include <chrono>

#include "gpu/pending_launch.h"
#include "support/likeness.h"

namespace wg::gpu {

/// The device lock guards it.
class DeepBudget {
 public:
  using Clock = std::chrono::steady_clock;

  static constexpr uint64_t kMostSnapshotBytes = 512 << 20;
  /// A stream may be waiting for something that the host has yet to do.
  static constexpr std::chrono::seconds kPatience{1};

  /// Charges the time of a scope.
  class Charge {
   public:
    explicit Charge(DeepBudget& budget) : budget_(budget) {}
    Charge(const Charge&) = delete;
    Charge& operator=(const Charge&) = delete;
    ~Charge() { budget_.spent_ += Clock::now() - start_; }

   private:
    DeepBudget& budget_;
    const Clock::time_point start_ = Clock::now();
  };

  bool has_time() const;
  void note_wait_in_vain();

  /// `backlog` is the number of checks that have not ended.
  bool wants(const PendingLaunch& launch, std::span<const uint8_t> parameters, size_t backlog);
  void note_taken(const PendingLaunch& launch, std::span<const uint8_t> parameters);

 private:
  const Clock::time_point start_ = Clock::now();
  Clock::duration spent_{};
  Clock::time_point pauses_until_;
  ByLikeness<bool> taken_;
};

}  // namespace wg::gpu
