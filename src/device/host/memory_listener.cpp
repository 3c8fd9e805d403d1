#include "device/host/memory_listener.h"

#include <fmt/core.h>

#include <map>

#include "check/common/write_log.h"
#include "check/memory/pools.h"
#include "check/memory/views.h"
#include "device/memory/kernel_checks.h"
#include "device/model/devices.h"
#include "device/model/intent.h"
#include "device/model/listener.h"
#include "device/model/run.h"

namespace wg::device {
namespace {

binary::HostStack stack_of(const check::Command& command) {
  return command.node_stack ? command.node_stack : command.stack;
}

class MemoryListener final : public Listener {
  void enqueued(const check::Command& command) override {
    if (command.kind == check::Command::Kind::kKernel || !run_options().checks.memory) return;
    if (auto intent = current_intent()) intents_[command.sequence] = std::move(intent);
  }

  void ended(const check::Command& command) override { intents_.erase(command.sequence); }

  void kernel_ran(const check::CommandPtr& command, check::Footprint* footprint, bool /*stalled*/) override {
    if (footprint == nullptr) return;
    const memory::AddressSpace::Hold hold(address_space());
    log_writes(address_space(), *footprint, {.stack = stack_of(*command), .launch = command->launch->number});
  }

  void touched(const check::CommandPtr& command, const Touched& what) override {
    const auto said = intents_.find(command->sequence);
    const check::Intent& intent = said != intents_.end() ? *said->second : check::kNoIntent;
    const bool logs = run_options().checks.stream;
    const bool judges = run_options().checks.memory && (pools_.in_use() || !intent.views.empty());
    if (!what.carried_out || !(logs || judges)) return;
    const memory::AddressSpace::Hold hold(address_space());
    for (const check::MemorySpan& span : what.spans) {
      if (span.use == check::Use::kRead && !judges) continue;
      memory::Allocation* allocation = address_space().find(span.first);
      if (allocation == nullptr || allocation->id != span.allocation_id) continue;
      if (auto fault = judges ? judge(*command, intent, *allocation, span) : std::nullopt)
        return report_fault(*command, span.use, std::move(*fault));
      if (logs && span.use != check::Use::kRead)
        check::log_write(*allocation, {command->call, stack_of(*command)}, span.first - allocation->base, span.width,
                         span.rows, span.pitch);
    }
  }

  std::optional<report::Finding> judge(const check::Command& command, const check::Intent& intent,
                                       const memory::Allocation& allocation, const check::MemorySpan& span) const {
    std::optional<report::Finding> fault = leaves_its_array(intent.views, allocation, span);
    const int device = command.stream ? command.stream->device : allocation.device;
    for (uint64_t row = 0; row < span.rows && !fault && pools_.in_use(); ++row) {
      const Address first = span.first + row * span.pitch;
      fault = pools_.judge({allocation, {first, first + span.width}, span.use, device, intent.permissions.get()}, false)
                  .fault;
    }
    return fault;
  }

  static void report_fault(const check::Command& command, check::Use use, report::Finding fault) {
    const char* verb = use == check::Use::kRead ? "read" : "write";
    fault.message = fmt::format("`{}` {}s {}", command.call, verb, fault.message);
    fault.sites.insert(fault.sites.begin(), {verb, fmt::format("it {}s here", verb), stack_of(command).frames()});
    run_sink().finding(std::move(fault));
  }

  const check::Pools& pools_ = kernel_checks().pools();
  std::map<uint64_t, std::shared_ptr<const check::Intent>> intents_;  // of pending commands, by their sequence
};

}  // namespace

void subscribe_memory_listener() { subscribe(*new MemoryListener); }

}  // namespace wg::device
