// How work gets into a stream. check/stream/stream_check.h explains the clocks.
//
// Every kind of work takes the same three steps: `next_submission` gathers what it must come after, an overload of
// `enqueue` makes a task of it, and `advance` puts the stream's later work behind it. Each overload of `enqueue` stands
// beside the calls that make such work.
#pragma once

#include <memory>
#include <utility>

#include "device/model/call.h"
#include "device/model/capture.h"
#include "device/model/stream.h"
#include "device/model/work.h"
#include "device/queue/executor.h"

namespace wg::device {

/// All that the stream's next work must wait for.
check::StreamClock next_place(const Stream& stream);

/// The place after all that the stream's next work must wait for. Throws if that includes a capture.
Submission next_submission(Call& call, Stream& stream);

/// Makes the stream's later work, and whatever waits for the stream, come after `clock`.
void advance(Stream& stream, const check::StreamClock& clock);

/// Returns the task's command.
check::CommandPtr enqueue_task(Submission& submission, check::Command::Kind kind, std::unique_ptr<Task> task);

/// Keeps `thing` until the work before the submission has run.
void enqueue_keep_alive(Submission& submission, std::shared_ptr<const void> thing);

inline void enqueue(Submission& /*submission*/, EmptyWork /*work*/) {}

/// Adds validated work to the stream, or to the graph that the stream is captured into.
template <class Kind>
void submit(Call& call, Stream& stream, Kind work) {
  if (stream.capture) return stream.capture->add(call, stream, std::move(work));
  Submission submission = next_submission(call, stream);
  enqueue(submission, std::move(work));
  advance(stream, submission.clock);
}

}  // namespace wg::device
