// Graphs as the program builds them.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "device/model/call.h"
#include "device/model/handles.h"
#include "device/model/status.h"
#include "device/model/work.h"

namespace wg::device {

/// The numbers of cudaGraphNodeType and CUgraphNodeType.
enum class NodeType : uint8_t {
  kKernel = CU_GRAPH_NODE_TYPE_KERNEL,
  kCopy = CU_GRAPH_NODE_TYPE_MEMCPY,
  kFill = CU_GRAPH_NODE_TYPE_MEMSET,
  kHost = CU_GRAPH_NODE_TYPE_HOST,
  kChild = CU_GRAPH_NODE_TYPE_GRAPH,
  kEmpty = CU_GRAPH_NODE_TYPE_EMPTY,
  kWait = CU_GRAPH_NODE_TYPE_WAIT_EVENT,
  kRecord = CU_GRAPH_NODE_TYPE_EVENT_RECORD,
  kAllocate = CU_GRAPH_NODE_TYPE_MEM_ALLOC,
  kFree = CU_GRAPH_NODE_TYPE_MEM_FREE,
  kValue = CU_GRAPH_NODE_TYPE_BATCH_MEM_OP,
  kConditional = CU_GRAPH_NODE_TYPE_CONDITIONAL,
};

NodeType type_of(const Work& work);
/// A child graph, or the bodies of a conditional node.
std::vector<Graph*> graphs_in(const Work& work);

/// The bytes of a cudaGraphEdgeData or CUgraphEdgeData.
using EdgeData = std::array<uint8_t, 8>;

class Node : public Object {
 public:
  static constexpr std::string_view kNoun = "graph node";
  static constexpr Status kBadHandle = Status::kInvalidValue;

  struct Edge {
    Node* node = nullptr;
    EdgeData data{};
  };

  Node(Graph& graph, Work work, binary::HostStack stack) : graph(graph), work(std::move(work)), stack(stack) {}

  /// Throws kInvalidValue if it is of another type.
  template <class T>
  T& as() {
    require(std::holds_alternative<T>(work), "the node is of another type");
    return std::get<T>(work);
  }

  /// A pointer to each parameter of a kernel node. They last until it is changed.
  void** argument_pointers();

  Graph& graph;
  Work work;
  binary::HostStack stack;  // where it was added or captured
  std::vector<Edge> dependencies, dependents;
  Handle original = nullptr;  // the node that it is a clone of

 private:
  std::vector<void*> argument_pointers_;
};

/// An object of the program, whose destructor runs when neither the program nor a graph refers to it.
class UserObject : public Object {
 public:
  static constexpr std::string_view kNoun = "user object";
  static constexpr Status kBadHandle = Status::kInvalidValue;

  static UserObject& create(Call& call, void* data, void (*destroy)(void*), uint64_t references);
  UserObject(void* data, void (*destroy)(void*));
  ~UserObject() override;

  void retain(uint64_t count);
  void release(uint64_t count);

  uint64_t references = 0;  // the program's own

 private:
  HostWork destructor_;
  std::shared_ptr<UserObject> self_;  // while the program has references
};

/// Make one with `call.handles.make<Graph>()`.
class Graph : public Object {
 public:
  static constexpr std::string_view kNoun = "graph";
  static constexpr Status kBadHandle = Status::kInvalidValue;

  /// `work` has been validated. A child graph is cloned, and a conditional node gets empty bodies. `edges` is null, or
  /// has an entry for each dependency.
  Node& add(Call& call, Work work, std::span<const Handle> dependencies, const EdgeData* edges = nullptr);
  void remove(Call& call, Node& node);
  void connect(Node& from, Node& to, EdgeData data = {});
  void disconnect(Node& from, Node& to);

  Graph& clone(Call& call) const;
  /// Ends its handle and those of its nodes.
  void destroy(Call& call);

  /// With `move`, the references are taken from the program's own.
  void retain(UserObject& object, uint64_t count, bool move);
  void release(UserObject& object, uint64_t count);

  bool has_memory_nodes() const;
  /// In Graphviz's language.
  std::string dot() const;

  std::vector<Node*> nodes;  // in the order in which they were added
  std::map<std::shared_ptr<UserObject>, uint64_t> user_objects;
  std::vector<std::shared_ptr<Condition>> conditions;  // that were created for it
  const Graph* outer = nullptr;                        // the graph of the conditional node whose body it is
  int open_captures = 0;                               // of streams into it
  bool embedded = false;                               // it belongs to a child node or a conditional one
  std::weak_ptr<const void>
      instance;  // one with memory or conditional nodes may have only one executable graph at a time
};

/// Replaces a node's work by validated work of the same type.
void set_work(Call& call, Node& node, Work work);

/// Validates the address for a free node.
FreeWork prepare_free_node(const Graph& graph, Address at);

}  // namespace wg::device
