// Runs launches on the engine as well, with every check, from a snapshot taken just before the GPU runs them.
//
// The program waits for the snapshot and for the launch itself, and the worker does the rest. While every launch is
// checked in full, the worker also follows the copies between them, and so knows what becomes of undefined values.
#pragma once

#include <atomic>
#include <memory>

#include "check/launch_filter.h"
#include "gpu/deep_budget.h"
#include "gpu/deep_runs.h"
#include "gpu/hooked_call.h"
#include "gpu/launch_request.h"
#include "gpu/worker.h"

namespace wg::gpu {

/// The device lock guards it, unless a method says otherwise.
class DeepChecks {
 public:
  /// Of a framework's allocations of one size.
  static constexpr uint64_t kMarkedFromOneLine = 2;

  /// Null if the options leave them out. Never destroyed.
  static DeepChecks* instance();

  explicit DeepChecks(const RunOptions& options);

  /// Whether `begin` is likely to take the launch.
  bool wants(const PendingLaunch& launch, std::span<const uint8_t> parameters);
  /// Call it before the GPU gets the launch. If that then has a `deep` job, `end` must follow.
  void begin(HookedCall& hooked, const GpuStream& stream, PendingLaunch& launch, const LaunchRequest& request,
             std::span<const uint8_t> parameters);
  /// The launch is in its stream, unless the driver has refused it.
  void end(HookedCall& hooked, const GpuStream& stream, const PendingLaunch& launch);
  void pass_over_in_graph(const PendingLaunch& launch);
  /// Waits for the checks that are under way.
  void finish();
  /// The same from a signal handler, with no lock.
  void finish_before_abort();

  /// Fills a new tenant with kUnwritten if that is worth its time. `seen` counts those like it before.
  void mark_unwritten(HookedCall& hooked, const GpuStream& stream, const Tenant& tenant, uint64_t seen);

  bool is_following() const { return is_following_; }
  /// Does it after the checks that have begun, if memory is being followed.
  void follow(std::function<void(snapshot::DryRunner&)> step);
  /// Memory may have changed in a way that the worker is not told.
  void lose_track() {
    if (std::exchange(is_following_, false)) tell_of_lost_track();
  }
  /// The same at any time from now on.
  void never_follow() {
    may_follow_ = false;
    lose_track();
  }
  /// It needs no lock.
  void judge_later(HostTouch touch, check::CommandPtr launch);

 private:
  bool is_chosen(const PendingLaunch& launch);
  bool has_ptx(const PendingLaunch& launch);
  bool has_room(const PendingLaunch& launch);
  /// Returns whether the stream has run dry.
  bool wait_for(HookedCall& hooked, const GpuStream& stream);
  std::shared_ptr<DeepJob> make_job(HookedCall& hooked, GpuContext& context, const PendingLaunch& launch,
                                    const LaunchRequest& request, std::span<const uint8_t> parameters) const;
  void tell_of_lost_track();

  const RunOptions& options_;
  const bool is_users_choice_;
  check::LaunchFilter filter_;
  DeepBudget budget_;
  Worker worker_;
  DeepRuns runs_;
  std::atomic<uint64_t> waiting_jobs_ = 0, waiting_bytes_ = 0;
  uint64_t jobs_ = 0, steps_since_job_ = 0;
  bool may_follow_ = true, is_following_ = false;
};

/// See DeepChecks::lose_track.
inline void lose_track_of_values() {
  if (DeepChecks* deep = DeepChecks::instance()) deep->lose_track();
}

}  // namespace wg::gpu
