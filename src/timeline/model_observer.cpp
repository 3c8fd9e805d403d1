#include "timeline/model_observer.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "device/code/library.h"
#include "device/memory/box.h"
#include "device/memory/operand.h"
#include "device/memory/routine.h"
#include "device/model/call.h"
#include "device/model/devices.h"
#include "device/model/handles.h"
#include "device/model/host_thread.h"
#include "device/model/listener.h"
#include "device/model/lock.h"
#include "device/model/process_life.h"
#include "device/model/run.h"
#include "device/model/stream.h"
#include "device/model/work.h"
#include "device/queue/executor.h"
#include "engine/passes/line_counters.h"
#include "support/error.h"
#include "support/printable.h"
#include "support/process_table.h"
#include "timeline/arguments.h"
#include "timeline/frontier.h"
#include "timeline/recorder.h"

namespace wg::timeline {
namespace {

using activity::Id;
using Kind = activity::Operation::Kind;
using Reason = activity::Order::Reason;
using WorkKind = check::Command::Kind;

constexpr size_t kMostHostActions = 1 << 16;

/// The calling thread's call into CUDA.
struct OpenCall {
  activity::Time start = 0;
  Id id = 0;  // set once it has done something that the timeline shows
  bool waited = false;
};
thread_local OpenCall open_call;
bool observes = false;

Id id_of(const check::Command& command) { return command.sequence * 2; }
Id lane_id_of(const check::StreamLabel& stream) { return stream.id * 2; }

activity::Lane lane_of(const check::StreamLabel& stream) {
  using Lane = activity::Lane::Kind;
  constexpr std::array kKinds{Lane::kLegacyStream, Lane::kPerThreadStream, Lane::kBlockingStream,
                              Lane::kNonBlockingStream};
  return {lane_id_of(stream), kKinds[static_cast<size_t>(stream.kind)], stream.number, stream.device};
}

Kind kind_of(WorkKind kind) {
  switch (kind) {
    case WorkKind::kKernel:
      return Kind::kKernel;
    case WorkKind::kRoutine:
      return Kind::kRoutine;
    case WorkKind::kCopy:
      return Kind::kCopy;
    case WorkKind::kFill:
      return Kind::kFill;
    case WorkKind::kValue:
    case WorkKind::kDecision:
      return Kind::kValue;
    case WorkKind::kHostFunction:
      return Kind::kHostFunction;
    default:
      return Kind::kMemory;
  }
}

std::string size_of(const device::Extent& extent) {
  return counted(extent.width * extent.height * extent.depth, "byte");
}

report::Frame source_of(const engine::Kernel& kernel) {
  const engine::SourceMap& map = *kernel.program().functions.front().source;
  const engine::SourceMap::Place& first = map.places.front();
  return {.file = map.strings[first.file], .line = static_cast<int>(first.line)};
}

class ModelObserver final : public device::Listener {
 public:
  explicit ModelObserver(activity::Wanted wanted) : wanted_(wanted) {}

  void call_began() override {
    open_call = {.start = Recorder::now()};
    next_ = {};
  }

  void call_ended(device::Call& call, binary::HostStack stack) override {
    const OpenCall ended = std::exchange(open_call, {});
    if (!wanted_.timeline || (ended.id == 0 && !stack)) return;
    const activity::Time end = Recorder::now();
    recorder_.add(activity::Operation{.id = ended.id != 0 ? ended.id : recorder_.new_operation(),
                                      .kind = ended.waited ? Kind::kWait : Kind::kCall,
                                      .lane = recorder_.this_thread(),
                                      .name = call.name(),
                                      .stack = recorder_.add_once(call.stack()),
                                      .start = ended.start,
                                      .end = end});
    // What the host has waited for is what it may crash on.
    ended.waited ? recorder_.flush() : recorder_.flush_if_due();
  }

  void host_waited(device::Call& call, const check::StreamClock& clock) override {
    if (!wanted_.timeline) return;
    const std::vector<const Frontier::Entry*> awaited = frontier_.last_in(clock, {});
    if (awaited.empty() && std::string_view(call.name()).ends_with("Query")) return;
    open_call.waited = true;
    const Id wait = this_call();
    for (const Frontier::Entry* entry : awaited) recorder_.add(activity::Order{entry->id, wait, Reason::kHostWait});
    frontier_.forget(clock);
  }

  /// These are many, and only shown if they race.
  void host_acted(const check::Command& command) override {
    if (!wanted_.timeline) return;
    if (host_actions_.size() == kMostHostActions) host_actions_.erase(host_actions_.begin());
    const bool is_call = command.kind == WorkKind::kFree && open_call.start != 0;
    host_actions_[command.sequence] = {Recorder::now(), recorder_.this_thread(), is_call ? this_call() : 0};
  }

  void describe(device::Submission& submission, const device::KernelWork& work) override {
    if (!wanted_.timeline && !wanted_.launches) return;
    submission.call.hold_memory();
    next_.kernel = kernel_id(work);
    next_.details = describe_arguments(work.kernel->info(), work.parameters, device::address_space());
  }

