// Events that several processes record and wait for.
//
// Each has a slot in its maker's file (memory/process_file.h). A record takes the slot's next ticket when it is
// enqueued, and stamps that ticket as done when it runs. A wait is for the ticket that is the latest when it is
// enqueued. If this same Event took that ticket, the wait is an ordinary one, and goes by the event's clock.
#pragma once

#include "device/memory/process_file.h"
#include "device/model/call.h"
#include "device/model/stream.h"
#include "device/model/work.h"

namespace wg::device {

Event& create_shared_event(Call& call, unsigned flags);
Piece export_event(Event& event);
Event& import_event(Call& call, const Piece& handle);

// These do nothing, and return false, for an event that is not shared.

/// Lets other processes wait for the record that has just been enqueued.
void publish_record(Submission& submission, Event& event);
/// Returns whether the last record is another process's, and if so enqueues a wait for it.
bool enqueue_foreign_wait(Submission& submission, Event& event);
/// Whether the last record is another process's.
bool has_foreign_record(Event& event);

// For an event that `has_foreign_record`.
void await_foreign_record(Call& call, Event& event);
bool query_foreign_record(Call& call, Event& event);

// Other processes may order this one's work in ways that no clock here holds. These two excuse the races that such an
// order would explain.

/// Another process may have seen that the command has run.
void others_may_have_seen(const check::Command& command);
/// The command may have waited for another process, and so for all that such a one may have seen.
void may_have_heard_from_others(const check::Command& command);

}  // namespace wg::device
