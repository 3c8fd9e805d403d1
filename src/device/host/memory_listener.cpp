#include "device/host/memory_listener.h"

#include <fmt/core.h>

#include <map>

#include "check/common/write_log.h"
#include "check/memory/pools.h"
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
    if (!pools_.in_use()) return;
    if (const auto intent = current_intent(); intent && intent->permissions)
      bound_[command.sequence] = intent->permissions;
  }

  void ended(const check::Command& command) override { bound_.erase(command.sequence); }

  void kernel_ran(const check::CommandPtr& command, check::Footprint* footprint, bool /*stalled*/) override {
    if (footprint == nullptr) return;
    const memory::AddressSpace::Hold hold(address_space());
    log_writes(address_space(), *footprint, {.stack = stack_of(*command), .launch = command->launch->number});
  }

  void touched(const check::CommandPtr& command, const Touched& what) override {
    const bool logs = run_options().checks.stream, judges = run_options().checks.memory && pools_.in_use();
    if (!what.carried_out || !(logs || judges)) return;
    const memory::AddressSpace::Hold hold(address_space());
    for (const check::MemorySpan& span : what.spans) {
      if (span.use == check::Use::kRead && !judges) continue;
      memory::Allocation* allocation = address_space().find(span.first);
      if (allocation == nullptr || allocation->id != span.allocation_id) continue;
      if (judges && !fits_pools(*command, *allocation, span)) return;
      if (logs && span.use != check::Use::kRead)
        check::log_write(*allocation, {command->call, stack_of(*command)}, span.first - allocation->base, span.width,
                         span.rows, span.pitch);
    }
  }

  bool fits_pools(const check::Command& command, const memory::Allocation& allocation,
                  const check::MemorySpan& span) const {
    const auto bound = bound_.find(command.sequence);
    for (uint64_t row = 0; row < span.rows; ++row) {
      const Address first = span.first + row * span.pitch;
      std::optional<report::Finding> fault = pools_
                                                 .judge({allocation,
                                                         {first, first + span.width},
                                                         span.use,
                                                         command.stream->device,
                                                         bound != bound_.end() ? bound->second.get() : nullptr},
                                                        false)
                                                 .fault;
      if (!fault) continue;
      const char* verb = span.use == check::Use::kRead ? "read" : "write";
      fault->message = fmt::format("`{}` {}s {}", command.call, verb, fault->message);
      fault->sites.insert(fault->sites.begin(), {verb, fmt::format("it {}s here", verb), stack_of(command).frames()});
      run_sink().finding(std::move(*fault));
      return false;
    }
    return true;
  }

  const check::Pools& pools_ = kernel_checks().pools();
  std::map<uint64_t, std::shared_ptr<const check::Permissions>> bound_;  // of pending commands, by their sequence
};

}  // namespace

void subscribe_memory_listener() { subscribe(*new MemoryListener); }

}  // namespace wg::device
