#include "gpu/ordering.h"

#include "device/model/context.h"
#include "device/model/listener.h"
#include "device/model/run.h"
#include "device/model/stream.h"
#include "device/model/work.h"
#include "device/queue/events.h"
#include "device/queue/executor.h"
#include "device/queue/submit.h"
#include "device/queue/waits.h"
#include "device/queue/watchdogs.h"
#include "gpu/deep_checks.h"
#include "gpu/host_pages.h"
#include "gpu/inspection.h"

namespace wg::gpu {
namespace {

using Kind = check::Command::Kind;

std::shared_ptr<device::Event> twin_of(HookedCall& hooked, CUevent handle, device::Context& context) {
  std::shared_ptr<device::Event>& event = hooked.mirror.events[handle];
  if (!event) event = std::make_shared<device::Event>(context, CU_EVENT_DISABLE_TIMING);
  return event;
}

/// The clock is taken first: other threads may enqueue more while this one waits.
void await(HookedCall& hooked, GpuContext& context,
           check::StreamClock clock) {  // NOLINT(performance-unnecessary-value-param)
  if (!hooked.pass()) return;
  device::note_if_watchdog(hooked.call, clock) ? context.watch->done.join(clock) : hooked.learn(context, clock);
}

}  // namespace

void mirror_record(HookedCall& hooked, device::Submission& submission, CUevent event) {
  enqueue(submission, device::RecordWork{twin_of(hooked, event, submission.stream.context)});
}

void mirror_wait(HookedCall& hooked, device::Submission& submission, CUevent event) {
  enqueue(submission, device::WaitWork{twin_of(hooked, event, submission.stream.context)});
}

void record_event(HookedCall& hooked, CUevent event, CUstream stream) {
  if (const std::optional<GpuStream> found = stream_after_sentinel(hooked, stream))
    submit(hooked.call, found->model, device::RecordWork{twin_of(hooked, event, found->context.model)});
}

void wait_for_event(HookedCall& hooked, CUstream stream, CUevent event) {
  if (const std::optional<GpuStream> found = stream_after_sentinel(hooked, stream))
    submit(hooked.call, found->model, device::WaitWork{twin_of(hooked, event, found->context.model)});
}

void await_stream(HookedCall& hooked, CUstream stream) {
  if (const std::optional<GpuStream> found = stream_after_sentinel(hooked, stream))
    await(hooked, found->context, pending_work(hooked.call, found->model));
}

void await_events(HookedCall& hooked, std::initializer_list<CUevent> events) {
  check::StreamClock clock;
  GpuContext* owner = nullptr;
  for (CUevent handle : events) {
    const auto event = hooked.mirror.events.find(handle);
    if (event == hooked.mirror.events.end()) continue;
    clock.join(event->second->clock);
    for (GpuContext& context : hooked.mirror.all_contexts) {
      if (&context.model == &event->second->context) owner = &context;
    }
  }
  if (owner != nullptr) await(hooked, *owner, std::move(clock));
}

void await_context(HookedCall& hooked, CUcontext context) {
  GpuContext* found = hooked.context(context);
  if (found == nullptr) return;
  send_open_batch(hooked, *found);
  await(hooked, *found, found->model.all_work);
}

void take_place_in(HookedCall& hooked, CUstream stream) {
  if (const std::optional<GpuStream> found = stream_after_sentinel(hooked, stream))
    submit(hooked.call, found->model, device::EmptyWork{});
}

void wait_for_anything(HookedCall& hooked, CUstream stream) {
  const std::optional<GpuStream> found = stream_after_sentinel(hooked, stream);
  if (found && device::run_options().checks.stream)
    device::notify(&device::Listener::may_have_waited, *mirror_marker(hooked, *found, Kind::kValue),
                   device::executor().enqueued());
}

void signal_host(HookedCall& hooked, CUstream stream) {
  lose_track_of_values();
  assume_host_saw(hooked, stream);
}

void assume_host_saw(HookedCall& hooked, CUstream stream) {
  const std::optional<GpuStream> found = stream_after_sentinel(hooked, stream);
  if (found && device::run_options().checks.stream)
    device::notify(&device::Listener::host_may_have_seen, *mirror_marker(hooked, *found, Kind::kValue));
}

void assume_synchronised() {
  if (!device::run_options().checks.stream || device::executor().host_clock().covers(device::executor().enqueued()))
    return;
  check::Command wait{.kind = Kind::kHostAccess};
  device::executor().stamp_host_action(wait);
  wait.clock.join(device::executor().enqueued());
  device::notify(&device::Listener::host_may_have_seen, wait);
}

std::function<void()> announce_host_function(HookedCall& hooked, CUstream stream) {
  const std::optional<GpuStream> found = stream_after_sentinel(hooked, stream);
  if (!found) return {};
  const check::CommandPtr marker = mirror_marker(hooked, *found, Kind::kHostFunction);
  // The program's function is still to run when the host learns of the first marker.
  HostPages::instance().note_meeting(*mirror_marker(hooked, *found));
  return [clock = marker->clock, &mirror = hooked.mirror] {
    const std::scoped_lock lock(mirror.arrivals_mutex);
    if (!mirror.arrivals) mirror.arrivals.emplace();
    mirror.arrivals->join(clock);
    mirror.has_arrivals = true;
  };
}

}  // namespace wg::gpu
