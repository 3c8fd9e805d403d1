// Catches the host's own accesses to pinned and managed memory, while work that it has not waited for may use them.
//
// Such pages are closed after a line's first few copies, and after a launch with a deep check. A fault is judged, and
// let through for one instruction. A GPU heeds the protection of managed pages too, so those are closed with a
// protection key, which only the processor knows of. Whatever might tell the host of the work's end in a way that is
// not seen opens the pages again.
#pragma once

#include <atomic>
#include <mutex>
#include <set>
#include <vector>

#include "device/host/host_guard.h"
#include "device/model/listener.h"
#include "gpu/host_races.h"
#include "gpu/pending_launch.h"

namespace wg::gpu {

/// It has a lock of its own, since the driver may fault in a call of a thread that holds the device lock.
class HostPages final : public device::HostGuard, public device::Listener {
 public:
  /// Never destroyed.
  static HostPages& instance();

  // These need the device lock, and come once the driver has been given the work.

  void close_for_copy(const check::CommandPtr& copy, const BufferPtr& buffer, const check::MemorySpan& span);
  void note_launch(const PendingLaunch& launch);
  /// The buffer is about to go, or the driver's own threads may use it.
  void open(const Buffer& buffer);

  /// For good. Returns whether it has been in use.
  bool stop();

  void host_learned(const check::StreamClock& host) override { open_before(host); }
  void host_may_have_seen(const check::Command& command) override { open_before(command.clock); }
  void may_have_waited(const check::Command& command, const check::StreamClock& /*released*/) override {
    gates_.add(command.stamp);
  }
  /// It runs code of the host's, or the host may see it and let it go on. So it can order the host with other work.
  void note_meeting(const check::Command& command);
  void open_before(const check::StreamClock& clock);

  bool handle_fault(const siginfo_t& info, void* context) override;
  bool handle_trap(void* context) override;
  bool may_protect(Address at) const override { return count_ != 0 && at >= lowest_ && at < highest_; }
  void* unprotected(const void* at) override;
  void system_call_touched(const void* at, uint64_t bytes, bool written) override;
  void exempt(const void* at) override;
  void exempt_all(const char* call) override;

 private:
  struct Closed {
    check::CommandPtr command;
    BufferPtr buffer;
    check::MemorySpan span;  // all of the buffer, for a kernel
    Address begin = 0, end = 0;
    unsigned steps = 0;
    bool is_open = false;  // for good, though system calls are still judged
  };

  void close(Closed closed);
  /// These need the lock.
  void remove_if(FunctionRef<bool(const Closed&)> is_over);
  void protect_all() const;
  /// Returns whether it is known to race.
  static bool judge(const Closed& closed, Address at, uint64_t bytes, bool writes, binary::HostStack stack);

  check::StreamClock gates_;  // work that may wait for the host, and so put the host's accesses before later work
  mutable std::mutex mutex_;
  std::vector<Closed> closed_;
  std::atomic<size_t> count_ = 0;
  std::atomic<Address> lowest_ = UINT64_MAX, highest_ = 0;  // around the buffers that have ever been closed
  std::set<uint64_t> exempt_;                               // the ids of allocations
  uint64_t openings_ = 0;
  bool is_stopped_ = false;
};

}  // namespace wg::gpu
