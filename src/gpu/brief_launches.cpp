#include "gpu/brief_launches.h"

#include <algorithm>
#include <ranges>

#include "device/model/listener.h"
#include "device/queue/executor.h"

namespace wg::gpu {

uint64_t BriefLaunches::add(check::CommandPtr stretch) {
  stretches_[++stretch_count_ % kStretches] = std::move(stretch);
  return stretch_count_;
}

std::shared_ptr<check::Command> BriefLaunches::command_in(uint64_t stretch, check::Command::Kind kind) const {
  auto command = stretch_count_ - stretch < kStretches
                     ? std::make_shared<check::Command>(*stretches_[stretch % kStretches])
                     : std::make_shared<check::Command>();
  command->kind = kind;
  return command;
}

check::CommandPtr BriefLaunches::command_of(const BriefLaunch& launch) const {
  const std::shared_ptr<check::Command> command = command_in(launch.stretch, check::Command::Kind::kKernel);
  command->call = launch.call;
  command->stack = launch.stack;
  command->kernel = launch.kernel->info.plain_name;
  command->launch = launch.shape;
  return command;
}

BriefLaunches& BriefLaunches::instance() {
  static auto* const launches = new BriefLaunches;
  return *launches;
}

uint64_t BriefLaunches::add(const BriefLaunch& launch, std::span<const BriefPointer> pointers) {
  launches_[++launch_count_ % kLaunches] = launch;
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
                                                                 .kernel = launch.kernel->shared_from_this(),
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
    const check::CommandPtr command = command_of(launch);
    if (device::executor().host_clock().covers(command->stamp)) continue;
    const check::Reach reach{.span = {allocation_id, given->at, 1},
                             .kernel = launch.kernel->shared_from_this(),
                             .parameter_offset = given->parameter_offset,
                             .arguments = launch.arguments,
                             .doubt = given->whole ? nullptr : kInStruct};
    device::notify(&device::Listener::named, command, std::span(&reach, 1));
  }
}

}  // namespace wg::gpu