  void describe(device::Submission& submission, const device::ForeignLaunch& work) override {
    if (!wanted_.timeline && !wanted_.launches) return;
    submission.call.hold_memory();
    if (foreign_kernels_.insert(work.kernel_id).second)
      recorder_.add(activity::Kernel{work.kernel_id, work.kernel.plain_name, work.binary});
    next_.kernel = work.kernel_id;
    next_.details = describe_arguments(work.kernel, work.parameters, device::address_space());
  }

  void describe(device::Submission& submission, const device::CopyWork& work) override {
    if (!wanted_.timeline) return;
    submission.call.hold_memory();
    const auto side = [&](const device::Place& place) {
      return device::Box(device::address_space(), place, work.extent).on_host() ? "host" : "device";
    };
    next_.name = fmt::format("copy {} to {}", side(work.from), side(work.to));
    next_.details = {{"size", size_of(work.extent)},
                     {"from", describe_address(work.from.first(), device::address_space())},
                     {"to", describe_address(work.to.first(), device::address_space())}};
  }

  void describe(device::Submission& submission, const device::FillWork& work) override {
    if (!wanted_.timeline) return;
    submission.call.hold_memory();
    next_.name = "memset";
    next_.details = {{"size", size_of(work.extent)},
                     {"value", fmt::format("{:#x}", work.value)},
                     {"to", describe_address(work.to.first(), device::address_space())}};
  }

  void describe(device::Submission& submission, const device::RoutineWork& work) override {
    if (!wanted_.timeline) return;
    submission.call.hold_memory();
    for (const device::Operand& operand : work.routine->operands) {
      next_.details.push_back({operand.name, fmt::format("{} {}", operand.writes() ? "writes" : "reads",
                                                         describe_address(operand.base, device::address_space()))});
    }
  }

  void describe(device::Submission& /*submission*/, const device::RecordWork& /*work*/) override { this_call(); }

  void describe(device::Submission& submission, const device::WaitWork& work) override {
    if (!wanted_.timeline) return;
    std::vector<EventWait>& waits = waits_[submission.stream.label->id];
    std::erase_if(waits, [&](const EventWait& old) { return host_clock().covers(old.clock); });
    waits.push_back({work.event->clock, this_call()});
  }

  void enqueued(const check::Command& command) override {
    activity::Operation shown = std::exchange(next_, {});
    if (!is_shown(command)) return;
    shown.id = id_of(command);
    shown.kind = kind_of(command.kind);
    shown.lane = recorder_.add_once(lane_of(*command.stream));
    if (command.kind == WorkKind::kHostFunction) shown.name = "host function";
    if (command.kind == WorkKind::kDecision) shown.name = "conditional node";
    if (shown.name.empty() && shown.kernel == 0) shown.name = command.call;
    shown.launch = command.launch.value_or(report::LaunchShape{});
    shown.call = open_call.start != 0 ? this_call() : 0;  // a body or a child grid is enqueued in no call
    shown.stack = recorder_.add_once(command.stack);
    shown.node_stack = recorder_.add_once(command.node_stack);
    recorder_.add(std::move(shown));
    if (wanted_.timeline) add_orders(command);
  }

  void started(const check::Command& command) override {
    if (!is_shown(command)) return;
    recorder_.add(activity::Started{id_of(command), Recorder::now()});
    // A launch is listed before its findings, and even if it never ends.
    wanted_.launches&& command.kind == WorkKind::kKernel ? recorder_.flush() : recorder_.flush_if_due();
  }

  void ended(const check::Command& command) override {
    if (!is_shown(command)) return;
    recorder_.add(activity::Ended{id_of(command), Recorder::now()});
    recorder_.flush_if_due();
  }

  void timed(const check::Command& command, int64_t start, int64_t end) override {
    if (!is_shown(command)) return;
    recorder_.add(activity::Started{id_of(command), start});
    recorder_.add(activity::Ended{id_of(command), end});
  }

  void loaded(const std::vector<std::string>& units) override {
    if (!wanted_.coverage) return;
    for (const std::string& unit : units) try {
        for (activity::Code& code : ptx::code_in(unit)) recorder_.add(std::move(code));
      } catch (const InputError&) {
        continue;  // it matters only if the kernel is launched, and is reported then
      }
    recorder_.flush();
  }

  void ran_slice(const device::LoadedKernel& kernel) override {
    if (wanted_.coverage) activity::send(engine::LineCounters::take(kernel.kernel->program()));
    recorder_.flush_if_due();
  }

  void raced(const check::Command& one, const check::Command& other, const report::Finding& finding) override {
    if (!wanted_.timeline) return;
    recorder_.add(activity::Race{side_of_race(one), side_of_race(other), activity::identity_of(finding)});
    recorder_.flush_if_due();
  }

