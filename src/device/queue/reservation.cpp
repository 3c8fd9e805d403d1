#include "device/queue/reservation.h"

#include "device/queue/executor.h"
#include "device/queue/submit.h"

namespace wg::device {

Reservation::Reservation(Submission& submission, size_t lanes)
    : start(submission.clock),
      graph_launch(submission.graph_launch),
      entry_(submission.call.entry()),
      stack_(submission.call.stack()),
      stream_(share(submission.stream)),
      thread_{.contexts = {share(submission.stream.context)}, .number = submission.call.thread.number} {
  for (size_t lane = 0; lane < lanes; ++lane) {
    auto marker = std::make_unique<Task>(Task::Affinity::kExecutorThread);
    marker->command = std::make_shared<check::Command>(check::Command{.stack = stack_});
    marker->reservation = token_;
    // Markers that lack each other get different chains.
    Submission beside{.call = submission.call, .stream = submission.stream, .clock = start};
    const check::CommandStamp end = enqueue_task(beside, check::Command::Kind::kMarker, std::move(marker))->stamp;
    lanes_.push_back({.latest = {end.chain, end.epoch, end.tick - Lane::kTicks}, .end = end.tick});
    submission.clock.add(end);
  }
  stream_->context.all_work.join(submission.clock);
}

void Reservation::resume_call(FunctionRef<void(Call&)> body) {
  Call call(entry_, thread_);
  call.attribute_to(stack_);
  body(call);
}

void Reservation::submit(size_t lane, check::StreamClock& clock, binary::HostStack node_stack,
                         FunctionRef<void(Submission&)> add) {
  resume_call([&](Call& call) {
    Submission submission{.call = call,
                          .stream = *stream_,
                          .clock = clock,
                          .graph_launch = graph_launch,
                          .node_stack = node_stack,
                          .lane = &lanes_.at(lane)};
    add(submission);
    clock = std::move(submission.clock);
  });
}

}  // namespace wg::device
