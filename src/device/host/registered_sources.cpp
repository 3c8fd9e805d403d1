#include "device/host/registered_sources.h"

#include <string_view>

#include "device/memory/allocations.h"
#include "device/model/work.h"
#include "device/queue/executor.h"

namespace wg::device {
namespace {

constexpr size_t kMostSources = 64;

uint64_t hash_of(const check::MemorySpan& span) {
  uint64_t hash = 0;
  for (uint64_t row = 0; row < span.rows; ++row) {
    const auto* bytes = reinterpret_cast<const char*>(span.first + row * span.pitch);
    hash = hash * 31 + std::hash<std::string_view>()({bytes, span.width});
  }
  return hash;
}

}  // namespace

void RegisteredSources::describe(Submission& submission, const CopyWork& work) {
  const memory::Address at = work.from.first();
  const memory::Allocation* allocation = submission.host_waits ? nullptr : allocation_at(submission.call, at);
  expects_copy_ = allocation != nullptr && allocation->kind == memory::Kind::kRegistered;
  if (!expects_copy_) return;
  std::erase_if(sources_, [&](const Source& source) {
    if (source.span.first == at) verify(source);
    return source.span.first == at;
  });
  submission.call.let_work_run();  // what the host writes next must come after the copy here, to be seen
}

void RegisteredSources::enqueued(const check::Command& command) {
  if (std::exchange(expects_copy_, false)) copies_.insert(command.sequence);
}

void RegisteredSources::touched(const check::CommandPtr& command, const Touched& what) {
  const bool watched = what.carried_out && copies_.contains(command->sequence);
  for (const check::MemorySpan& span : what.spans) {
    if (span.use == check::Use::kWrite) {
      drop(span.allocation_id);
    } else if (watched && sources_.size() < kMostSources) {
      sources_.push_back({span, command->stamp, hash_of(span)});
    }
  }
}

void RegisteredSources::drop(uint64_t allocation_id) {
  std::erase_if(sources_, [&](const Source& source) { return source.span.allocation_id == allocation_id; });
}

void RegisteredSources::kernel_ran(const check::CommandPtr& /*command*/, check::Footprint* footprint,
                                   bool /*stalled*/) {
  if (footprint == nullptr) sources_.clear();
  if (sources_.empty()) return;
  for (const check::Footprint::Touch& touch : footprint->touches) {
    if (touch.use != check::Use::kRead && !memory::AddressSpace::is_device_address(touch.page))
      drop(touch.allocation_id);
  }
}

void RegisteredSources::verify(const Source& source) {
  // A launch that is half run has not yet said what it writes.
  if (source.reported || executor().is_midway() || hash_of(source.span) == source.hash) return;
  auto command = std::make_shared<check::Command>();
  command->kind = check::Command::Kind::kHostAccess;
  command->stack = binary::HostStack::capture();
  command->noticed_late = true;
  executor().stamp_host_action(*command);
  check::MemorySpan written = source.span;
  written.use = check::Use::kWrite;
  stream_check_.ran(command, {written});
  executor().review();
}

void RegisteredSources::raced(const check::Command& one, const check::Command& other,
                              const report::Finding& /*finding*/) {
  // The access was caught as it happened, which says more than the hash would.
  if (other.kind != check::Command::Kind::kHostAccess || other.noticed_late) return;
  for (Source& source : sources_) source.reported |= source.copy == one.stamp;
}

void RegisteredSources::host_will_learn(const check::StreamClock& clock) {
  std::erase_if(sources_, [&](const Source& source) {
    if (clock.covers(source.copy)) verify(source);
    return clock.covers(source.copy);
  });
}

}  // namespace wg::device
