#include "device/queue/launch.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "check/kernel_checks.h"
#include "device/code/library.h"
#include "device/memory/details.h"
#include "device/memory/kernel_checks.h"
#include "device/model/call.h"
#include "device/model/capture.h"
#include "device/model/debugger_hooks.h"
#include "device/model/devices.h"
#include "device/model/handles.h"
#include "device/model/intent.h"
#include "device/model/listener.h"
#include "device/model/run.h"
#include "device/model/status.h"
#include "device/model/stream.h"
#include "device/model/test_budget.h"
#include "device/model/work.h"
#include "device/queue/child_grids.h"
#include "device/queue/events.h"
#include "device/queue/executor.h"
#include "device/queue/foreign_wait.h"
#include "device/queue/runtime_table.h"
#include "device/queue/submit.h"
#include "engine/run/output_limit.h"
#include "engine/simt/observer.h"
#include "snapshot/from_engine.h"
#include "support/error.h"
#include "support/resource_limits.h"

namespace wg::device {
namespace {

using engine::Launch;
using engine::Outcome;

bool has_saved_snapshot = false;  // for --capture; only the executor's thread uses it

Status status_of(Outcome outcome) {
  switch (outcome) {
    case Outcome::kSuccess:
      return Status::kSuccess;
    case Outcome::kAssertion:
      return Status::kAssert;
    case Outcome::kIllegalAddress:
    case Outcome::kStackOverflow:  // as on an H200
      return Status::kIllegalAddress;
    case Outcome::kMisalignedAddress:
      return Status::kMisalignedAddress;
    case Outcome::kIllegalInstruction:
      return Status::kIllegalInstruction;
    case Outcome::kDeadlock:
      return Status::kLaunchTimeout;
    case Outcome::kUnsupported:
      return Status::kNotSupported;
    default:
      return Status::kLaunchFailure;
  }
}

/// The start of a CUlaunchAttributeValue that holds a programmatic event.
struct ProgrammaticEvent {
  Handle event = nullptr;
  int flags = 0, trigger_at_block_start = 0;
};

check::CommandStamp enqueue_grid(Submission& submission, KernelWork work, std::vector<check::Overlap> overlaps,
                                 std::shared_ptr<ChildGrids> family);

/// Enqueues the family's current grid.
check::CommandStamp enqueue_member(const std::shared_ptr<ChildGrids>& family, KernelWork work,
                                   std::vector<check::Overlap> overlaps = {}) {
  check::CommandStamp stamp;
  family->reservation.submit(0, family->clock, family->node_stack, [&](Submission& submission) {
    stamp = enqueue_grid(submission, std::move(work), std::move(overlaps), family);
  });
  return stamp;
}

class KernelTask final : public Task {
 public:
  KernelTask(KernelWork work, std::vector<check::Overlap> overlaps, std::shared_ptr<ChildGrids> family)
      : Task(Affinity::kExecutorThread), work_(std::move(work)), family_(std::move(family)) {
    if (family_) runtime_ = std::make_unique<RuntimeTable>(*family_, *work_.context);
    context = work_.context;
    command = std::make_shared<check::Command>();
    command->kernel = work_.kernel->info().plain_name;
    command->launch = {++launches_made, work_.grid, work_.block, static_cast<uint32_t>(work_.config.dynamic_shared)};
    command->launcher = work_.launcher;
    command->overlaps = std::move(overlaps);
    const auto event = attribute_of<ProgrammaticEvent>(work_.config, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT);
    command->triggers_at_start = event && event->event != nullptr && event->trigger_at_block_start != 0;
  }

  State run() override {
    try {
      if (!has_begun()) begin();
      const Launch::State state = debugged_ ? debugged_->run() : launch_->run(beside_others);
      notify(&Listener::ran_slice, *work_.kernel);
      if (state != Launch::State::kStalled) foreign_wait_.reset();
      if (launch_ && !is_within_budget()) return State::kDone;
      return state == Launch::State::kDone      ? State::kDone
             : state == Launch::State::kRunning ? State::kRunning
             : state == Launch::State::kGaveWay ? State::kGaveWay
                                                : State::kStalled;
    } catch (const std::bad_alloc&) {
      give_up(out_of_memory_text());
    } catch (const std::exception& error) {
      give_up(error.what());
    }
    return State::kDone;
  }

  WaitsOn waits_on() const override {
    if (!launch().polls_global_memory()) return WaitsOn::kItself;
    if (foreign_wait_.may_end(launch().polled_shared_memory())) return WaitsOn::kOtherProcess;
    return launch().polls_host_memory() ? WaitsOn::kHostMemory : WaitsOn::kDeviceMemory;
  }

