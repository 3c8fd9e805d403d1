// Pinned and managed memory is mapped twice. The program's view is protected from the moment work that may use it is
// enqueued until the host has waited for that work, however early the work ends here.
//
// On a fault, pending work is first given time to run, so that the bytes it touches are known. Pages that it leaves
// alone are opened. On the others each instruction is checked, let through, and followed by a trap that closes the page
// again, so that a neighbouring byte is no race. Where work is still pending, the access is recorded for it to meet.
//
// The host's accesses to flags are recorded like any others, and the stream check takes its order from them. Where one
// may have gone unseen, the check must be told, or a correct program would seem to have skipped its flag.
#include "device/host/host_watch.h"

#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <mutex>
#include <optional>
#include <span>

#include "device/memory/box.h"
#include "device/memory/operand.h"
#include "device/memory/routine.h"
#include "device/model/call.h"
#include "device/model/devices.h"
#include "device/model/lock.h"
#include "device/model/run.h"
#include "device/model/work.h"
#include "device/queue/executor.h"
#include "memory/description.h"
#include "memory/storage.h"
#include "support/unaligned.h"

namespace wg::device {
namespace {

using check::StreamCheck;
using memory::Address;
using memory::Allocation;
using memory::kPageBytes;
using memory::round_down;
using memory::round_up;

constexpr int kOpen = PROT_READ | PROT_WRITE;
constexpr size_t kMostReachable = 32;  // each costs two system calls for a launch and its wait
constexpr unsigned kMostSteps = 8192;  // of one allocation, each time it is guarded: about 50 ms
constexpr uint64_t kMostPagesOpened = 256;
constexpr unsigned kAddressBits = 47;

/// The pages that this thread has opened for one instruction.
struct OpenedPages {
  std::array<Address, 4> pages{};
  size_t count = 0;
};

thread_local OpenedPages step;
thread_local uint64_t openings_seen = 0;

bool protect(Address begin, Address end, int protection) {
  begin = round_down(begin, kPageBytes);
  return mprotect(reinterpret_cast<void*>(begin), round_up(end, kPageBytes) - begin, protection) == 0;
}

std::unique_lock<DeviceLock> lock_unless_held() {
  return DeviceLock::held() ? std::unique_lock<DeviceLock>() : std::unique_lock(device_lock());
}

}  // namespace

HostWatch& host_watch() {
  static auto* const instance = new HostWatch;
  return *instance;
}

void HostWatch::check_with(StreamCheck& stream_check) {
  stream_check_ = &stream_check;
  stream_check.saw_host = [this](const Allocation& allocation, const check::Command& command) {
    return saw_host(allocation, command);
  };
  active_ = true;
}

void HostWatch::expect(const Box& box) {
  if (box.whole() != nullptr) expected_.push_back({box.whole(), box.row(0), box.span()});
}

void HostWatch::run_soon_if_registered(Call& call) {
  const auto is_registered = [](const Expected& each) { return RegisteredPages::can_close(*each.allocation); };
  if (!registered_.empty() || std::ranges::any_of(expected_, is_registered)) call.let_work_run();
}

void HostWatch::describe(Submission& submission, const KernelWork& work) {
  if (!active_) return;
  expects_pointers_ = true;
  for (size_t offset = 0; offset + sizeof(Address) <= work.parameters.size(); offset += sizeof(Address)) {
    const auto word = read_unaligned<Address>(&work.parameters[offset]);
    if (word < kPageBytes || word >> kAddressBits != 0) continue;
    submission.call.hold_memory();
    Allocation* allocation = address_space().find(word);
    // Of registered memory, only the pages that the kernel turns out to use are closed.
    if (allocation != nullptr)
      expected_.push_back({allocation, allocation->base, allocation->protectable() ? allocation->size : 0});
  }
  run_soon_if_registered(submission.call);
}

void HostWatch::describe(Submission& submission, const CopyWork& work) {
  if (!active_ || submission.host_waits) return;
  submission.call.hold_memory();
  for (const Place& place : {work.to, work.from}) expect(Box(address_space(), place, work.extent));
  run_soon_if_registered(submission.call);
}

void HostWatch::describe(Submission& submission, const FillWork& work) {
  if (!active_ || submission.host_waits) return;
  submission.call.hold_memory();
  expect(Box(address_space(), work.to, work.extent));
  run_soon_if_registered(submission.call);
}

void HostWatch::describe(Submission& submission, const RoutineWork& work) {
  if (!active_) return;
  submission.call.hold_memory();
  expects_pointers_ = work.routine->revise != nullptr;
  for (const Operand& operand : work.routine->operands) {
    if (const OperandLayout layout(operand); !layout.empty()) expect(box_of(layout));
  }
  run_soon_if_registered(submission.call);
}

void HostWatch::enqueued(const check::Command& command) {
  std::optional<memory::AddressSpace::Hold> hold;
  if (std::exchange(expects_pointers_, false) && !reachable_.empty()) {
    hold.emplace(address_space());
    expect_reachable();
  }
  for (const auto& [allocation, at, bytes] : expected_) {
    Watched* watched = guard(*allocation, at, bytes, command.clock);
    if (watched != nullptr && watched->sealed && watched->seen_since == 0) watched->seen_since = command.sequence;
  }
  expected_.clear();
}

void HostWatch::call_began() {
  ++calls_;
  if (!registered_.is_closed()) return;
  registered_.open();
  ++openings_;
}

void HostWatch::call_ended(Call& /*call*/, binary::HostStack /*stack*/) {
  // The work that was described may have failed to be enqueued.
  expected_.clear();
  expects_pointers_ = false;
  if (--calls_ == 0 && active_ && executor().idle()) registered_.close();
}

void HostWatch::allocated(const Allocation& allocation) {
  if (active_ && allocation.host_visible() && !allocation.protectable() && allocation.name.empty()) {
    run_sink().note(
        "some pinned or managed memory could not be mapped twice, so the host's own accesses to it are not checked");
  }
  if (allocation.kind == memory::Kind::kManaged) note_reachable(allocation);
}

HostWatch::Watched* HostWatch::guard(Allocation& allocation, Address at, uint64_t bytes,
                                     const check::StreamClock& until) {
  const bool is_registered = RegisteredPages::can_close(allocation);
  if (!active_ || !(allocation.protectable() || is_registered) || !allocation.live || exempt_.contains(allocation.id))
    return nullptr;
  static const bool traced = is_traced();
  if (traced) {
    run_sink().note("under a debugger, the host's own accesses to pinned and managed memory are not checked");
    active_ = false;
    return nullptr;
  }
  Watched& watched = watched_[allocation.base];
  watched.allocation = &allocation;
  watched.until.join(until);
  watched.waited = false;
  watched.steps = 0;
  watched.given_up = false;
  if (is_registered) {
    if (bytes != 0) registered_.add(allocation, at, bytes);
  } else if (!watched.sealed) {
    watched.sealed = protect(at, at + bytes, PROT_NONE) &&
                     round_up(at + bytes, kPageBytes) - round_down(at, kPageBytes) >= allocation.size;
  }
  return &watched;
}

bool HostWatch::saw_host(const Allocation& allocation, const check::Command& command) const {
  const auto watched = watched_.find(allocation.base);
  return watched != watched_.end() && watched->second.seen_since != 0 && watched->second.seen_since <= command.sequence;
}

void HostWatch::kernel_ran(const check::CommandPtr& command, check::Footprint* footprint, bool /*stalled*/) {
  if (!active_ || footprint == nullptr) return;
  const check::StreamClock& until = command->clock;
  const memory::AddressSpace::Hold hold(address_space());
  uint64_t previous = 0;
  for (const check::Footprint::Touch& touch : footprint->touches) {
    if (!memory::AddressSpace::is_device_address(touch.page)) {
      Allocation* allocation = address_space().find(touch.page);
      if (allocation != nullptr && allocation->id == touch.allocation_id)
        guard(*allocation, touch.page, kPageBytes, until);
      continue;
    }
    if (std::exchange(previous, touch.allocation_id) == touch.allocation_id) continue;
    Allocation* allocation = address_space().find(touch.page);
    if (allocation == nullptr || !allocation->live || !allocation->protectable()) continue;
    const auto known = watched_.find(allocation->base);
    if (known != watched_.end() && known->second.until.covers(until)) continue;
    note_reachable(*allocation);
    guard(*allocation, allocation->base, allocation->size, until);
  }
}

void HostWatch::note_reachable(const Allocation& allocation) {
  if (!active_ || !allocation.protectable()) return;
  std::erase(reachable_, std::pair(allocation.base, allocation.id));
  reachable_.emplace_back(allocation.base, allocation.id);
  if (reachable_.size() > kMostReachable) reachable_.pop_front();
}

void HostWatch::expect_reachable() {
  for (const auto& [base, id] : reachable_) {
    Allocation* allocation = address_space().find(base);
    if (allocation != nullptr && allocation->id == id) expected_.push_back({allocation, base, allocation->size});
  }
}

RegisteredPages::Range HostWatch::pages_of(const Watched& watched) const {
  const Allocation& allocation = *watched.allocation;
  if (!allocation.protectable()) return registered_.closed_range(allocation);
  return {allocation.base, allocation.base + round_up(allocation.size, kPageBytes)};
}

void HostWatch::open_all(const Watched& watched) {
  const Allocation& allocation = *watched.allocation;
  if (allocation.protectable()) {
    protect(allocation.base, allocation.base + allocation.size, kOpen);
  } else {
    registered_.forget(allocation);
  }
  ++openings_;
}

void HostWatch::give_up(Watched& watched) {
  watched.seen_since = 0;
  if (!std::exchange(watched.given_up, true)) stream_check_->lose_sight_of(watched.allocation->id);
}

void HostWatch::host_learned(const check::StreamClock& host) {
  std::erase_if(watched_, [&](auto& entry) {
    if (!host.covers(entry.second.until)) return false;
    open_all(entry.second);
    return true;
  });
}

void HostWatch::freed(const check::CommandPtr& /*command*/, const Allocation& allocation) {
  if (!allocation.host_visible()) return;
  watched_.erase(allocation.base);
  registered_.forget(allocation);
  exempt_.erase(allocation.id);
  std::erase(reachable_, std::pair(allocation.base, allocation.id));
}

void HostWatch::stop() {
  active_ = false;
  for (const auto& [base, watched] : std::exchange(watched_, {})) open_all(watched);
}

HostWatch::Watched* HostWatch::watched_at(Address at) {
  const auto after = watched_.upper_bound(at);
  if (after == watched_.begin()) return nullptr;
  auto& [base, watched] = *std::prev(after);
  return at < std::max(base + watched.allocation->size, pages_of(watched).end) ? &watched : nullptr;
}

HostWatch::Watched* HostWatch::protected_at(Address at) {
  Watched* watched = watched_at(at);
  return watched != nullptr && at >= pages_of(*watched).begin && at < pages_of(*watched).end ? watched : nullptr;
}

void HostWatch::let_work_run(Address at) {
  Watched* watched = watched_at(at);
  if (watched != nullptr && !std::exchange(watched->waited, true)) executor().wait_until_quiet();
}

std::shared_ptr<check::Command> HostWatch::host_command(binary::HostStack stack) {
  auto command = std::make_shared<check::Command>();
  command->kind = check::Command::Kind::kHostAccess;
  command->stack = stack;
  executor().stamp_host_action(*command);
  return command;
}

bool HostWatch::check(const Watched& watched, const HostAccess& access, const check::CommandPtr& command) {
  const Allocation& allocation = *watched.allocation;
  if (access.at < allocation.base || access.at - allocation.base >= allocation.size) return false;
  const uint64_t bytes = std::min(access.bytes, allocation.base + allocation.size - access.at);
  const check::Use use = access.writes ? check::Use::kWrite : check::Use::kRead;
  // Of a vector that a search reads, only the first byte can be taken to count, and only if it is not aligned down.
  if (access.may_overread && access.at % 16 == 0 && access.at != allocation.base) return false;
  const bool races =
      stream_check_->ran(command, {{allocation.id, access.at, access.may_overread ? 1 : bytes, 1, 0, use}});
  executor().review();
  return races;
}

void HostWatch::open(Watched& watched, Address begin, Address end, int protection) {
  const RegisteredPages::Range pages = pages_of(watched);
  watched.sealed = false;
  ++openings_;
  // Opening all of it needs no new mapping, so that works even when the process has no more.
  if (!protect(std::max(begin, pages.begin), std::min(end, pages.end), protection)) {
    give_up(watched);
    open_all(watched);
  }
}

void HostWatch::allow(Watched& watched, const HostAccess& access, void* context) {
  const Allocation& allocation = *watched.allocation;
  const Address page = round_down(access.at, kPageBytes), end = allocation.base + allocation.size;
  const check::Command* callback = Executor::running_callback();
  const bool all_known =
      callback != nullptr ? executor().all_pending_after(callback->stamp) : executor().has_run(watched.until);
  if (all_known && !access.repeats) {
    const auto probe = host_command({});
    const auto freedom_of = [&](Address at) { return stream_check_->freedom(*probe, allocation.id, at); };
    const StreamCheck::Freedom freedom = freedom_of(page);
    if (freedom == StreamCheck::Freedom::kAll || (freedom == StreamCheck::Freedom::kRead && !access.writes)) {
      Address last = page + kPageBytes;
      while (last < end && last - page < kMostPagesOpened * kPageBytes && freedom_of(last) == freedom)
        last += kPageBytes;
      watched.seen_since = 0;
      return open(watched, page, last, freedom == StreamCheck::Freedom::kAll ? kOpen : PROT_READ);
    }
  }
  if (check(watched, access, host_command(binary::HostStack::capture_interrupted(context)))) {
    give_up(watched);
    watched.sealed = false;
    return open_all(watched);  // the rest of the loop would only say the same
  }
  if (access.repeats) {
    give_up(watched);
    return open(watched, page, access.at + access.bytes, kOpen);
  }
  const bool steps = !access.may_wait && ++watched.steps <= kMostSteps && step.count < step.pages.size() &&
                     set_single_step(context, true);
  if (steps) step.pages[step.count++] = page;
  // While the page is open for one thread's step, another's access passes unseen.
  if (!steps || HostThread::count() > 1) give_up(watched);
  open(watched, page, page + kPageBytes, kOpen);
}

bool HostWatch::handle_fault(const siginfo_t& info, void* context) {
  if (info.si_code <= 0) return false;
  const auto at = reinterpret_cast<Address>(info.si_addr);
  if (!memory::AddressSpace::is_device_address(at)) {
    if (info.si_code == SEGV_MAPERR) return replace_registered_page(at);
    if (info.si_code != SEGV_ACCERR || !registered_.may_have_closed(at)) return false;
  }
  HostAccess access = faulting_access(info, context);
  const std::unique_lock lock = lock_unless_held();
  if (lock) let_work_run(at);
  if (Watched* watched = protected_at(at)) {
    if (access.at < round_down(at, kPageBytes)) {
      access.bytes -= std::min(access.bytes - 1, at - access.at);
      access.at = at;
    }
    allow(*watched, access, context);
    return true;
  }
  // Another thread may have taken the protection off since the fault.
  if (info.si_code == SEGV_ACCERR) return std::exchange(openings_seen, openings_) != openings_;
  access.at = at;
  report_stray(access, binary::HostStack::capture_interrupted(context));
  return false;
}

/// A GPU keeps registered pages alive whatever the program does with them. Here they are gone, and the engine or a
/// copy has run into the hole.
bool HostWatch::replace_registered_page(Address at) {
  const memory::AddressSpace::Hold hold(address_space());
  const Allocation* allocation = address_space().find(at);
  if (allocation == nullptr || !allocation->live || !allocation->contains(at, 1)) return false;
  void* const page = reinterpret_cast<void*>(round_down(at, kPageBytes));
  const bool replaced = mmap(page, kPageBytes, kOpen, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == page;
  if (!replaced) return errno == EEXIST;
  report::Finding finding{.kind = report::Kind::kUseAfterFree,
                          .message = memory::describe(*allocation) + " is used after the program has freed its memory",
                          .help = "wait for the work that uses it, and call `cudaHostUnregister`, before freeing it"};
  memory::add_life_story(finding.sites, *allocation);
  run_sink().finding(std::move(finding));
  return true;
}

bool HostWatch::handle_trap(void* context) {
  if (step.count == 0) return false;
  set_single_step(context, false);
  const std::unique_lock lock = lock_unless_held();
  for (const Address page : std::span(step.pages.data(), std::exchange(step.count, 0))) {
    if (protected_at(page) != nullptr) protect(page, page + kPageBytes, PROT_NONE);
  }
  return true;
}

void HostWatch::report_stray(const HostAccess& access, binary::HostStack stack) {
  if (!run_options().checks.memory) return;
  const memory::AddressSpace::Hold hold(address_space());
  const Allocation* allocation = address_space().find(access.at);
  const char* verb = access.writes ? "writes" : "reads";
  report::Finding finding{.kind = report::Kind::kOutOfBounds,
                          .message = fmt::format("host code {} a device address that belongs to no allocation", verb),
                          .sites = {{.role = access.writes ? "write" : "read",
                                     .label = fmt::format("the host {} here", verb),
                                     .stack = stack.frames()}}};
  if (allocation != nullptr) {
    const auto offset = static_cast<int64_t>(access.at - allocation->base);
    finding.message = fmt::format("host code {} byte {} of {}", verb, offset, memory::describe(*allocation));
    if (!allocation->host_visible()) {
      finding.why = "device memory is not mapped on the host, so with a GPU the program crashes here too.";
      finding.help = "copy the data with `cudaMemcpy`, or allocate it with `cudaMallocManaged`";
    } else if (!allocation->live) {
      finding.kind = report::Kind::kUseAfterFree;
      finding.message += " that has been freed";
    }
    memory::add_life_story(finding.sites, *allocation);
  }
  run_sink().finding(std::move(finding));
}

void* HostWatch::unprotected(const void* at) {
  const auto address = reinterpret_cast<Address>(at);
  if (!memory::AddressSpace::is_device_address(address)) {
    const std::unique_lock lock = lock_unless_held();
    registered_.open();
    ++openings_;
    return const_cast<void*>(at);
  }
  const memory::AddressSpace::Hold hold(address_space());
  const Allocation* allocation = address_space().find(address);
  if (allocation == nullptr || !allocation->live || !allocation->protectable() || !allocation->contains(address, 1)) {
    return const_cast<void*>(at);
  }
  return allocation->storage + (address - allocation->base);
}

void HostWatch::system_call_touched(const void* at, uint64_t bytes, bool written) {
  const HostAccess access{.at = reinterpret_cast<Address>(at), .bytes = bytes, .writes = written};
  const std::unique_lock lock = lock_unless_held();
  if (const Watched* watched = watched_at(access.at))
    check(*watched, access, host_command(binary::HostStack::capture()));
}

void HostWatch::exempt(const void* at) {
  const auto address = reinterpret_cast<Address>(at);
  const std::unique_lock lock = lock_unless_held();
  const memory::AddressSpace::Hold hold(address_space());
  const Allocation* allocation = address_space().find(address);
  if (allocation == nullptr || !allocation->live || !allocation->host_visible() || !allocation->contains(address, 1))
    return;
  exempt_.insert(allocation->id);
  auto watched = watched_.extract(allocation->base);
  if (!watched) return;
  give_up(watched.mapped());
  open_all(watched.mapped());
}

void HostWatch::exempt_all(const char* call) {
  const std::unique_lock lock = lock_unless_held();
  if (!active_) return;
  note_end_of_guarding(call);
  for (auto& [base, watched] : watched_) give_up(watched);
  stop();
}

}  // namespace wg::device
