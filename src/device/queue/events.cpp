#include "device/queue/events.h"

#include <chrono>
#include <memory>
#include <utility>

#include "device/model/capture.h"
#include "device/model/listener.h"
#include "device/model/run.h"
#include "device/model/status.h"
#include "device/model/stream.h"
#include "device/queue/executor.h"
#include "device/queue/shared_events.h"
#include "device/queue/submit.h"
#include "device/queue/waits.h"

namespace wg::device {
namespace {

class TimestampTask final : public Task {
 public:
  explicit TimestampTask(std::shared_ptr<Event::Time> time) : Task(Affinity::kAnyThread), time_(std::move(time)) {}

  void finish() override { *time_ = std::chrono::steady_clock::now(); }

 private:
  std::shared_ptr<Event::Time> time_;
};

void refuse_if_captured(const Event& event) {
  if (!event.capture) return;
  require(!event.capture->ended, "the event was last recorded in a capture that has ended");
  break_capture(*event.capture, Status::kCapturedEvent,
                "the event was last recorded in a stream that is being captured");
}

void capture_record(Stream& stream, Event& event) {
  require_valid(*stream.capture);
  event.capture = stream.capture;
  event.frontier = stream.frontier;
  event.primary.reset();
}

void capture_wait(Stream& stream, Event& event) {
  if (!event.capture && !event.recorded_on) return;
  if (!event.capture) {
    break_capture(*stream.capture, Status::kCaptureIsolation,
                  "a captured stream cannot wait for an event recorded outside the capture");
  }
  Capture& source = *event.capture;
  require(!source.ended, "the event was last recorded in a capture that has ended");
  require_valid(source);
  if (stream.kind() == Stream::Kind::kLegacy)
    break_capture(source, Status::kCaptureImplicit, "the default stream cannot join a capture");
  if (stream.capture && stream.capture != event.capture) {
    source.invalidated = true;
    break_capture(*stream.capture, Status::kCaptureMerge, "the event belongs to another capture");
  }
  if (!stream.capture) {
    stream.capture = event.capture;
    source.streams.push_back(share(stream));
  }
  add_to_frontier(stream, event.frontier);
}

}  // namespace

Event& create_event(Call& call, unsigned flags) {
  require(flags < 2 * CU_EVENT_INTERPROCESS, "the flags are not those of an event");
  require((flags & CU_EVENT_INTERPROCESS) == 0 || (flags & CU_EVENT_DISABLE_TIMING) != 0,
          "an interprocess event must have timing disabled");
  if ((flags & CU_EVENT_INTERPROCESS) != 0) return create_shared_event(call, flags);
  return call.handles.make<Event>(call.context(), flags);
}

Event& event_of(Call& call, const void* handle) {
  auto& event = call.handles.get<Event>(handle);
  require(event.generation == event.context.generation, "the event was made before its device was reset",
          Status::kContextIsDestroyed);
  event.context.check_health();
  return event;
}

void enqueue(Submission& submission, const RecordWork& work) {
  announce(submission, work);
  Event& event = *work.event;
  if ((event.flags & CU_EVENT_DISABLE_TIMING) == 0) {
    event.time = std::make_shared<Event::Time>();
    enqueue_task(submission, check::Command::Kind::kMarker, std::make_unique<TimestampTask>(event.time));
  }
  publish_record(submission, event);
  event.recorded_on = submission.stream.label;
  if (run_options().checks.stream) event.recorded_at = submission.call.stack();
  event.clock = submission.clock;
  event.capture.reset();
  event.primary.reset();
}

void enqueue(Submission& submission, const WaitWork& work) {
  announce(submission, work);
  if (enqueue_foreign_wait(submission, *work.event)) return;
  const Event& event = *work.event;
  submission.clock.join(event.clock);
  if (!run_options().checks.stream || submission.graph_launch != 0) return;
  submission.stream.last_wait = std::make_shared<check::EventWait>(
      check::EventWait{submission.call.stack(), event.recorded_at, event.recorded_on});
}

void record(Call& call, Event& event, Stream& stream, bool external) {
  require(&event.context == &stream.context, "the event and the stream belong to different devices or contexts",
          Status::kInvalidHandle);
  require(!external || stream.capture, "an external record needs a capture", Status::kIllegalState);
  if (stream.capture && !external) return capture_record(stream, event);
  submit(call, stream, RecordWork{share(event)});
}

void wait(Call& call, Stream& stream, Event& event, bool external) {
  require(!external || stream.capture, "an external wait needs a capture", Status::kIllegalState);
  const bool captured = stream.capture || event.capture;
  std::vector<Primary> primaries = stream.primaries;
  // An ordinary event may stand for the end of one of them.
  std::erase_if(primaries, [&](const Primary& primary) { return !event.primary || !primary.by_event; });
  if (event.primary && !external && (captured || !stream.clock.covers(event.primary->kernel)))
    primaries.push_back(*event.primary);
  captured && !external ? capture_wait(stream, event) : submit(call, stream, WaitWork{share(event)});
  stream.primaries = std::move(primaries);
}

void synchronize(Call& call, Event& event) {
  refuse_if_captured(event);
  forbid_during_captures(call);
  has_foreign_record(event) ? await_foreign_record(call, event) : synchronize(call, event.clock, event.context);
}

bool query(Call& call, Event& event) {
  refuse_if_captured(event);
  forbid_during_captures(call);
  return has_foreign_record(event) ? query_foreign_record(call, event) : query(call, event.clock, event.context);
}

float elapsed_milliseconds(Call& call, Event& start, Event& end) {
  for (const Event* event : {&start, &end}) {
    refuse_if_captured(*event);
    require((event->flags & CU_EVENT_DISABLE_TIMING) == 0, "an event has timing disabled", Status::kInvalidHandle);
    require(event->time != nullptr, "an event has not been recorded", Status::kInvalidHandle);
  }
  require(&start.context == &end.context, "the events belong to different devices or contexts", Status::kInvalidHandle);
  if (!query(call, start.clock, start.context) || !query(call, end.clock, end.context)) {
    call.answer(Status::kNotReady);
    return 0;
  }
  return std::chrono::duration<float, std::milli>(*end.time - *start.time).count();
}

}  // namespace wg::device
