// Turns the work of streams into a graph. model/capture.h has the rules that other calls must keep meanwhile.
#pragma once

#include <span>

#include "device/graph/graph.h"
#include "device/model/call.h"
#include "device/model/handles.h"
#include "device/model/stream.h"

namespace wg::device {

/// A null `graph` makes a new one.
void begin_capture(Call& call, Stream& stream, int mode, Graph* graph = nullptr,
                   std::span<const Handle> dependencies = {});

Graph& end_capture(Call& call, Stream& stream);

/// The number of a cudaStreamCaptureStatus or CUstreamCaptureStatus.
int capture_status(Stream& stream);

void update_capture_dependencies(Call& call, Stream& stream, std::span<const Handle> nodes, bool replace);
/// What a stream that is being captured adds its nodes to.
Graph& captured_graph(const Stream& stream);

}  // namespace wg::device