  void declare_deadlock() override {
    if (family_ && launch().polls_global_memory() && (family_->holds_work_back() || runtime_->grid.has_launched())) {
      launch().abandon();
      return give_up(
          "it waits, perhaps for a grid that a kernel has launched. CUDA does not promise that such grids run side by "
          "side, and here they do not");
    }
    foreign_wait_.explain(command->kernel);
    debugged_ ? debugged_->declare_deadlock() : launch_->declare_deadlock();
  }

  void finish() override {
    Executor& executor = device::executor();
    if (has_begun()) {
      std::string printed = launch().take_output();
      engine::limit_output(printed, executor.output.size(), run_sink());
      executor.output = std::move(executor.output) + std::move(printed);
      executor.error_output += launch().take_error_output();
      if (status_ == Status::kSuccess) status_ = status_of(launch().outcome());
      launch_.reset();
      debugged_.reset();
    }
    if (context->failure == Status::kSuccess) context->failure = status_;
    if (runtime_ && footprint_) runtime_->grid.drop_buffers_from(*footprint_);
    notify(&Listener::kernel_ran, command, footprint_ ? &*footprint_ : nullptr, has_stalled);
    if (family_ && context->failure == Status::kSuccess) enqueue_next_of_family();
  }

  bool start() override {
    engine_ = &executor().engine();
    alone_ = !executor().is_midway() && executor().all_pending_after(command->stamp);
    return Task::start();
  }

 private:
  bool has_begun() const { return launch_ || debugged_; }
  Launch& launch() const { return debugged_ ? debugged_->latest() : *launch_; }

  void enqueue_next_of_family() try {
    if (std::optional<KernelWork> next = family_->advance(runtime_->grid.take_requests()))
      enqueue_member(family_, std::move(*next));
  } catch (const std::exception& error) {
    give_up(error.what());
    context->failure = status_;
  }

  bool is_within_budget() {
    const uint64_t work = kInstructionsOfCall + launch().work();
    if (spend_on_test(work - std::exchange(work_spent_, work), launch().spec().stack)) return true;
    launch().abandon();
    status_ = Status::kLaunchTimeout;
    return false;
  }

  void begin() {
    engine::LaunchSpec spec{.kernel = work_.kernel->kernel,
                            .gpu = &context->gpu,
                            .number = command->launch->number,
                            .grid = work_.grid,
                            .block = work_.block,
                            .cluster = work_.cluster,
                            .explicit_cluster = work_.explicit_cluster,
                            .cooperative = work_.config.cooperative,
                            .dynamic_shared = command->launch->dynamic_shared,
                            .registers = register_budget(*work_.kernel),
                            .resident_blocks = work_.resident_blocks,
                            .parameters = std::move(work_.parameters),
                            .stack = command->node_stack ? command->node_stack : command->stack,
                            .launcher = work_.launcher,
                            .runtime = runtime_.get()};
    check::LaunchHooks hooks{.intent = work_.intent, .kin = family_ ? family_->kin() : nullptr};
    if (run_options().checks.stream) {
      hooks.take_footprint = [this](check::Footprint footprint) { footprint_ = std::move(footprint); };
      hooks.free_is_concurrent = [this](const memory::Allocation& freed) {
        return freed_unordered(freed, command->clock);
      };
    }
    if (DebuggerHooks* debugger = DebuggerHooks::installed) {
      debugged_ = debugger->launch(*engine_, std::move(spec), [hooks](const auto& again, auto on_finding) {
        return kernel_checks().observe(again, hooks, std::move(on_finding));
      });
      return;
    }
    auto observer = kernel_checks().observe(spec, std::move(hooks), {}, alone_);
    if (!run_options().capture.empty() && kernel_checks().selected_latest() && !std::exchange(has_saved_snapshot, true))
      save_snapshot(spec);
    launch_.emplace(*engine_, std::move(spec), std::move(observer));
  }

  void save_snapshot(const engine::LaunchSpec& spec) try {
    wg::snapshot::save(wg::snapshot::snapshot_of(spec, *work_.kernel->module, address_space(), kernel_checks()),
                       spec.kernel->source_files(), run_options().capture, run_sink());
  } catch (const Unsupported& error) {
    run_sink().gap({.message = fmt::format("`{}` cannot be captured: {}", command->kernel, error.what()),
                    .stack = command->stack.frames()});
  }

