#include "device/stream.h"

#include <algorithm>

#include "check/stream/stream_check.h"
#include "device/activity_observer.h"
#include "device/context.h"
#include "device/graph.h"
#include "device/platform.h"
#include "device/tasks.h"

namespace wg::device {
namespace {

using OperationKind = check::Operation::Kind;

class HostTask final : public Task {
 public:
  HostTask(Platform& platform, HostWork work) : Task(Seat::kCallbacks), platform_(platform), work_(std::move(work)) {}

  bool start() override {
    status_ = context ? context->failure : Status::kSuccess;
    return status_ == Status::kSuccess || work_.callback;
  }

  State run() override {
    work_.callback ? work_.callback(status_) : work_.function(work_.data);
    return State::kDone;
  }

  /// The function may have blocked until another thread let it go.
  void finish() override {
    if (platform_.stream_check) platform_.stream_check->assume_waited(*operation, platform_.executor->host_clock());
  }

 private:
  Platform& platform_;
  HostWork work_;
  Status status_ = Status::kSuccess;
};

class TimestampTask final : public Task {
 public:
  explicit TimestampTask(std::shared_ptr<Event::Time> time) : Task(Seat::kAnywhere), time_(std::move(time)) {}

  void finish() override { *time_ = std::chrono::steady_clock::now(); }

 private:
  std::shared_ptr<Event::Time> time_;
};

class KeepsakeTask final : public Task {
 public:
  explicit KeepsakeTask(std::shared_ptr<const void> thing) : Task(Seat::kAnywhere), thing_(std::move(thing)) {}

