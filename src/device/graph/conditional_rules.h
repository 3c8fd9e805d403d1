// What a graph with conditional nodes must keep to. The rules are those of the programming guide's "Conditional Graph
// Nodes", and each fails where an H100's driver makes it fail.
#pragma once

#include <cstdint>

#include "device/graph/graph.h"
#include "device/model/work.h"

namespace wg::device {

/// Returns the handle.
uint64_t create_condition(Call& call, Graph& graph, Context& context, uint32_t initial, unsigned flags);

/// For a node that is about to be added to `graph`, which gives it its bodies. `kind` is a CUgraphConditionalNodeType.
ConditionalWork prepare_conditional(const Graph& graph, uint64_t handle, unsigned kind, unsigned size);

/// A graph that cannot be instantiated.
class InstantiationError : public Error {
 public:
  InstantiationError(int result, Handle node, const std::string& reason)
      : Error(Status::kInvalidValue, reason), result(result), node(node) {}

  int result;  // a CUgraphInstantiateResult
  Handle node;
};

/// Throws an InstantiationError if a handle has no node, or a body holds what it must not.
void check_conditionals(const Graph& graph);

}  // namespace wg::device
