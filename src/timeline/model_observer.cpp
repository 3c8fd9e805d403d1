#include "timeline/model_observer.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "check/stream/stream_check.h"
#include "device/activity_observer.h"
#include "device/box.h"
#include "device/context.h"
#include "device/library.h"
#include "device/library_work.h"
#include "device/platform.h"
#include "device/tasks.h"
#include "engine/line_counters.h"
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
using WorkKind = check::Operation::Kind;

constexpr size_t kMostHostActions = 1 << 16;

/// The calling thread's call into CUDA.
struct OpenCall {
  activity::Time start = 0;
  Id id = 0;  // set once it has done something that the timeline shows
  bool waited = false;
};
thread_local OpenCall open_call;

Id id_of(const check::Operation& operation) { return operation.sequence * 2; }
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

class ModelObserver final : public device::ActivityObserver {
 public:
  ModelObserver(device::Platform& platform, activity::Wanted wanted) : platform_(platform), wanted_(wanted) {}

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

  void host_waited(device::Call& call, const order::Clock& clock) override {
    if (!wanted_.timeline) return;
    const std::vector<const Frontier::Entry*> awaited = frontier_.last_in(clock, {});
    if (awaited.empty() && std::string_view(call.name()).ends_with("Query")) return;
    open_call.waited = true;
    const Id wait = this_call();
    for (const Frontier::Entry* entry : awaited) recorder_.add(activity::Order{entry->id, wait, Reason::kHostWait});
    frontier_.forget(clock);
  }

  /// These are many, and only shown if they race.
  void host_acted(const check::Operation& operation) override {
    if (!wanted_.timeline) return;
    if (host_actions_.size() == kMostHostActions) host_actions_.erase(host_actions_.begin());
    const bool is_call = operation.kind == WorkKind::kFree && open_call.start != 0;
    host_actions_[operation.sequence] = {Recorder::now(), recorder_.this_thread(), is_call ? this_call() : 0};
  }

  void describe(device::Slot& slot, const device::KernelWork& work) override {
    if (!wanted_.timeline && !wanted_.launches) return;
    slot.call.hold_memory();
    next_.kernel = kernel_id(work);
    next_.details = describe_arguments(work.kernel->info(), work.parameters, platform_.memory);
  }

  void describe(device::Slot& slot, const device::ForeignLaunch& work) override {
    if (!wanted_.timeline && !wanted_.launches) return;
    slot.call.hold_memory();
    if (foreign_kernels_.insert(work.kernel_id).second)
      recorder_.add(activity::Kernel{work.kernel_id, work.kernel.plain_name, work.binary});
    next_.kernel = work.kernel_id;
    next_.details = describe_arguments(work.kernel, work.parameters, platform_.memory);
  }

  void describe(device::Slot& slot, const device::CopyWork& work) override {
    if (!wanted_.timeline) return;
    slot.call.hold_memory();
    const auto side = [&](const device::Place& place) {
      return device::Box(platform_.memory, place, work.extent).on_host() ? "host" : "device";
    };
    next_.name = fmt::format("copy {} to {}", side(work.from), side(work.to));
    next_.details = {{"size", size_of(work.extent)},
                     {"from", describe_address(work.from.first(), platform_.memory)},
                     {"to", describe_address(work.to.first(), platform_.memory)}};
  }

  void describe(device::Slot& slot, const device::FillWork& work) override {
    if (!wanted_.timeline) return;
    slot.call.hold_memory();
    next_.name = "memset";
    next_.details = {{"size", size_of(work.extent)},
                     {"value", fmt::format("{:#x}", work.value)},
                     {"to", describe_address(work.to.first(), platform_.memory)}};
  }

  void describe(device::Slot& slot, const device::LibraryWork& work) override {
    if (!wanted_.timeline) return;
    slot.call.hold_memory();
    for (const device::Operand& operand : work.routine->operands) {
      next_.details.push_back({operand.name, fmt::format("{} {}", operand.writes() ? "writes" : "reads",
                                                         describe_address(operand.base, platform_.memory))});
    }
  }

  void describe(device::Slot& /*slot*/, const device::RecordWork& /*work*/) override { this_call(); }

  void describe(device::Slot& slot, const device::WaitWork& work) override {
    if (!wanted_.timeline) return;
    std::vector<EventWait>& waits = waits_[slot.stream.label->id];
    std::erase_if(waits, [&](const EventWait& old) { return host_clock().covers(old.clock); });
    waits.push_back({work.event->clock, this_call()});
  }

  void enqueued(const check::Operation& operation) override {
    activity::Operation shown = std::exchange(next_, {});
    if (!is_shown(operation)) return;
    shown.id = id_of(operation);
    shown.kind = kind_of(operation.kind);
    shown.lane = recorder_.add_once(lane_of(*operation.stream));
    if (operation.kind == WorkKind::kHostFunction) shown.name = "host function";
    if (shown.name.empty() && shown.kernel == 0) shown.name = operation.call;
    shown.launch = operation.launch.value_or(report::LaunchShape{});
    shown.call = this_call();
    shown.stack = recorder_.add_once(operation.stack);
    shown.node_stack = recorder_.add_once(operation.node_stack);
    recorder_.add(std::move(shown));
    if (wanted_.timeline) add_orders(operation);
  }

