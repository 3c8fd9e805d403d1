#include "gpu/brief_launches.h"

#include <algorithm>
#include <ranges>

#include "device/model/listener.h"
#include "device/queue/executor.h"

namespace wg::gpu {
namespace {

check::CommandPtr command_of(const BriefLaunch& launch) {
  auto command = std::make_shared<check::Command>(*launch.stretch);
  command->kind = check::Command::Kind::kKernel;
  command->call = launch.call;
  command->stack = launch.stack;
  command->kernel = launch.kernel->info.plain_name;
  command->launch = launch.shape;
  return command;
}

}  // namespace

BriefLaunches& BriefLaunches::instance() {
  static auto* const launches = new BriefLaunches;
  return *launches;
}

uint64_t BriefLaunches::add(BriefLaunch launch, std::span<const BriefPointer> pointers) {
  launches_[++launch_count_ % kLaunches] = std::move(launch);
  for (const BriefPointer& given : pointers) {
    (pointers_[++pointer_count_ % kPointers] = given).launch = launch_count_;
    given.slot->brief_uses = {pointer_count_, given.slot->brief_uses[0]};
  }
  return launch_count_;
}

const BriefPointer* BriefLaunches::pointer(uint64_t number) const {
  const BriefPointer& found = pointers_[number % kPointers];
  return number != 0 && pointer_count_ - number < kPointers && launch_count_ - found.launch < kLaunches ? &found
                                                                                                        : nullptr;
}

void BriefLaunches::expand(uint64_t batch, uint64_t first, std::vector<PendingLaunch>& launches) const {
  uint64_t next = pointer_count_ + 1;
  while (pointer(next - 1) != nullptr && pointer(next - 1)->launch >= first) --next;
  for (uint64_t number = first; number <= launch_count_; ++number) {
    const BriefLaunch& launch = launches_[number % kLaunches];
    if (launch_count_ - number >= kLaunches || launch.batch != batch) continue;
    PendingLaunch& pending = launches.emplace_back(PendingLaunch{.command = command_of(launch),
                                                                 .kernel = launch.kernel,
                                                                 .ordinal = launch.ordinal,
                                                                 .by_vendor = launch.stack.framework().ships_kernels});
    for (; next <= pointer_count_ && pointer(next)->launch <= number; ++next) {
      const BriefPointer& given = *pointer(next);
      if (given.launch == number)
        pending.pointers.push_back({buffer_for(given.tenant), given.at, given.parameter_offset, given.whole});
    }
  }
}

void BriefLaunches::tell_uses(Slot& slot, uint64_t allocation_id) const {
  const std::array uses = std::exchange(slot.brief_uses, {});
  for (const uint64_t number : uses | std::views::reverse) {
    const BriefPointer* given = pointer(number);
    if (given == nullptr || given->at - given->tenant.base >= given->tenant.size) continue;
    const BriefLaunch& launch = launches_[given->launch % kLaunches];
    if (device::executor().host_clock().covers(launch.stretch->stamp)) continue;
    const check::Reach reach{.span = {allocation_id, given->at, 1},
                             .kernel = launch.kernel,
                             .parameter_offset = given->parameter_offset,
                             .arguments = launch.arguments,
                             .doubt = given->whole ? nullptr : kInStruct};
    device::notify(&device::Listener::named, command_of(launch), std::span(&reach, 1));
  }
}

}  // namespace wg::gpu