 private:
  struct EventWait {
    check::StreamClock clock;
    Id call = 0;
  };
  struct HostAction {
    activity::Time at = 0;
    Id lane = 0, shown_as = 0;
  };
  struct KnownKernel {
    std::weak_ptr<const device::LoadedKernel> kernel;  // tells it from a later one at its address
    Id id = 0;
  };

  const check::StreamClock& host_clock() const { return device::executor().host_clock(); }

  bool is_shown(const check::Command& command) const {
    if (!wanted_.timeline) return wanted_.launches && command.kind == WorkKind::kKernel;
    return command.stream && command.kind != WorkKind::kMarker;
  }

  Id this_call() {
    if (open_call.id == 0) open_call.id = recorder_.new_operation();
    return open_call.id;
  }

  Id kernel_id(const device::KernelWork& work) {
    KnownKernel& known = kernels_[work.kernel.get()];
    if (!known.kernel.expired()) return known.id;
    known = {work.kernel, ++kernel_count_};
    recorder_.add(activity::Kernel{known.id, work.kernel->info().plain_name, work.kernel->binary,
                                   source_of(*work.kernel->kernel)});
    return known.id;
  }

  void add_orders(const check::Command& command) {
    Frontier::Entry own{.id = id_of(command),
                        .lane = lane_id_of(*command.stream),
                        .stamp = command.stamp,
                        .clock = command.clock,
                        .legacy = command.stream->kind == check::StreamLabel::Kind::kLegacy,
                        .graph_launch = command.graph_launch};
    const auto waits = waits_.extract(command.stream->id);
    for (const Frontier::Entry* before : frontier_.last_in(command.clock, host_clock())) {
      activity::Order order{before->id, own.id, before->legacy || own.legacy ? Reason::kDefaultStream : Reason::kOther};
      if (own.graph_launch != 0 && before->graph_launch == own.graph_launch) {
        order.reason = Reason::kGraph;
      } else if (before->lane == own.lane) {
        continue;
      } else if (waits) {
        const auto wait = std::ranges::find_if(waits.mapped(),
                                               [&](const EventWait& each) { return each.clock.covers(before->stamp); });
        if (wait != waits.mapped().end()) order = {before->id, own.id, Reason::kEvent, wait->call};
      }
      recorder_.add(order);
    }
    frontier_.add(std::move(own));
  }

  Id side_of_race(const check::Command& command) {
    if (command.stamp.chain != check::Chains::kHost) return id_of(command);
    HostAction& action =
        host_actions_.try_emplace(command.sequence, Recorder::now(), recorder_.this_thread(), 0).first->second;
    if (action.shown_as != 0) return action.shown_as;
    action.shown_as = recorder_.new_operation();
    recorder_.add(activity::Operation{.id = action.shown_as,
                                      .kind = Kind::kAccess,
                                      .lane = action.lane,
                                      .name = *command.call != '\0' ? command.call : "access by the host",
                                      .stack = recorder_.add_once(command.stack),
                                      .start = action.at,
                                      .end = action.at});
    return action.shown_as;
  }

  const activity::Wanted wanted_;
  Recorder& recorder_ = Recorder::instance();
  activity::Operation next_;  // what `describe` has said of the work that is about to be enqueued
  Frontier frontier_;
  std::unordered_map<uint64_t, std::vector<EventWait>> waits_;  // by stream: since its last command
  std::map<uint64_t, HostAction> host_actions_;                 // by sequence
  std::unordered_map<const device::LoadedKernel*, KnownKernel> kernels_;
  std::unordered_set<Id> foreign_kernels_;
  Id kernel_count_ = 0;
};

}  // namespace

void observe_devices() {
  const activity::Wanted wanted = activity::wanted();
  if (!wanted.timeline && !wanted.launches && !wanted.coverage) return;

  Recorder::instance().connect({.program = own_executable(), .gpu_times = device::run_options().on_gpu});
  device::subscribe(*new ModelObserver(wanted));
  observes = true;
  if (wanted.coverage) engine::LineCounters::enable();
}

void flush_observations() {
  // With the lock held, a signal handler has called exit in the middle of a call, perhaps inside the recorder.
  if (observes && !device::DeviceLock::held()) Recorder::instance().flush();
}

void name_stream(const void* handle, std::string name) {
  if (!device::is_running() || device::DeviceLock::held()) return;
  const std::scoped_lock lock(device::device_lock());
  const device::Stream* stream = device::all_handles().find<device::Stream>(handle);
  if (handle == nullptr || handle == CU_STREAM_LEGACY) {
    const auto& contexts = device::HostThread::current().contexts;
    stream = (contexts.empty() ? device::all_devices().front().primary : contexts.back())->legacy_stream.get();
  }
  if (find_foreign_stream != nullptr) stream = find_foreign_stream(handle);
  if (stream != nullptr) Recorder::instance().add(activity::LaneName{lane_id_of(*stream->label), std::move(name)});
}

}  // namespace wg::timeline