 private:
  std::shared_ptr<const void> thing_;
};

void refuse_if_captured(const Event& event) {
  if (!event.capture) return;
  require(!event.capture->ended, "the event was last recorded in a capture that has ended");
  break_capture(*event.capture, Status::kCapturedEvent,
                "the event was last recorded in a stream that is being captured");
}

}  // namespace

Stream::Stream(Context& context, Kind kind, binary::HostStack made)
    : context(context),
      label(std::make_shared<check::StreamLabel>()),
      generation(context.generation),
      owner_(share(context)) {
  static uint64_t created = 0;
  *label = {.kind = kind, .id = ++context.platform.streams, .device = context.device.ordinal, .made = made};
  if (kind == Kind::kPerThread) label->number = HostThread::current().number;
  if (kind == Kind::kBlocking || kind == Kind::kNonBlocking) label->number = ++created;
}

Event::Event(Context& context, unsigned flags)
    : context(context), generation(context.generation), flags(flags), owner_(share(context)) {}

Slot next_slot(Call& call, Stream& stream) {
  if (Capture* capture = implicit_capture(call, stream)) {
    break_capture(*capture, Status::kCaptureImplicit,
                  "work on the default stream would wait for a blocking stream that is being captured");
  }
  Slot slot{call, stream, stream.clock};
  slot.clock.join(call.platform.executor->host_clock());
  if (stream.kind() == Stream::Kind::kLegacy) {
    slot.clock.join(stream.context.blocking_work);
  } else if (stream.blocking()) {
    slot.clock.join(stream.context.legacy_stream->clock);
  }
  return slot;
}

void advance(Stream& stream, const order::Clock& clock) {
  stream.clock.join(clock);
  stream.context.all_work.join(clock);
  if (stream.blocking()) stream.context.blocking_work.join(clock);
}

std::shared_ptr<const check::Operation> enqueue_task(Slot& slot, OperationKind kind, std::unique_ptr<Task> task) {
  if (!task->operation) task->operation = std::make_shared<check::Operation>();
  if (!task->context) task->context = share(slot.stream.context);
  const std::shared_ptr<check::Operation> operation = task->operation;
  Context& context = *task->context;
  operation->kind = kind;
  if (kind != OperationKind::kRoutine) operation->call = slot.call.name();
  if (kind != OperationKind::kMarker) operation->stack = slot.call.stack();
  operation->stream = slot.stream.label;
  operation->last_wait = slot.stream.last_wait;
  operation->clock = slot.clock;
  operation->graph_launch = slot.graph_launch;
  operation->node_stack = slot.node_stack;
  operation->returns_early = slot.returns_early;
  operation->tolerated = slot.tolerated;
  slot.call.platform.executor->enqueue(std::move(task));
  slot.clock.add(operation->stamp);
  context.all_work.join(slot.clock);
  return operation;
}

void enqueue(Slot& slot, HostWork work) {
  enqueue_task(slot, OperationKind::kHostFunction, std::make_unique<HostTask>(slot.call.platform, std::move(work)));
}

void enqueue_callback(Platform& platform, HostWork work) {
  auto task = std::make_unique<HostTask>(platform, std::move(work));
  task->operation = std::make_shared<check::Operation>();
  task->operation->clock = platform.executor->host_clock();
  platform.executor->enqueue(std::move(task));
}

void enqueue_keepsake(Slot& slot, std::shared_ptr<const void> thing) {
  enqueue_task(slot, OperationKind::kMarker, std::make_unique<KeepsakeTask>(std::move(thing)));
}

void enqueue(Slot& slot, const RecordWork& work) {
  tell_observer(slot, work);
  Event& event = *work.event;
  if ((event.flags & Event::kDisableTiming) == 0) {
    event.time = std::make_shared<Event::Time>();
    enqueue_task(slot, OperationKind::kMarker, std::make_unique<TimestampTask>(event.time));
  }
  event.recorded_on = slot.stream.label;
  if (slot.call.platform.stream_check) event.recorded_at = slot.call.stack();
  event.clock = slot.clock;
  event.capture.reset();
}

void enqueue(Slot& slot, const WaitWork& work) {
  tell_observer(slot, work);
  const Event& event = *work.event;
  slot.clock.join(event.clock);
  if (!slot.call.platform.stream_check || slot.graph_launch != 0) return;
  slot.stream.last_wait =
      std::make_shared<check::EventWait>(check::EventWait{slot.call.stack(), event.recorded_at, event.recorded_on});
}

void enqueue_work(Slot& slot, Work work) {
  std::visit(
      [&]<class T>(T& each) {
        if constexpr (!std::is_same_v<T, EmptyWork> && !std::is_same_v<T, ChildWork>) enqueue(slot, std::move(each));
      },
      work);
}

void submit(Call& call, Stream& stream, Work work) {
  if (const auto* host = std::get_if<HostWork>(&work)) {
    require(host->function != nullptr || host->callback, "the function is null");
    if (host->callback) forbid_capture(call, stream);
  }
  if (stream.capture) return capture(call, stream, std::move(work));
  Slot slot = next_slot(call, stream);
  enqueue_work(slot, std::move(work));
  advance(stream, slot.clock);
}

Stream& create_stream(Call& call, unsigned flags, int priority) {
  require(flags <= 1, "the flags are not those of a stream");
  const auto kind = flags == 1 ? Stream::Kind::kNonBlocking : Stream::Kind::kBlocking;
  Stream& stream = call.handles.make<Stream>(call.context(), kind, call.stack());
  stream.priority = std::clamp(priority, kHighestPriority, 0);
  return stream;
}

void destroy_stream(Call& call, const void* handle) {
  Stream& stream = call.stream(handle);
  require(stream.kind() == Stream::Kind::kBlocking || stream.kind() == Stream::Kind::kNonBlocking,
          "a default stream cannot be destroyed", Status::kInvalidHandle);
  if (stream.capture && stream.capture->streams.front().get() == &stream) abandon_capture(call, *stream.capture);
  call.handles.remove(stream);
}

order::Clock pending_work(Call& call, Stream& stream) {
  forbid_capture(call, stream);
  forbid_during_captures(call);
  order::Clock clock = stream.clock;
  if (stream.kind() == Stream::Kind::kLegacy) clock.join(stream.context.blocking_work);
  return clock;
}

void synchronize(Call& call, Stream& stream) { call.synchronize(pending_work(call, stream), stream.context); }

bool query(Call& call, Stream& stream) { return call.query(pending_work(call, stream), stream.context); }

Event& create_event(Call& call, unsigned flags) {
  require(flags < 8, "the flags are not those of an event");
  require((flags & Event::kInterprocess) == 0 || (flags & Event::kDisableTiming) != 0,
          "an interprocess event must have timing disabled");
  return call.handles.make<Event>(call.context(), flags);
}

Event& event_of(Call& call, const void* handle) {
  auto& event = call.handles.get<Event>(handle);
  require(event.generation == event.context.generation, "the event was made before its device was reset",
          Status::kContextIsDestroyed);
  event.context.check_health();
  return event;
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
  if ((stream.capture || event.capture) && !external) return capture_wait(call, stream, event);
  submit(call, stream, WaitWork{share(event)});
}

void synchronize(Call& call, Event& event) {
  refuse_if_captured(event);
  forbid_during_captures(call);
  call.synchronize(event.clock, event.context);
}

bool query(Call& call, Event& event) {
  refuse_if_captured(event);
  forbid_during_captures(call);
  return call.query(event.clock, event.context);
}

float elapsed_milliseconds(Call& call, Event& start, Event& end) {
  for (const Event* event : {&start, &end}) {
    refuse_if_captured(*event);
    require((event->flags & Event::kDisableTiming) == 0, "an event has timing disabled", Status::kInvalidHandle);
    require(event->time != nullptr, "an event has not been recorded", Status::kInvalidHandle);
  }
  require(&start.context == &end.context, "the events belong to different devices or contexts", Status::kInvalidHandle);
  if (!call.query(start.clock, start.context) || !call.query(end.clock, end.context)) {
    call.answer(Status::kNotReady);
    return 0;
  }
  return std::chrono::duration<float, std::milli>(*end.time - *start.time).count();
}

}  // namespace wg::device
