#include <fmt/core.h>

#include <cstring>
#include <optional>

#include "check/kernel_checks.h"
#include "check/stream/stream_check.h"
#include "device/activity_observer.h"
#include "device/box.h"
#include "device/context.h"
#include "device/debugger_hooks.h"
#include "device/host_watch.h"
#include "device/launch.h"
#include "device/library.h"
#include "device/platform.h"
#include "device/registered_sources.h"
#include "device/tasks.h"
#include "engine/observer.h"
#include "engine/run/output_limit.h"
#include "snapshot/from_engine.h"
#include "support/error.h"
#include "support/resource_limits.h"

namespace wg::device {
namespace {

using engine::Launch;
using engine::Outcome;

Status status_of(Outcome outcome) {
  switch (outcome) {
    case Outcome::kSuccess:
      return Status::kSuccess;
    case Outcome::kAssertion:
      return Status::kAssert;
    case Outcome::kIllegalAddress:
      return Status::kIllegalAddress;
    case Outcome::kMisalignedAddress:
      return Status::kMisalignedAddress;
    case Outcome::kIllegalInstruction:
      return Status::kIllegalInstruction;
    case Outcome::kStackOverflow:
      return Status::kHardwareStackError;
    case Outcome::kDeadlock:
      return Status::kLaunchTimeout;
    case Outcome::kUnsupported:
      return Status::kNotSupported;
    default:
      return Status::kLaunchFailure;
  }
}

class KernelTask final : public Task {
 public:
  KernelTask(Platform& platform, KernelWork work) : Task(Seat::kExecutor), platform_(platform), work_(std::move(work)) {
    context = work_.context;
    operation = std::make_shared<check::Operation>();
    operation->kernel = work_.kernel->info().plain_name;
    operation->launch = {++platform.launches, work_.config.grid, work_.config.block,
                         static_cast<uint32_t>(work_.config.dynamic_shared)};
    if (may_start_early(work_.config)) operation->overlaps_all_but = platform.executor->host_clock();
  }

  State run() override {
    try {
      if (!has_begun()) begin();
      const Launch::State state = debugged_ ? debugged_->run() : launch_->run();
      if (ActivityObserver::installed != nullptr) ActivityObserver::installed->ran_slice(*work_.kernel);
      return state == Launch::State::kDone      ? State::kDone
             : state == Launch::State::kRunning ? State::kRunning
                                                : State::kStalled;
    } catch (const std::bad_alloc&) {
      give_up(out_of_memory_text());
    } catch (const std::exception& error) {
      give_up(error.what());
    }
    return State::kDone;
  }

  Hope hope() const override {
    if (!launch().polls_global_memory()) return Hope::kNone;
    return launch().polls_host_memory() ? Hope::kHostMemory : Hope::kDeviceMemory;
  }

  void declare_deadlock() override { debugged_ ? debugged_->declare_deadlock() : launch_->declare_deadlock(); }

  void finish() override {
    Executor& executor = *platform_.executor;
    if (has_begun()) {
      std::string printed = launch().take_output();
      engine::limit_output(printed, executor.output.size(), platform_.sink);
      executor.output = std::move(executor.output) + std::move(printed);
      executor.error_output += launch().take_error_output();
      if (status_ == Status::kSuccess) status_ = status_of(launch().outcome());
      launch_.reset();
      debugged_.reset();
    }
    if (context->failure == Status::kSuccess) context->failure = status_;
    if (!platform_.stream_check) return;
    platform_.registered_sources->kernel_ran(footprint_ ? &*footprint_ : nullptr);
    if (footprint_) {
      platform_.host_watch->guard_touched(*footprint_, operation->clock);
      platform_.stream_check->kernel_ran(operation, std::move(*footprint_), has_stalled, executor.host_clock());
    } else if (has_stalled) {
      platform_.stream_check->assume_waited(*operation, executor.enqueued());
    }
  }

  bool start() override {
    engine_ = &platform_.executor->engine();
    return Task::start();
  }

