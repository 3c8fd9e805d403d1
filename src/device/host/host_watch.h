// Sees what the host itself does to memory that CUDA allocated.
#pragma once

#include <csignal>
#include <deque>
#include <map>

#include "check/stream/stream_check.h"
#include "check/stream/stream_clock.h"
#include "device/host/host_access.h"
#include "device/memory/box.h"
#include "device/model/call.h"
#include "device/model/listener.h"
#include "device/model/work.h"
#include "memory/allocation.h"

namespace wg::device {

class HostWatch final : public Listener {
 public:
  /// Until this is called, it only explains faults.
  void check_with(check::StreamCheck& stream_check);

  // These need the device lock.

  bool idle() const { return watched_.empty(); }
  /// Takes all protection off, for good.
  void stop();

  void describe(Submission& submission, const KernelWork& work) override;
  void describe(Submission& submission, const CopyWork& work) override;
  void describe(Submission& submission, const FillWork& work) override;
  void describe(Submission& submission, const RoutineWork& work) override;
  void enqueued(const check::Command& command) override;
  void call_ended(Call& call, binary::HostStack stack) override;
  void kernel_ran(const check::CommandPtr& command, check::Footprint* footprint, bool stalled) override;
  void allocated(const memory::Allocation& allocation) override;
  void freed(const check::CommandPtr& command, const memory::Allocation& allocation) override;
  void host_learned(const check::StreamClock& host) override;

  // These take the lock if the thread lacks it.

  /// Returns whether the instruction may be retried. If not, the fault is the program's, and has been reported if it
  /// concerns CUDA's memory.
  bool handle_fault(const siginfo_t& info, void* context);
  /// Returns whether the trap was ours.
  bool handle_trap(void* context);
  /// Where a system call should find the buffer at `at`: the kernel fails on a protected page, and raises no signal.
  void* unprotected(const void* at);
  /// Checks what a system call has done to the buffer.
  void system_call_touched(const void* at, uint64_t bytes, bool written);

 private:
  struct Watched {
    memory::Allocation* allocation = nullptr;
    check::StreamClock until;
    bool sealed = false;  // every page is protected
    bool waited = false;  // for pending work, since it was last guarded
    unsigned steps = 0;
  };

  /// Bytes that the work which is being enqueued may use.
  struct Expected {
    memory::Allocation* allocation = nullptr;
    memory::Address at = 0;
    uint64_t bytes = 0;
  };

  void expect(const Box& box);
  /// Watches the range until the host has waited for all of `until`. It ignores memory that cannot be protected.
  void guard(memory::Allocation& allocation, memory::Address at, uint64_t bytes, const check::StreamClock& until);
  /// Kernels may reach this allocation although no argument points to it.
  void note_reachable(const memory::Allocation& allocation);
  void guard_reachable(const check::StreamClock& until);
  Watched* watched_at(memory::Address at);
  void let_work_run(memory::Address at);
  /// Returns whether it races.
  bool check(const Watched& watched, const HostAccess& access, const check::CommandPtr& command);
  std::shared_ptr<check::Command> host_command(binary::HostStack stack);
  void allow(Watched& watched, const HostAccess& access, void* context);
  void open(Watched& watched, memory::Address begin, memory::Address end, int protection);
  bool replace_registered_page(memory::Address at);
  void report_stray(const HostAccess& access, binary::HostStack stack);

  check::StreamCheck* stream_check_ = nullptr;
  bool active_ = false;  // the host's accesses are being checked against pending work
  std::vector<Expected> expected_;
  bool expects_pointers_ = false;  // that work may follow pointers that it finds in memory
  std::map<memory::Address, Watched> watched_;
  std::deque<std::pair<memory::Address, uint64_t>> reachable_;  // base and id, the newest last
  uint64_t openings_ = 0;
};

/// The one of this process.
HostWatch& host_watch();

}  // namespace wg::device
