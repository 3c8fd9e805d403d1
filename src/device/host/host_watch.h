// Sees what the host itself does to memory that CUDA allocated.
#pragma once

#include <csignal>
#include <deque>
#include <map>
#include <set>

#include "check/stream/stream_check.h"
#include "check/stream/stream_clock.h"
#include "device/host/host_access.h"
#include "device/host/host_guard.h"
#include "device/host/registered_pages.h"
#include "device/memory/box.h"
#include "device/model/call.h"
#include "device/model/listener.h"
#include "device/model/work.h"
#include "memory/allocation.h"

namespace wg::device {

class HostWatch final : public Listener, public HostGuard {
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
  void call_began() override;
  void call_ended(Call& call, binary::HostStack stack) override;
  void kernel_ran(const check::CommandPtr& command, check::Footprint* footprint, bool stalled) override;
  void allocated(const memory::Allocation& allocation) override;
  void freed(const check::CommandPtr& command, const memory::Allocation& allocation) override;
  void host_learned(const check::StreamClock& host) override;

  // These take the lock if the thread lacks it.

  /// A fault that is the program's is reported if it concerns CUDA's memory.
  bool handle_fault(const siginfo_t& info, void* context) override;
  bool handle_trap(void* context) override;
  void* unprotected(const void* at) override;
  void system_call_touched(const void* at, uint64_t bytes, bool written) override;
  void exempt(const void* at) override;
  void exempt_all(const char* call) override;

  bool may_protect(memory::Address at) const override {
    return memory::AddressSpace::is_device_address(at) || (registered_.is_closed() && registered_.may_have_closed(at));
  }

 private:
  struct Watched {
    memory::Allocation* allocation = nullptr;
    check::StreamClock until;
    bool sealed = false;  // every page is protected
    bool waited = false;  // for pending work, since it was last guarded
    unsigned steps = 0;
    /// The sequence number of the command since which no access by the host has gone unseen, or 0.
    uint64_t seen_since = 0;
    bool given_up = false;  // since it was last guarded
  };

  /// Bytes that the work which is being enqueued may use.
  struct Expected {
    memory::Allocation* allocation = nullptr;
    memory::Address at = 0;
    uint64_t bytes = 0;
  };

  void expect(const Box& box);
  /// Registered pages are closed only once the work has run.
  void run_soon_if_registered(Call& call);
  /// Watches the range until the host has waited for all of `until`. Null for memory that cannot be protected.
  Watched* guard(memory::Allocation& allocation, memory::Address at, uint64_t bytes, const check::StreamClock& until);
  /// Kernels may reach this allocation although no argument points to it.
  void note_reachable(const memory::Allocation& allocation);
  void expect_reachable();
  bool saw_host(const memory::Allocation& allocation, const check::Command& command) const;
  /// The pages that may be protected now.
  RegisteredPages::Range pages_of(const Watched& watched) const;
  void open_all(const Watched& watched);
  /// From now on, the host may read flags in the allocation unseen.
  void give_up(Watched& watched);
  Watched* watched_at(memory::Address at);
  /// The same, but only if the page is among its `pages_of`.
  Watched* protected_at(memory::Address at);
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
  RegisteredPages registered_;
  int calls_ = 0;              // that are under way
  std::set<uint64_t> exempt_;  // the ids of allocations
};

/// The one of this process.
HostWatch& host_watch();

}  // namespace wg::device
