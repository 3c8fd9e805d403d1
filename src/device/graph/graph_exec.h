// Executable graphs. A launch enqueues each node as ordinary work, after the nodes that it depends on.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "device/graph/graph.h"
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

  struct Step {
    Handle node = nullptr;
    Work work;
    binary::HostStack stack;
    std::vector<size_t> dependencies;
    std::vector<EdgeData> edges;  // one for each dependency
    std::shared_ptr<GraphExec> child;
    bool enabled = true;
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
  GraphExec(const Graph& graph, uint64_t flags, std::nullptr_t);
  /// Where a step stands in one launch.
  struct Placed {
    check::StreamClock start, end;
    std::optional<check::CommandStamp> kernel;
  };

  /// Adds the step's dependencies to `clock`, and returns those that it may overlap with all the same.
  static std::vector<check::Overlap> follow(const Step& step, const std::vector<Placed>& placed,
                                            check::StreamClock& clock);
  void enqueue(Submission& submission);
  void prepare_memory(Submission& submission);
  Step* find_step(const void* node);
  UpdateResult compare(const GraphExec& other) const;
  void adopt(GraphExec& other);

  std::vector<Step> steps_;    // as the graph's nodes
  std::vector<size_t> order_;  // dependencies first
  std::vector<std::shared_ptr<UserObject>> user_objects_;
  check::StreamClock last_launch_;
  std::shared_ptr<const void> token_;  // what Graph::instance refers to
};

}  // namespace wg::device