 private:
  bool has_begun() const { return launch_ || debugged_; }
  Launch& launch() const { return debugged_ ? debugged_->latest() : *launch_; }

  void begin() {
    engine::LaunchSpec spec{.kernel = work_.kernel->kernel,
                            .gpu = &context->gpu,
                            .number = operation->launch->number,
                            .grid = work_.config.grid,
                            .block = work_.config.block,
                            .cluster = work_.cluster,
                            .explicit_cluster = work_.explicit_cluster,
                            .cooperative = work_.config.cooperative,
                            .dynamic_shared = operation->launch->dynamic_shared,
                            .resident_blocks = work_.resident_blocks,
                            .parameters = std::move(work_.parameters),
                            .stack = operation->node_stack ? operation->node_stack : operation->stack};
    check::StreamHooks hooks;
    if (platform_.stream_check) {
      hooks.take_footprint = [this](check::Footprint footprint) { footprint_ = std::move(footprint); };
      hooks.free_is_concurrent = [this](const memory::Allocation& freed) {
        return freed_unordered(freed, operation->clock);
      };
    }
    if (DebuggerHooks* debugger = DebuggerHooks::installed) {
      debugged_ = debugger->launch(*engine_, std::move(spec), [this, hooks](const auto& again, auto on_finding) {
        return platform_.kernel_checks->observe(again, hooks, std::move(on_finding));
      });
      return;
    }
    auto observer = platform_.kernel_checks->observe(spec, std::move(hooks));
    if (!platform_.options.capture.empty() && platform_.kernel_checks->selected_latest() &&
        !std::exchange(platform_.has_captured, true))
      save_capture(spec);
    launch_.emplace(*engine_, std::move(spec), std::move(observer));
  }

  void save_capture(const engine::LaunchSpec& spec) try {
    wg::snapshot::save(
        wg::snapshot::snapshot_of(spec, *work_.kernel->module, platform_.memory, *platform_.kernel_checks),
        spec.kernel->source_files(), platform_.options.capture, platform_.sink);
  } catch (const Unsupported& error) {
    platform_.sink.gap({.message = fmt::format("`{}` cannot be captured: {}", operation->kernel, error.what()),
                        .stack = operation->stack.frames()});
  }

  void give_up(std::string_view reason) {
    status_ = Status::kUnknown;
    platform_.sink.gap({.message = fmt::format("`{}` could not be run: {}", operation->kernel, reason),
                        .stack = operation->stack.frames()});
  }

  Platform& platform_;
  KernelWork work_;
  engine::Engine* engine_ = nullptr;
  std::optional<check::Footprint> footprint_;
  mutable std::optional<Launch> launch_;
  std::unique_ptr<DebuggedLaunch> debugged_;  // in its place
  Status status_ = Status::kSuccess;
};

}  // namespace

void enqueue(Slot& slot, KernelWork work) {
  Platform& platform = slot.call.platform;
  require(work.kernel->generation == work.context->generation,
          "the kernel's device has been reset since the graph was made", Status::kContextIsDestroyed);
  std::vector<memory::Allocation*> named;
  if (platform.host_watch->active()) {
    for (size_t offset = 0; offset + sizeof(Address) <= work.parameters.size(); offset += sizeof(Address)) {
      Address word = 0;
      std::memcpy(&word, &work.parameters[offset], sizeof word);
      if (!memory::AddressSpace::is_device_address(word)) continue;
      slot.call.hold_memory();
      if (memory::Allocation* allocation = platform.memory.find(word)) named.push_back(allocation);
    }
  }
  tell_observer(slot, work);
  enqueue_task(slot, check::Operation::Kind::kKernel, std::make_unique<KernelTask>(platform, std::move(work)));
  for (memory::Allocation* allocation : named)
    platform.host_watch->guard(*allocation, allocation->base, allocation->size, slot.clock);
  platform.host_watch->guard_reachable(slot.clock);
}

}  // namespace wg::device
