#include "gpu/deep_budget.h"

#include <algorithm>
#include <cstring>

#include "gpu/launch_steps.h"

namespace wg::gpu {
namespace {

using namespace std::chrono_literals;

constexpr auto kTimeAtFirst = 20s, kPause = 10s;
constexpr int kShareOfTime = 20;
/// A small launch is checked even if it is like an earlier one, since its data may differ.
constexpr uint64_t kSmallBytes = 4 << 20, kFirstOfVendors = 4, kFirstOfUsers = 8;
/// Of one kernel. After those, a new shape needs an idle worker, and twice as many launches as at the last.
constexpr uint64_t kFreeShapes = 16;

/// Its grid, the sizes of its buffers, and the numbers among its arguments.
Likeness shape_of(const PendingLaunch& launch, std::span<const uint8_t> parameters) {
  Likeness shape = likeness_of(*launch.kernel, launch.command->launch.value_or(report::LaunchShape{}));
  for (const Pointer& pointer : launch.pointers) {
    if (pointer.whole) shape << pointer.buffer->story.size;
  }
  for (const auto& [offset, size] : launch.kernel->info.parameters) {
    uint64_t number = 0;
    if (size > sizeof number || offset + size > parameters.size() ||
        std::ranges::count(launch.pointers, offset, &Pointer::parameter_offset) != 0)
      continue;
    std::memcpy(&number, &parameters[offset], size);
    shape << number;
  }
  return shape;
}

}  // namespace

bool DeepBudget::has_time() const {
  const Clock::time_point now = Clock::now();
  return now >= pauses_until_ && spent_ < kTimeAtFirst + (now - start_) / kShareOfTime;
}

void DeepBudget::note_wait_in_vain() { pauses_until_ = Clock::now() + kPause; }

bool DeepBudget::wants(const PendingLaunch& launch, std::span<const uint8_t> parameters, size_t backlog) {
  const Kernel& kernel = *launch.kernel;
  if (kernel.deep_checks >= kFreeShapes && (backlog != 0 || *kernel.launches < 2 * kernel.launches_at_deep_check))
    return false;
  const auto is_small = [](const Pointer& pointer) { return pointer.buffer->story.size <= kSmallBytes; };
  const bool is_among_first = kernel.deep_checks < (launch.by_vendor ? kFirstOfVendors : kFirstOfUsers);
  return (is_among_first && std::ranges::all_of(launch.pointers, is_small)) || !taken_[shape_of(launch, parameters)];
}

void DeepBudget::note_taken(const PendingLaunch& launch, std::span<const uint8_t> parameters) {
  launch.kernel->launches_at_deep_check = *launch.kernel->launches;
  taken_[shape_of(launch, parameters)] = true;
}

}  // namespace wg::gpu
