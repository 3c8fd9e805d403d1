// The commands that have been enqueued and have not ended, as reports need them.
#pragma once

#include "check/stream/command.h"
#include "report/finding.h"

namespace wg::device {

/// Between these two calls the command must stay in place, and the collector knows that it is lost if the process dies.
void add_work_in_flight(const check::Command& command);
void remove_work_in_flight(const check::Command& command);

/// If the finding comes from a node of a graph, says so, and adds the call that launched the graph. Thread-safe.
void add_graph_launch(report::Finding& finding);

}  // namespace wg::device
