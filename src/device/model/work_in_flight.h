// The commands that have been enqueued and have not ended, as reports need them.
#pragma once

#include "report/finding.h"

namespace wg::device {

/// Subscribes to the commands. From then on the collector knows whether a process that dies takes work with it.
void follow_work_in_flight();

/// If the finding comes from a node of a graph, says so, and adds the call that launched the graph. Thread-safe.
void add_graph_launch(report::Finding& finding);

}  // namespace wg::device
