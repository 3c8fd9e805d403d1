#include "device/queue/submit.h"

#include <memory>
#include <utility>

#include "device/model/call.h"
#include "device/model/context.h"
#include "device/model/status.h"
#include "device/model/stream.h"

namespace wg::device {
namespace {

using CommandKind = check::Command::Kind;

class KeepAliveTask final : public Task {
 public:
  explicit KeepAliveTask(std::shared_ptr<const void> thing) : Task(Affinity::kAnyThread), thing_(std::move(thing)) {}

 private:
  std::shared_ptr<const void> thing_;
};

}  // namespace

check::StreamClock next_place(const Stream& stream) {
  check::StreamClock clock = stream.clock;
  clock.join(executor().host_clock());
  if (stream.kind() == Stream::Kind::kLegacy) {
    clock.join(stream.context.blocking_work);
  } else if (stream.blocking()) {
    clock.join(stream.context.legacy_stream->clock);
  }
  return clock;
}

Submission next_submission(Call& call, Stream& stream) {
  if (Capture* capture = implicit_capture(stream)) {
    break_capture(*capture, Status::kCaptureImplicit,
                  "work on the default stream would wait for a blocking stream that is being captured");
  }
  return {call, stream, next_place(stream)};
}

void advance(Stream& stream, const check::StreamClock& clock) {
  stream.clock.join(clock);
  stream.primaries.clear();
  stream.context.all_work.join(clock);
  if (stream.blocking()) stream.context.blocking_work.join(clock);
}

check::CommandPtr enqueue_task(Submission& submission, CommandKind kind, std::unique_ptr<Task> task) {
  if (!task->command) task->command = std::make_shared<check::Command>();
  if (!task->context) task->context = share(submission.stream.context);
  const std::shared_ptr<check::Command> command = task->command;
  Context& context = *task->context;
  command->kind = kind;
  if (kind != CommandKind::kRoutine) command->call = submission.call.name();
  if (kind != CommandKind::kMarker) command->stack = submission.call.stack();
  command->thread = submission.call.thread.number;
  command->stream = submission.stream.label;
  command->last_wait = submission.stream.last_wait;
  command->clock = submission.clock;
  command->graph_launch = submission.graph_launch;
  command->node_stack = submission.node_stack;
  command->returns_early = submission.returns_early;
  command->tolerated = submission.tolerated;
  executor().enqueue(std::move(task), submission.lane);
  submission.clock.add(command->stamp);
  context.all_work.join(submission.clock);
  return command;
}

void enqueue_keep_alive(Submission& submission, std::shared_ptr<const void> thing) {
  enqueue_task(submission, CommandKind::kMarker, std::make_unique<KeepAliveTask>(std::move(thing)));
}

}  // namespace wg::device
