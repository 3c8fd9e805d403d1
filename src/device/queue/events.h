// Events, which carry the clock of one stream to another, or to the host.
#pragma once

#include "device/model/call.h"
#include "device/model/stream.h"
#include "device/model/work.h"

namespace wg::device {

Event& create_event(Call& call, unsigned flags);

/// By handle. Throws if a reset has ended it.
Event& event_of(Call& call, const void* handle);

/// With `external`, a capture makes a node of it, in place of an edge.
void record(Call& call, Event& event, Stream& stream, bool external = false);

void wait(Call& call, Stream& stream, Event& event, bool external = false);

void synchronize(Call& call, Event& event);

bool query(Call& call, Event& event);

/// Answers kNotReady if either is pending.
float elapsed_milliseconds(Call& call, Event& start, Event& end);

void enqueue(Submission& submission, const RecordWork& work);
void enqueue(Submission& submission, const WaitWork& work);

}  // namespace wg::device
