// Runs a conditional node: IF, WHILE or SWITCH.
//
// The launch of its graph only reserves a place for the node (queue/reservation.h), and enqueues a *decision* there.
// That is a command which reads the condition. When it has run, the chosen body is enqueued after it, and for a WHILE
// the next decision after the body. So one iteration is pending at a time, however many there will be, and each comes
// after all of the one before. The nodes of a body that do not depend on each other get different lanes, and can race.
//
// A conditional node inside a body ends at a clock that is not known until it has decided for the last time. What
// depends on it is held back until then, while the rest of that body goes ahead.
#pragma once

#include "device/graph/steps.h"
#include "device/model/work.h"

namespace wg::device {

void enqueue_conditional(Submission& submission, const Step& step);

/// Gives the conditions the values with which a launch begins.
void enqueue_resets(Submission& submission, std::vector<std::shared_ptr<Condition>> conditions);

}  // namespace wg::device
