// Functions of the program that a stream calls.
#pragma once

#include "device/model/call.h"
#include "device/model/stream.h"
#include "device/model/work.h"
#include "device/queue/submit.h"

namespace wg::device {

/// Validates it first.
void submit(Call& call, Stream& stream, HostWork work);
void enqueue(Submission& submission, HostWork work);
/// Runs a function of the program soon, on no stream.
void enqueue_callback(HostWork work);

}  // namespace wg::device
