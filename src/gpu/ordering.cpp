#include "gpu/ordering.h"

#include "check/stream/stream_check.h"
#include "device/platform.h"

namespace wg::gpu {
namespace {

using Kind = check::Operation::Kind;

/// It runs as it is enqueued, since nothing is ever pending in the model.
class MirroredTask final : public device::Task {
 public:
  MirroredTask(check::StreamCheck* check, std::span<const check::Reach> reaches)
      : Task(Seat::kAnywhere), check_(check), reaches_(reaches) {}

  void finish() override {
    if (check_ != nullptr && !reaches_.empty()) check_->named(operation, reaches_);
  }

 private:
  check::StreamCheck* check_;
  std::span<const check::Reach> reaches_;
};

std::shared_ptr<device::Event> twin_of(Visit& visit, CUevent handle, device::Context& context) {
  std::shared_ptr<device::Event>& event = visit.mirror.events[handle];
  if (!event) event = std::make_shared<device::Event>(context, device::Event::kDisableTiming);
  return event;
}

/// The clock is taken first: other threads may enqueue more while this one waits.
void await(Visit& visit, GpuContext& context, order::Clock clock) {  // NOLINT(performance-unnecessary-value-param)
  if (visit.pass()) visit.learn(context, clock);
}

}  // namespace

OperationPtr mirror_work(device::Slot& slot, Kind kind, std::shared_ptr<check::Operation> operation,
                         std::span<const check::Reach> reaches) {
  auto task = std::make_unique<MirroredTask>(slot.call.platform.stream_check.get(), reaches);
  task->operation = std::move(operation);
  return enqueue_task(slot, kind, std::move(task));
}

OperationPtr mirror_marker(Visit& visit, const GpuStream& stream, Kind kind) {
  device::Slot slot = next_slot(visit.call, stream.model);
  OperationPtr marker = mirror_work(slot, kind, nullptr);
  advance(stream.model, slot.clock);
  return marker;
}

void mirror_record(Visit& visit, device::Slot& slot, CUevent event) {
  enqueue(slot, device::RecordWork{twin_of(visit, event, slot.stream.context)});
}

void mirror_wait(Visit& visit, device::Slot& slot, CUevent event) {
  enqueue(slot, device::WaitWork{twin_of(visit, event, slot.stream.context)});
}

void record_event(Visit& visit, CUevent event, CUstream stream) {
  if (const std::optional<GpuStream> found = visit.stream(stream))
    submit(visit.call, found->model, device::RecordWork{twin_of(visit, event, found->context.model)});
}

void wait_for_event(Visit& visit, CUstream stream, CUevent event) {
  if (const std::optional<GpuStream> found = visit.stream(stream))
    submit(visit.call, found->model, device::WaitWork{twin_of(visit, event, found->context.model)});
}

void await_stream(Visit& visit, CUstream stream) {
  if (const std::optional<GpuStream> found = visit.stream(stream))
    await(visit, found->context, pending_work(visit.call, found->model));
}

void await_events(Visit& visit, std::initializer_list<CUevent> events) {
  order::Clock clock;
  GpuContext* owner = nullptr;
  for (CUevent handle : events) {
    const auto event = visit.mirror.events.find(handle);
    if (event == visit.mirror.events.end()) continue;
    clock.join(event->second->clock);
    for (GpuContext& context : visit.mirror.all_contexts) {
      if (&context.model == &event->second->context) owner = &context;
    }
  }
  if (owner != nullptr) await(visit, *owner, std::move(clock));
}

void await_context(Visit& visit, CUcontext context) {
  if (GpuContext* found = visit.context(context)) await(visit, *found, found->model.all_work);
}

void wait_for_anything(Visit& visit, CUstream stream) {
  const std::optional<GpuStream> found = visit.stream(stream);
  device::Platform& platform = visit.call.platform;
  if (found && platform.stream_check)
    platform.stream_check->assume_waited(*mirror_marker(visit, *found, Kind::kValue), platform.executor->enqueued());
}

void signal_host(Visit& visit, CUstream stream) {
  const std::optional<GpuStream> found = visit.stream(stream);
  if (found && visit.call.platform.stream_check)
    visit.call.platform.stream_check->assume_host_saw(*mirror_marker(visit, *found, Kind::kValue));
}

void assume_synchronised(Visit& visit) {
  device::Platform& platform = visit.call.platform;
  if (!platform.stream_check || platform.executor->host_clock().covers(platform.executor->enqueued())) return;
  check::Operation wait{.kind = Kind::kHostAccess};
  platform.executor->stamp_host_action(wait);
  wait.clock.join(platform.executor->enqueued());
  platform.stream_check->assume_host_saw(wait);
}

std::function<void()> announce_host_function(Visit& visit, CUstream stream) {
  const std::optional<GpuStream> found = visit.stream(stream);
  if (!found) return {};
  return [clock = mirror_marker(visit, *found, Kind::kHostFunction)->clock, &mirror = visit.mirror] {
    const std::scoped_lock lock(mirror.arrivals_mutex);
    if (!mirror.arrivals) mirror.arrivals.emplace();
    mirror.arrivals->join(clock);
  };
}

}  // namespace wg::gpu