  void started(const check::Operation& operation) override {
    if (!is_shown(operation)) return;
    recorder_.add(activity::Started{id_of(operation), Recorder::now()});
    // A launch is listed before its findings, and even if it never ends.
    wanted_.launches&& operation.kind == WorkKind::kKernel ? recorder_.flush() : recorder_.flush_if_due();
  }

  void ended(const check::Operation& operation) override {
    if (!is_shown(operation)) return;
    recorder_.add(activity::Ended{id_of(operation), Recorder::now()});
    recorder_.flush_if_due();
  }

  void timed(const check::Operation& operation, int64_t start, int64_t end) override {
    if (!is_shown(operation)) return;
    recorder_.add(activity::Started{id_of(operation), start});
    recorder_.add(activity::Ended{id_of(operation), end});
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

  void raced(const check::Operation& one, const check::Operation& other, const report::Finding& finding) {
    recorder_.add(activity::Race{side_of_race(one), side_of_race(other), activity::identity_of(finding)});
    recorder_.flush_if_due();
  }

 private:
  struct EventWait {
    order::Clock clock;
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

  const order::Clock& host_clock() const { return platform_.executor->host_clock(); }

  bool is_shown(const check::Operation& operation) const {
    if (!wanted_.timeline) return wanted_.launches && operation.kind == WorkKind::kKernel;
    return operation.stream && operation.kind != WorkKind::kMarker;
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

  void add_orders(const check::Operation& operation) {
    Frontier::Entry own{.id = id_of(operation),
                        .lane = lane_id_of(*operation.stream),
                        .stamp = operation.stamp,
                        .clock = operation.clock,
                        .legacy = operation.stream->kind == check::StreamLabel::Kind::kLegacy,
                        .graph_launch = operation.graph_launch};
    const auto waits = waits_.extract(operation.stream->id);
    for (const Frontier::Entry* before : frontier_.last_in(operation.clock, host_clock())) {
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

  Id side_of_race(const check::Operation& operation) {
    if (operation.stamp.lane != order::Lanes::kHost) return id_of(operation);
    HostAction& action =
        host_actions_.try_emplace(operation.sequence, Recorder::now(), recorder_.this_thread(), 0).first->second;
    if (action.shown_as != 0) return action.shown_as;
    action.shown_as = recorder_.new_operation();
    recorder_.add(activity::Operation{.id = action.shown_as,
                                      .kind = Kind::kAccess,
                                      .lane = action.lane,
                                      .name = *operation.call != '\0' ? operation.call : "access by the host",
                                      .stack = recorder_.add_once(operation.stack),
                                      .start = action.at,
                                      .end = action.at});
    return action.shown_as;
  }

  device::Platform& platform_;
  const activity::Wanted wanted_;
  Recorder& recorder_ = Recorder::instance();
  activity::Operation next_;  // what `describe` has said of the work that is about to be enqueued
  Frontier frontier_;
  std::unordered_map<uint64_t, std::vector<EventWait>> waits_;  // by stream: since its last operation
  std::map<uint64_t, HostAction> host_actions_;                 // by sequence
  std::unordered_map<const device::LoadedKernel*, KnownKernel> kernels_;
  std::unordered_set<Id> foreign_kernels_;
  Id kernel_count_ = 0;
};

}  // namespace

void observe_platform() {
  const activity::Wanted wanted = activity::wanted();
  if (!wanted.timeline && !wanted.launches && !wanted.coverage) return;
  device::Platform& platform = *device::Platform::if_running();
  Recorder::instance().connect({.program = own_executable(), .gpu_times = platform.options.on_gpu});
  auto* observer = new ModelObserver(platform, wanted);
  device::ActivityObserver::installed = observer;
  engine::LineCounters::wanted = wanted.coverage;
  if (wanted.timeline && platform.stream_check)
    platform.stream_check->on_race = std::bind_front(&ModelObserver::raced, observer);
}

void flush_observations() {
  // With the lock held, a signal handler has called exit in the middle of a call, perhaps inside the recorder.
  if (device::ActivityObserver::installed != nullptr && !device::PlatformLock::held()) Recorder::instance().flush();
}

void name_stream(const void* handle, std::string name) {
  device::Platform* platform = device::Platform::if_running();
  if (platform == nullptr || device::PlatformLock::held()) return;
  const std::scoped_lock lock(platform->lock);
  const device::Stream* stream = platform->handles.find<device::Stream>(handle);
  if (reinterpret_cast<uintptr_t>(handle) <= 1) {
    const auto& contexts = device::HostThread::current().contexts;
    stream = (contexts.empty() ? platform->devices.front().primary : contexts.back())->legacy_stream.get();
  }
  if (find_foreign_stream != nullptr) stream = find_foreign_stream(handle);
  if (stream != nullptr) Recorder::instance().add(activity::LaneName{lane_id_of(*stream->label), std::move(name)});
}

}  // namespace wg::timeline
