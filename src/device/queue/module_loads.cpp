#include "device/queue/module_loads.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "check/common/host_use.h"
#include "device/code/library.h"
#include "device/model/devices.h"
#include "device/model/listener.h"
#include "device/model/run.h"
#include "device/queue/blocked_threads.h"
#include "device/queue/executor.h"
#include "engine/ir/program.h"

namespace wg::device {
namespace {

/// A kernel that only holds its stream touches little but its flag.
constexpr size_t kMostTouchesOfAGate = 4;

class ModuleLoads final : public Listener {
 public:
  void wait(Call& call) {
    check::StreamClock clock;
    for (auto& [sequence, kernel] : pollers_) {
      if (kernel.command->stream->device != call.context().device.ordinal) continue;
      clock.join(kernel.command->clock);
      kernel.blocked = {call.name(), call.stack()};
    }
    executor().wait_for(clock);
  }

 private:
  struct Poller {
    const check::Command* command;
    const LoadedKernel* kernel;
    std::optional<check::HostCall> blocked;  // the call that waits for it
    uint32_t slices = 0;                     // that had run when it started
  };

  void describe(Submission& /*submission*/, const KernelWork& work) override {
    next_ = work.kernel->kernel->program().polls() ? work.kernel.get() : nullptr;
  }

  void enqueued(const check::Command& command) override {
    if (const LoadedKernel* kernel = std::exchange(next_, nullptr)) {
      Poller& poller = pollers_[command.sequence];
      poller.command = &command;
      poller.kernel = kernel;
    }
  }

  void started(const check::Command& command) override {
    if (const auto found = pollers_.find(command.sequence); found != pollers_.end())
      found->second.slices = slices_.load();
  }
  void ran_slice(const LoadedKernel& /*kernel*/) override { ++slices_; }
  void ended(const check::Command& command) override { pollers_.erase(command.sequence); }

  void kernel_ran(const check::CommandPtr& command, check::Footprint* footprint, bool stalled) override {
    const auto found = pollers_.find(command->sequence);
    if (found == pollers_.end() || !found->second.blocked || footprint == nullptr) return;
    const Poller& poller = found->second;
    const check::HostCall call = poller.blocked.value_or(check::HostCall());
    if (stalled)
      return run_sink().note(
          fmt::format("`{}` waited for `{}` to end, as it does on a GPU", call.name, command->kernel));
    const bool has_timed_out = poller.kernel->kernel->program().effects.has(engine::effect::kReadsClock) &&
                               slices_ - poller.slices > 1 && footprint->touches.size() <= kMostTouchesOfAGate;
    const memory::AddressSpace::Hold hold(address_space());
    const auto flag = std::ranges::find_if(footprint->touches, [](const check::Footprint::Touch& touch) {
      const memory::Allocation* allocation = address_space().find(touch.page + touch.begin);
      return touch.strong && touch.use != check::Use::kWrite && allocation != nullptr && allocation->host_visible();
    });
    if (has_timed_out && flag != footprint->touches.end())
      report_time_out(*command, footprint->stack_of(flag->site), call);
  }

  static void report_time_out(const check::Command& kernel, report::Stack poll, const check::HostCall& call) {
    run_sink().finding(
        {.kind = report::Kind::kDeadlock,
         // Another thread may have set the flag.
         .severity = program_threads({}).count == 1 ? report::Severity::kError : report::Severity::kWarning,
         .message = fmt::format("`{}` waits for the host until its time is up, while `{}` waits for it", kernel.kernel,
                                call.name),
         .kernel = kernel.kernel,
         .launch = kernel.launch,
         .sites = {{"wait", "polls a flag in the host's memory", std::move(poll)},
                   {"call", "this returns only when the running kernels have ended", call.stack.frames()}},
         .help = "load the module before that kernel is launched"});
  }

  const LoadedKernel* next_ = nullptr;
  std::map<uint64_t, Poller> pollers_;  // pending, by their sequence
  std::atomic<uint32_t> slices_ = 0;
};

ModuleLoads* module_loads = nullptr;

}  // namespace

void watch_module_loads() { subscribe(*(module_loads = new ModuleLoads)); }

void wait_for_running_kernels(Call& call) {
  if (module_loads != nullptr) module_loads->wait(call);
}

}  // namespace wg::device
