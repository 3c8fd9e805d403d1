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

check::CommandPtr BriefLaunches::command_of(const BriefLaunch& launch, const check::Command* node) const {
  const std::shared_ptr<check::Command> command =
      command_in(launch.stretch, node != nullptr ? node->kind : launch.kind);
  command->call = launch.call;
  command->stack = launch.stack;
  if (node != nullptr) {
    command->graph_launch = launch.graph_launch;
    command->node_stack = node->node_stack;
    command->kernel = node->kernel;
    command->launch = node->launch;
    if (command->launch) command->launch->number += launch.shape.number;
  } else if (launch.kernel != nullptr) {
    command->kernel = launch.kernel->info.plain_name;
    command->launch = launch.shape;
  }
  return command;
}

BriefLaunches& BriefLaunches::instance() {
  static auto* const launches = new BriefLaunches;
  return *launches;
}

uint64_t BriefLaunches::add(const BriefLaunch& launch, std::span<const BriefPointer> pointers,
                            std::shared_ptr<const GraphRoutine> graph) {
  BriefLaunch& place = launches_[++launch_count_ % kLaunches];
  if (graph || place.graph_launch != 0) graphs_[launch_count_ % kLaunches] = std::move(graph);
  place = launch;
  for (const BriefPointer& given : pointers) {
    (pointers_[++pointer_count_ % kPointers] = given).launch = launch_count_;
    // Any number of reads must not make it forget the write before them.
    std::array<uint64_t, 2>& uses = given.slot->brief_uses;
    uses = {pointer_count_, std::exchange(given.slot->was_only_read, given.only_reads) ? uses[1] : uses[0]};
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
    if (launch.graph_launch != 0) {
      for (const PendingLaunch& node : graphs_[number % kLaunches]->launches)
        launches.emplace_back(node).command = command_of(launch, node.command.get());
    }
    if (launch.kernel == nullptr) continue;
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

void BriefLaunches::tell_use(const BriefPointer& given, uint64_t allocation_id) const {
  const BriefLaunch& launch = launches_[given.launch % kLaunches];
  const check::CommandPtr command = command_of(launch);
  if (device::executor().host_clock().covers(command->stamp)) return;
  if (launch.graph_launch != 0) {
    for (const auto& [node, reaches] : graphs_[given.launch % kLaunches]->steps) {
      for (const check::Reach& reach : reaches) {
        if (reach.span.allocation_id == allocation_id)
          device::notify(&device::Listener::named, command_of(launch, node.get()), std::span(&reach, 1));
      }
    }
    return;
  }
  const check::Reach reach{
      .span = {allocation_id, given.at, given.bytes, 1, 0, given.only_reads ? check::Use::kRead : check::Use::kWrite},
      .partial = launch.kernel == nullptr && given.bytes != given.tenant.size,
      .kernel = launch.kernel != nullptr ? launch.kernel->shared_from_this() : nullptr,
      .parameter_offset = given.parameter_offset,
      .arguments = launch.arguments,
      .doubt = given.whole ? nullptr : kInStruct};
  device::notify(&device::Listener::named, command, std::span(&reach, 1));
}

void BriefLaunches::tell_uses(Slot& slot, uint64_t allocation_id) const {
  const std::array uses = std::exchange(slot.brief_uses, {});
  for (const uint64_t number : uses | std::views::reverse) {
    const BriefPointer* given = pointer(number);
    if (given != nullptr && given->at - given->tenant.base < given->tenant.size) tell_use(*given, allocation_id);
  }
}

}  // namespace wg::gpu
