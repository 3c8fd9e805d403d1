// Runs a library's routine, or a framework's operator, in its stream.
#pragma once

#include "device/memory/routine.h"
#include "device/model/work.h"

namespace wg::device {

void enqueue(Submission& submission, const RoutineWork& work);

/// Tells the report of the routines that it has yet to count. Call it at exit.
void report_routine_counts();

}  // namespace wg::device