  void give_up(std::string_view reason) {
    status_ = Status::kUnknown;
    run_sink().gap({.message = fmt::format("`{}` could not be run: {}", command->kernel, reason),
                    .stack = command->stack.frames()});
  }

  KernelWork work_;
  std::shared_ptr<ChildGrids> family_;  // if it calls the device runtime, or a kernel has launched it
  std::unique_ptr<RuntimeTable> runtime_;
  engine::Engine* engine_ = nullptr;
  std::optional<check::Footprint> footprint_;
  mutable std::optional<Launch> launch_;
  std::unique_ptr<DebuggedLaunch> debugged_;  // in its place
  mutable ForeignWait foreign_wait_;
  Status status_ = Status::kSuccess;
  uint64_t work_spent_ = 0;
  bool alone_ = false;
};

check::CommandStamp enqueue_grid(Submission& submission, KernelWork work, std::vector<check::Overlap> overlaps,
                                 std::shared_ptr<ChildGrids> family) {
  work.context->freeze_limits(work.kernel->buffers);
  announce(submission, work);
  auto task = std::make_unique<KernelTask>(std::move(work), std::move(overlaps), std::move(family));
  return enqueue_task(submission, check::Command::Kind::kKernel, std::move(task))->stamp;
}

/// The event of an attribute that has the launch record one.
Event* event_in(Call& call, const LaunchConfig& config, int id) {
  const std::optional<Handle> handle = attribute_of<Handle>(config, id);
  return handle && *handle != nullptr ? &event_of(call, *handle) : nullptr;
}

/// Enqueues it beside those of the stream's primaries that nothing else makes it wait for.
Primary enqueue_launch(Call& call, Stream& stream, KernelWork work, const std::vector<Primary>& primaries) {
  Submission submission = next_submission(call, stream);
  check::StreamClock named = stream.clock;
  named.join(executor().host_clock());
  const bool waits_implicitly = !named.covers(submission.clock), asks = may_start_early(work.config);
  std::vector<check::Overlap> overlaps;
  for (const Primary& primary : primaries) {
    if (waits_implicitly || executor().host_clock().covers(primary.kernel) || !(asks || primary.by_event)) continue;
    overlaps.push_back({primary.kernel, executor().host_clock(), !asks});
  }
  const check::CommandStamp stamp = enqueue(submission, std::move(work), std::move(overlaps));
  advance(stream, submission.clock);
  return {.kernel = stamp};
}

/// A node keeps the attribute only if its first dependency is its primary, which is how an executable graph reads it.
Primary capture_launch(Call& call, Stream& stream, KernelWork work, const std::vector<Primary>& primaries) {
  const auto primary =
      stream.frontier.empty() ? primaries.end() : std::ranges::find(primaries, stream.frontier.front(), &Primary::node);
  if (primary == primaries.end()) {
    work.config.attributes.erase(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
  } else if (primary->by_event) {
    work.config.attributes[CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION] = {1};
  }
  stream.capture->add(call, stream, std::move(work));
  return {.node = stream.frontier.front()};
}

}  // namespace

check::CommandStamp enqueue(Submission& submission, KernelWork work, std::vector<check::Overlap> overlaps) {
  require(work.kernel->generation == work.context->generation,
          "the kernel's device has been reset since the graph was made", Status::kContextIsDestroyed);
  if (!work.kernel->launches_grids()) return enqueue_grid(submission, std::move(work), std::move(overlaps), nullptr);
  const auto family = std::make_shared<ChildGrids>(submission, work);
  return enqueue_member(family, std::move(work), std::move(overlaps));
}

void launch(Call& call, Stream& stream, Function& function, LaunchConfig config, Arguments arguments) {
  Event* const started = event_in(call, config, CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT);
  Event* const triggered = event_in(call, config, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT);
  Primary launched;
  try {
    KernelWork work = prepare_launch(call, stream.context, function, std::move(config), arguments);
    work.intent = current_intent();
    const std::vector<Primary> primaries = stream.primaries;
    // It fires when the blocks have begun, so it holds the earlier work and nothing of this kernel.
    if (started != nullptr) record(call, *started, stream);
    launched = (stream.capture ? capture_launch : enqueue_launch)(call, stream, std::move(work), primaries);
  } catch (const Error&) {
    if (stream.capture) stream.capture->invalidated = true;
    throw;
  }
  if (triggered != nullptr) {
    record(call, *triggered, stream);
    triggered->primary = {launched.kernel, launched.node, true};
  }
  stream.primaries = {launched};
}

}  // namespace wg::device
