// Executable graphs. A launch enqueues each node as ordinary work, after the nodes that it depends on.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "device/graph/graph.h"
#include "device/graph/steps.h"
#include "device/model/call.h"
#include "device/model/handles.h"
#include "device/model/status.h"
#include "device/model/stream.h"
#include "device/model/work.h"

namespace wg::device {

class GraphExec : public Object {
 public:
  static constexpr std::string_view kNoun = "executable graph";
  static constexpr Status kBadHandle = Status::kInvalidValue;

  /// The numbers of cudaGraphExecUpdateResult and CUgraphExecUpdateResult.
  enum class Update : uint8_t {
    kDone = CU_GRAPH_EXEC_UPDATE_SUCCESS,
    kTopologyChanged = CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED,
    kTypeChanged = CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED,
    kParametersChanged = CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED
  };
  struct UpdateResult {
    Update result = Update::kDone;
    Handle node = nullptr, from_node = nullptr;
  };

  /// Make one with `call.handles.make<GraphExec>(graph, flags)`. Throws kInvalidValue if the graph has a cycle.
  GraphExec(Graph& graph, uint64_t flags);

  void launch(Call& call, Stream& stream);
  /// Changes nothing unless the result is kDone.
  UpdateResult update(Graph& graph);
  /// The step that came from a node. Throws kInvalidValue.
  Step& step(const void* node);
  void set_work(const void* node, Work work);
  void set_enabled(const void* node, bool enabled);

  const uint64_t flags;

 private:
  void prepare_memory(Submission& submission);

  Steps steps_;
  std::vector<std::shared_ptr<Condition>> conditions_;  // of all its conditional nodes
  check::StreamClock last_launch_;
  std::shared_ptr<const void> token_;  // what Graph::instance refers to
};

}  // namespace wg::device
