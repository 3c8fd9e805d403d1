#include "device/graph/conditional_rules.h"

#include <algorithm>

#include "device/code/library.h"
#include "device/graph/condition.h"
#include "device/memory/box.h"
#include "device/model/devices.h"

namespace wg::device {
namespace {

constexpr unsigned kAssignDefault = 1;  // CU_GRAPH_COND_ASSIGN_DEFAULT
constexpr int kHandleUnused = 5;        // CUDA_GRAPH_INSTANTIATE_CONDITIONAL_HANDLE_UNUSED

bool is_used(const Condition& condition) { return all_handles().find<Node>(condition.node) != nullptr; }

void check_in_body(const Node& node, const Context& context) {
  const auto refuse = [&](int result, const char* what) {
    throw InstantiationError(result, node.handle(), std::string("the body of a conditional node cannot hold ") + what);
  };
  constexpr int kOperation = CUDA_GRAPH_INSTANTIATE_NODE_OPERATION_NOT_SUPPORTED,
                kContexts = CUDA_GRAPH_INSTANTIATE_MULTIPLE_CTXS_NOT_SUPPORTED;
  constexpr std::array kAllowed = {NodeType::kKernel, NodeType::kEmpty, NodeType::kCopy,
                                   NodeType::kFill,   NodeType::kChild, NodeType::kConditional};
  if (std::ranges::count(kAllowed, type_of(node.work)) == 0)
    refuse(kOperation, "any node but kernels, copies, memsets, child graphs, and empty or conditional nodes");
  if (const auto* kernel = std::get_if<KernelWork>(&node.work)) {
    if (kernel->context.get() != &context) refuse(kContexts, "a kernel of another context than its handle's");
    if (kernel->kernel->launches_grids()) refuse(kOperation, "a kernel that launches kernels");
  }
  if (const auto* copy = std::get_if<CopyWork>(&node.work); copy != nullptr && !copy->extent.empty()) {
    const memory::AddressSpace::Hold hold(address_space());
    for (const Place& place : {copy->to, copy->from}) {
      if (place.array != nullptr) refuse(kOperation, "a copy to or from a CUDA array");
      if (Box(address_space(), place, copy->extent).pageable()) refuse(kContexts, "a copy to or from pageable memory");
    }
  }
}

/// `context` is null outside of any body.
void check_graph(const Graph& graph, const Context* context) {
  if (!std::ranges::all_of(graph.conditions, [](const auto& condition) { return is_used(*condition); }))
    throw InstantiationError(kHandleUnused, nullptr, "a conditional handle of the graph belongs to no node");
  for (const Node* node : graph.nodes) {
    if (context != nullptr) check_in_body(*node, *context);
    const auto* conditional = std::get_if<ConditionalWork>(&node->work);
    for (const Graph* inner : graphs_in(node->work))
      check_graph(*inner, conditional != nullptr ? conditional->condition->context.get() : context);
  }
}

}  // namespace

uint64_t create_condition(Call& call, Graph& graph, Context& context, uint32_t initial, unsigned flags) {
  require(flags <= kAssignDefault, "the flags must be 0 or cudaGraphCondAssignDefault");
  const std::optional<uint32_t> assigned = flags == kAssignDefault ? std::optional(initial) : std::nullopt;
  return graph.conditions.emplace_back(std::make_shared<Condition>(call, context, assigned))->handle();
}

ConditionalWork prepare_conditional(const Graph& graph, uint64_t handle, unsigned kind, unsigned size) {
  using enum ConditionalWork::Kind;
  require(kind <= static_cast<unsigned>(kSwitch), "there is no such type of conditional node");
  ConditionalWork work{.kind = static_cast<ConditionalWork::Kind>(kind)};
  require(size != 0 && (work.kind == kSwitch || size <= (work.kind == kIf ? 2U : 1U)),
          "an IF node has one or two bodies, a WHILE node one, and a SWITCH node at least one");
  work.bodies.resize(size);
  for (const Graph* owner = &graph; owner != nullptr && !work.condition; owner = owner->outer) {
    const auto found = std::ranges::find(owner->conditions, handle, &Condition::handle);
    if (found != owner->conditions.end()) work.condition = *found;
  }
  require(work.condition != nullptr, "the conditional handle was not created for this graph, or for one around it");
  require(!is_used(*work.condition), "the conditional handle belongs to another node already");
  return work;
}

void check_conditionals(const Graph& graph) { check_graph(graph, nullptr); }

}  // namespace wg::device
