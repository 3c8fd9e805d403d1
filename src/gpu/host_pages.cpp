#include "gpu/host_pages.h"

#include <fmt/core.h>
#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>

#include "device/host/host_access.h"
#include "device/host/registered_pages.h"
#include "device/model/devices.h"
#include "device/model/run.h"
#include "device/queue/executor.h"
#include "gpu/deep_checks.h"
#include "memory/storage.h"
#include "support/likeness.h"

namespace wg::gpu {
namespace {

using memory::kPageBytes;
using memory::round_down;
using memory::round_up;

constexpr size_t kMostClosed = 32;
constexpr uint32_t kClosedForOneLine = 8;
/// Changing the protection takes about ten microseconds for each MiB, so a large range gets few steps.
constexpr uint64_t kMostSteps = 256, kMostBytesInSteps = 256 << 20;

thread_local bool is_stepping = false;
thread_local uint64_t openings_met = 0;

/// One that no thread has a right to. Negative if the processor has none.
int closing_key() {
  static const int key = pkey_alloc(0, PKEY_DISABLE_ACCESS);
  return key;
}

void set_access(const memory::Allocation& story, Address begin, Address end, int access) {
  constexpr int kAll = PROT_READ | PROT_WRITE;
  void* const start = reinterpret_cast<void*>(begin);
  if (story.kind != memory::Kind::kManaged) {
    mprotect(start, end - begin, access);
  } else {
    pkey_mprotect(start, end - begin, kAll, access == kAll ? 0 : closing_key());
  }
}

bool can_close(const memory::Allocation& story) {
  static const bool traced = device::is_traced();
  if (!device::run_options().checks.stream || traced) return false;
  if (story.kind != memory::Kind::kManaged || closing_key() >= 0) return story.name.empty();
  device::run_sink().note("this machine has no protection keys, so the host's races with managed memory are not seen");
  return false;
}

}  // namespace

HostPages& HostPages::instance() {
  static auto* const pages = [] {
    pthread_atfork([] { instance().mutex_.lock(); }, [] { instance().mutex_.unlock(); },
                   [] {
                     instance().remove_if([](const Closed& /*closed*/) { return true; });
                     instance().mutex_.unlock();
                   });
    return new HostPages;
  }();
  return *pages;
}

void HostPages::close(Closed closed) {
  const memory::Allocation& story = closed.buffer->story;
  if (!can_close(story) || device::executor().host_clock().covers(closed.command->stamp)) return;
  const std::scoped_lock lock(mutex_);
  if (is_stopped_ || closed_.size() == kMostClosed || exempt_.contains(story.id)) return;
  lowest_ = std::min(lowest_.load(), round_down(story.base, kPageBytes));
  highest_ = std::max(highest_.load(), round_up(story.base + story.size, kPageBytes));
  ++count_;
  // A system call that is under way would fail on any byte of a closed page, and registered ones have any neighbours.
  const bool has_transfers = device::RegisteredPages::transfers != 0;
  const bool only_own_pages = has_transfers || story.kind == memory::Kind::kRegistered;
  const check::MemorySpan& span = closed.span;
  const Address end = span.first + (span.rows - 1) * span.pitch + span.width;
  closed.begin = only_own_pages ? round_up(span.first, kPageBytes) : round_down(span.first, kPageBytes);
  closed.end = only_own_pages ? round_down(end, kPageBytes) : round_up(end, kPageBytes);
  const bool is_exact = span.rows == 1 && closed.command->kind != check::Command::Kind::kKernel;
  closed.is_open = closed.begin >= closed.end || (has_transfers && !is_exact);
  closed_.push_back(std::move(closed));
  protect_all();
}

void HostPages::protect_all() const {
  for (const bool only_reads : {true, false}) {
    for (const Closed& closed : closed_) {
      if (!closed.is_open && (closed.span.use == check::Use::kRead) == only_reads)
        set_access(closed.buffer->story, closed.begin, closed.end, only_reads ? PROT_READ : PROT_NONE);
    }
  }
}

void HostPages::remove_if(FunctionRef<bool(const Closed&)> is_over) {
  const size_t removed = std::erase_if(closed_, [&](const Closed& closed) {
    if (!is_over(closed)) return false;
    if (!closed.is_open) set_access(closed.buffer->story, closed.begin, closed.end, PROT_READ | PROT_WRITE);
    return true;
  });
  count_ = closed_.size();
  openings_ += removed;
  if (removed != 0) protect_all();
}

void HostPages::close_for_copy(const check::CommandPtr& copy, const BufferPtr& buffer, const check::MemorySpan& span) {
  static auto* const sightings = new ByLikeness<uint32_t>;
  uint32_t& seen = (*sightings)[Likeness() << copy->stack.id()];
  if (seen == kClosedForOneLine || copy->stack.framework().spreads_calls ||
      !device::executor().host_clock().covers(gates_))
    return;
  ++seen;
  close({copy, buffer, span});
}

void HostPages::note_launch(const PendingLaunch& launch) {
  const auto is_hosts = [](const Pointer& pointer) { return pointer.buffer->story.host_visible() && !pointer.freed; };
  if (std::ranges::none_of(launch.pointers, is_hosts)) {
    // It may find a flag's address in memory.
    if (launch.deep ? launch.deep->reaches_host : !launch.by_vendor) open_before(launch.command->clock);
    return;
  }
  if (!launch.deep || !launch.deep->has_ended) return note_meeting(*launch.command);
  open_before(launch.command->clock);  // it may have set a flag
  for (const Pointer& pointer : launch.pointers) {
    const memory::Allocation& story = pointer.buffer->story;
    const auto is_same = [&](const Pointer& other) { return other.buffer == pointer.buffer; };
    if (is_hosts(pointer) && &*std::ranges::find_if(launch.pointers, is_same) == &pointer)
      close({launch.command, pointer.buffer, {.first = story.base, .width = story.size, .use = check::Use::kWrite}});
  }
}

void HostPages::note_meeting(const check::Command& command) {
  gates_.add(command.stamp);
  open_before(command.clock);
}

void HostPages::open(const Buffer& buffer) {
  if (count_ == 0) return;
  const std::scoped_lock lock(mutex_);
  remove_if([&](const Closed& closed) { return closed.buffer.get() == &buffer; });
}

void HostPages::open_before(const check::StreamClock& clock) {
  if (count_ == 0) return;
  const std::scoped_lock lock(mutex_);
  remove_if([&](const Closed& closed) { return clock.covers(closed.command->stamp); });
}

bool HostPages::judge(const Closed& closed, Address at, uint64_t bytes, bool writes, binary::HostStack stack) {
  const memory::Allocation& story = closed.buffer->story;
  const Address first = std::max(at, closed.span.first), end = std::min(at + bytes, story.base + story.size);
  if (first >= end) return false;
  HostTouch touch{closed.buffer, first, end - first, writes, stack};
  if (closed.command->kind != check::Command::Kind::kKernel)
    return judge_against_copy(touch, closed.command, closed.span);
  DeepChecks::instance()->judge_later(std::move(touch), closed.command);
  return false;
}

bool HostPages::handle_fault(const siginfo_t& info, void* context) {
  const auto at = reinterpret_cast<Address>(info.si_addr);
  if ((info.si_code != SEGV_ACCERR && info.si_code != SEGV_PKUERR) || at < lowest_ || at >= highest_) return false;
  const device::HostAccess access = device::faulting_access(info, context);
  const auto holds = [&](const Closed& closed) { return !closed.is_open && at >= closed.begin && at < closed.end; };
  std::vector<Closed> met;
  std::unique_lock lock(mutex_);
  std::ranges::copy_if(closed_, std::back_inserter(met), holds);
  // Another thread may have opened the page since the fault.
  if (met.empty()) return std::exchange(openings_met, openings_) != openings_;
  lock.unlock();
  // The C library's searches read whole vectors, and the driver reads small copies itself.
  const bool counts =
      !HookedCall::is_under_way() && !(access.may_overread && access.at % 16 == 0 && access.at != met[0].span.first);
  const binary::HostStack stack = counts ? binary::HostStack::capture_interrupted(context) : binary::HostStack();
  bool steps = !HookedCall::is_under_way() && !access.repeats && !access.may_wait;
  for (const Closed& closed : met) {
    if (counts && judge(closed, access.at, access.may_overread ? 1 : access.bytes, access.writes, stack)) steps = false;
    steps = steps && closed.steps < std::min(kMostSteps, kMostBytesInSteps / (closed.end - closed.begin));
  }
  lock.lock();
  is_stepping = is_stepping || (steps && device::set_single_step(context, true));
  if (!steps || !is_stepping) remove_if(holds);
  for (Closed& closed : closed_) {
    if (!holds(closed)) continue;
    ++closed.steps;
    set_access(closed.buffer->story, closed.begin, closed.end, PROT_READ | PROT_WRITE);
  }
  return true;
}

bool HostPages::handle_trap(void* context) {
  if (!std::exchange(is_stepping, false)) return false;
  device::set_single_step(context, false);
  const std::scoped_lock lock(mutex_);
  protect_all();
  return true;
}

void* HostPages::unprotected(const void* at) {
  if (may_protect(reinterpret_cast<Address>(at))) {
    // How far the call will reach is not known, and small buffers share their pages.
    const std::scoped_lock lock(mutex_);
    for (Closed& closed : closed_) {
      if (closed.end <= reinterpret_cast<Address>(at) || std::exchange(closed.is_open, true)) continue;
      set_access(closed.buffer->story, closed.begin, closed.end, PROT_READ | PROT_WRITE);
      ++openings_;
    }
  }
  return const_cast<void*>(at);
}

void HostPages::system_call_touched(const void* at, uint64_t bytes, bool written) {
  std::unique_lock lock(mutex_);
  const std::vector<Closed> all = closed_;
  lock.unlock();
  for (const Closed& closed : all)
    judge(closed, reinterpret_cast<Address>(at), bytes, written, binary::HostStack::capture());
}

void HostPages::exempt(const void* at) {
  unprotected(at);
  if (HookedCall::is_under_way()) return;
  const memory::AddressSpace::Hold hold(device::address_space());
  const memory::Allocation* allocation = device::address_space().find(reinterpret_cast<Address>(at));
  if (allocation == nullptr || !allocation->host_visible()) return;
  const std::scoped_lock lock(mutex_);
  exempt_.insert(allocation->id);
}

bool HostPages::stop() {
  const std::scoped_lock lock(mutex_);
  remove_if([](const Closed& /*closed*/) { return true; });
  return !std::exchange(is_stopped_, true) && highest_ != 0;
}

void HostPages::exempt_all(const char* call) {
  if (stop()) device::note_end_of_guarding(call);
}

}  // namespace wg::gpu
