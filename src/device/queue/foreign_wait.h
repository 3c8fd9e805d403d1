// Judges whether another process may still release a task that has stalled.
//
// The task waits as long as some process that could release it is working. A process whose tasks have all stalled posts
// that on its board (memory/process_file.h), with the last time at which it saw such a process at work, or heard of one
// through another's board. So a chain of waits lasts while its far end works, and a circle of them runs out of
// patience. Then the executor's own rules apply, since the task's own process may release it too.
#pragma once

#include <chrono>
#include <span>
#include <string>
#include <vector>

#include "device/memory/shared_region.h"
#include "memory/allocation.h"

namespace wg::device {

class ForeignWait {
 public:
  /// For a task that polls these allocations. Call it, with the lock, each time that the executor finds it stalled.
  bool may_end(std::span<const memory::Allocation* const> polled);
  /// For a task that waits for work of this process.
  bool may_end(int process);
  /// The task has made progress.
  void reset() { hopeful_at_ = judged_at_ = {}; }
  /// Says in the report who was waited for, if the task last stalled on another process.
  void explain(const std::string& waiter) const;

 private:
  using Time = std::chrono::steady_clock::time_point;

  bool is_due();
  void judge(std::vector<SharedRegion::User> users);

  Time hopeful_at_, judged_at_;
  bool may_end_ = true;
  std::string account_;
};

}  // namespace wg::device
