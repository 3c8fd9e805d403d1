#include "device/graph/graph.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "device/code/library.h"
#include "device/graph/condition.h"
#include "device/memory/graph_memory.h"
#include "device/memory/routine.h"
#include "device/model/handles.h"
#include "device/model/status.h"
#include "device/queue/host_functions.h"

namespace wg::device {
namespace {

void forbid_with_memory_nodes(const Graph& graph, const char* what) {
  if (graph.has_memory_nodes()) throw Error(Status::kNotSupported, fmt::format("a graph with memory nodes {}", what));
}

Work owned(Call& call, Work work) {
  if (auto* child = std::get_if<ChildWork>(&work)) {
    child->graph = share(child->graph->clone(call));
    child->graph->embedded = true;
  }
  if (const auto* host = std::get_if<HostWork>(&work)) require(host->function != nullptr, "the function is null");
  return work;
}

void discard(Call& call, Node& node) {
  for (Graph* inner : graphs_in(node.work)) {
    inner->embedded = false;
    inner->destroy(call);
  }
}

void give_bodies(Call& call, Node& node, ConditionalWork& work) {
  work.condition->node = node.handle();
  for (Handle& handle : work.bodies) {
    auto& body = call.handles.make<Graph>();
    body.embedded = true;
    body.outer = &node.graph;
    handle = body.handle();
  }
}

std::string label_of(const Work& work) {
  if (const auto* kernel = std::get_if<KernelWork>(&work)) return kernel->function->name;
  if (const auto* library = std::get_if<RoutineWork>(&work)) return library->routine->name;
  constexpr std::array kLabels = {"EMPTY",  "KERNEL",       "MEMCPY",     "MEMSET",    "HOST",
                                  "MEM_OP", "EVENT_RECORD", "EVENT_WAIT", "MEM_ALLOC", "MEM_FREE",
                                  "GRAPH",  "KERNEL",       "CONDITIONAL"};
  return kLabels.at(work.index());
}

}  // namespace

NodeType type_of(const Work& work) {
  constexpr std::array<NodeType, std::variant_size_v<Work>> kTypes = {
      NodeType::kEmpty, NodeType::kKernel, NodeType::kCopy,       NodeType::kFill,     NodeType::kHost,
      NodeType::kValue, NodeType::kRecord, NodeType::kWait,       NodeType::kAllocate, NodeType::kFree,
      NodeType::kChild, NodeType::kKernel, NodeType::kConditional};
  return kTypes.at(work.index());
}

std::vector<Graph*> graphs_in(const Work& work) {
  std::vector<Graph*> graphs;
  if (const auto* child = std::get_if<ChildWork>(&work)) graphs.push_back(child->graph.get());
  if (const auto* conditional = std::get_if<ConditionalWork>(&work)) {
    for (const Handle body : conditional->bodies) graphs.push_back(&all_handles().get<Graph>(body));
  }
  return graphs;
}

void** Node::argument_pointers() {
  auto& kernel = as<KernelWork>();
  argument_pointers_.clear();
  for (const engine::Parameter& parameter : kernel.kernel->info().parameters) {
    argument_pointers_.push_back(kernel.parameters.data() + parameter.offset);
  }
  return argument_pointers_.data();
}

UserObject::UserObject(void* data, void (*destroy)(void*)) : destructor_{destroy, data} {}

UserObject::~UserObject() {
  all_handles().remove(*this);
  enqueue_callback(destructor_);
}

UserObject& UserObject::create(Call& call, void* data, void (*destroy)(void*), uint64_t references) {
  require(destroy != nullptr && references != 0, "a user object needs a destructor and a reference");
  const auto object = std::make_shared<UserObject>(data, destroy);
  call.handles.add_unowned(*object);
  object->retain(references);
  return *object;
}

void UserObject::retain(uint64_t count) {
  require(count != 0, "the count is 0");
  references += count;
  self_ = share(*this);
}

void UserObject::release(uint64_t count) {
  require(count != 0 && count <= references, "the program does not hold that many references");
  references -= count;
  if (references != 0) return;
  const std::shared_ptr<UserObject> last = std::move(self_);
}

Node& Graph::add(Call& call, Work work, std::span<const Handle> dependencies, const EdgeData* edges) {
  require(dependencies.empty() || dependencies.data() != nullptr, "the dependencies are null");
  std::vector<Node*> before;
  for (const Handle handle : dependencies) {
    Node* node = &call.handles.get<Node>(handle);
    require(&node->graph == this, "a dependency is a node of another graph");
    require(std::ranges::count(before, node) == 0, "a dependency is given twice");
    before.push_back(node);
  }
  Node& node = call.handles.make<Node>(*this, owned(call, std::move(work)), call.stack());
  nodes.push_back(&node);
  if (auto* conditional = std::get_if<ConditionalWork>(&node.work)) give_bodies(call, node, *conditional);
  for (size_t index = 0; index < before.size(); ++index)
    connect(*before[index], node, edges != nullptr ? edges[index] : EdgeData{});
  return node;
}

void Graph::remove(Call& call, Node& node) {
  forbid_with_memory_nodes(*this, "cannot lose a node");
  for (const Node::Edge& edge : node.dependencies)
    std::erase_if(edge.node->dependents, [&](const auto& back) { return back.node == &node; });
  for (const Node::Edge& edge : node.dependents)
    std::erase_if(edge.node->dependencies, [&](const auto& back) { return back.node == &node; });
  std::erase(nodes, &node);
  discard(call, node);
  call.handles.remove(node);
}

void Graph::connect(Node& from, Node& to, EdgeData data) {
  require(&from.graph == this && &to.graph == this, "a node belongs to another graph");
  require(&from != &to, "a node cannot depend on itself");
  require(std::ranges::count(to.dependencies, &from, &Node::Edge::node) == 0, "the dependency exists already");
  from.dependents.push_back({&to, data});
  to.dependencies.push_back({&from, data});
}

void Graph::disconnect(Node& from, Node& to) {
  require(&to.graph == this && std::ranges::count(to.dependencies, &from, &Node::Edge::node) != 0,
          "there is no such dependency");
  forbid_with_memory_nodes(*this, "cannot lose a dependency");
  std::erase_if(from.dependents, [&](const Node::Edge& edge) { return edge.node == &to; });
  std::erase_if(to.dependencies, [&](const Node::Edge& edge) { return edge.node == &from; });
}

Graph& Graph::clone(Call& call) const {
  forbid_with_memory_nodes(*this, "cannot be cloned or be a child");
  require(conditions.empty() && outer == nullptr,
          "a graph with conditional handles, or the body of a conditional node, cannot be cloned or be a child",
          Status::kNotSupported);
  auto& copy = call.handles.make<Graph>();
  copy.user_objects = user_objects;
  std::unordered_map<const Node*, Node*> twins;
  for (const Node* node : nodes) {
    Node& twin = copy.add(call, node->work, {});
    twin.stack = node->stack;
    twin.original = node->handle();
    twins[node] = &twin;
  }
  for (const Node* node : nodes) {
    for (const Node::Edge& edge : node->dependencies) copy.connect(*twins[edge.node], *twins[node], edge.data);
  }
  return copy;
}

void Graph::destroy(Call& call) {
  require(!embedded, "the graph belongs to a node of another");
  require(open_captures == 0, "the graph is being captured into", Status::kIllegalState);
  for (Node* node : std::exchange(nodes, {})) {
    discard(call, *node);
    call.handles.remove(*node);
  }
  user_objects.clear();
  conditions.clear();
  call.handles.remove(*this);
}

void Graph::retain(UserObject& object, uint64_t count, bool move) {
  require(count != 0 && (!move || count <= object.references), "the program does not hold that many references");
  user_objects[share(object)] += count;
  if (move) object.release(count);
}

void Graph::release(UserObject& object, uint64_t count) {
  const auto found = user_objects.find(share(object));
  require(count != 0 && found != user_objects.end() && count <= found->second,
          "the graph does not hold that many references");
  found->second -= count;
  if (found->second == 0) user_objects.erase(found);
}

bool Graph::has_memory_nodes() const {
  return std::ranges::any_of(nodes, [](const Node* node) {
    return type_of(node->work) == NodeType::kAllocate || type_of(node->work) == NodeType::kFree;
  });
}

std::string Graph::dot() const {
  std::string text = "digraph dot {\n";
  std::unordered_map<const Node*, size_t> numbers;
  for (const Node* node : nodes) {
    const size_t number = numbers.size();
    numbers[node] = number;
    text += fmt::format("  node_{0} [label=\"{0}\\n{1}\"];\n", number, label_of(node->work));
  }
  for (const Node* node : nodes) {
    for (const Node::Edge& edge : node->dependents)
      text += fmt::format("  node_{} -> node_{};\n", numbers[node], numbers[edge.node]);
  }
  return text + "}\n";
}

void set_work(Call& call, Node& node, Work work) {
  require(work.index() == node.work.index(), "the node is of another type");
  work = owned(call, std::move(work));
  discard(call, node);
  node.work = std::move(work);
  node.stack = call.stack();
}

FreeWork prepare_free_node(const Graph& graph, Address at) {
  require(GraphMemory::starts_at(at), "a graph can free only what a graph's node allocates");
  for (const Node* node : graph.nodes) {
    const auto* other = std::get_if<FreeWork>(&node->work);
    require(other == nullptr || other->at != at, "the graph frees that allocation already");
  }
  return {at};
}

}  // namespace wg::device
