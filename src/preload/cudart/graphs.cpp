// Graphs as a whole: their shape, their executable forms, and user objects.
#include <fcntl.h>

#include <algorithm>

#include "device/graph/conditional_rules.h"
#include "device/graph/graph.h"
#include "device/graph/graph_exec.h"
#include "device/memory/pool.h"
#include "device/model/devices.h"
#include "device/model/handles.h"
#include "device/model/status.h"
#include "preload/cudart/convert.h"
#include "support/file_descriptor.h"

namespace wg::preload::cudart {
namespace {

using device::EdgeData;
using device::Graph;
using device::GraphExec;
using device::Handle;
using device::Node;
using device::UserObject;

/// Answers a call that returns a list: `count` says how much room there is, and then how much was needed or used.
void give_list(const std::vector<Node::Edge>& list, Handle* nodes, EdgeData* edges, size_t* count) {
  const size_t room = nodes != nullptr ? deref(count) : 0;
  for (size_t index = 0; index < room; ++index) {
    const bool real = index < list.size();
    require(!real || edges != nullptr || list[index].data == EdgeData{}, "an edge has data that the call would drop",
            Status::kLossyQuery);
    nodes[index] = real ? list[index].node->handle() : nullptr;
    if (edges != nullptr) edges[index] = real ? list[index].data : EdgeData{};
  }
  deref(count) = nodes != nullptr ? std::min(room, list.size()) : list.size();
}

void give_nodes(const Graph& graph, bool only_roots, Handle* nodes, size_t* count) {
  std::vector<Node::Edge> list;
  for (Node* node : graph.nodes) {
    if (!only_roots || node->dependencies.empty()) list.push_back({node});
  }
  give_list(list, nodes, nullptr, count);
}

void give_edges(const Graph& graph, Handle* from, Handle* to, EdgeData* edges, size_t* count) {
  require((from == nullptr) == (to == nullptr), "only one of the two arrays is given");
  std::vector<Node::Edge> sources, targets;
  for (Node* node : graph.nodes) {
    for (const Node::Edge& edge : node->dependents) {
      sources.push_back({node});
      targets.push_back(edge);
    }
  }
  size_t room = deref(count);
  give_list(sources, from, nullptr, &room);
  give_list(targets, to, edges, count);
}

void change_edges(Call& call, Handle handle, const Handle* from, const Handle* to, const EdgeData* edges, size_t count,
                  bool add) {
  auto& graph = call.handles.get<Graph>(handle);
  require(count == 0 || (from != nullptr && to != nullptr), "a pointer argument is null");
  for (size_t index = 0; index < count; ++index) {
    Node &first = call.handles.get<Node>(from[index]), &second = call.handles.get<Node>(to[index]);
    add ? graph.connect(first, second, edges != nullptr ? edges[index] : EdgeData{}) : graph.disconnect(first, second);
  }
}

void add_shape(Table& table) {
  table.add("cudaGraphGetNodes", [](Call& call, Handle graph, Handle* nodes, size_t* count) {
    give_nodes(call.handles.get<Graph>(graph), false, nodes, count);
  });
  table.add("cudaGraphGetRootNodes", [](Call& call, Handle graph, Handle* nodes, size_t* count) {
    give_nodes(call.handles.get<Graph>(graph), true, nodes, count);
  });
  table.add(in_12("cudaGraphGetEdges"), [](Call& call, Handle graph, Handle* from, Handle* to, size_t* count) {
    give_edges(call.handles.get<Graph>(graph), from, to, nullptr, count);
  });
  table.add({"cudaGraphGetEdges_v2", in_13("cudaGraphGetEdges")},
            [](Call& call, Handle graph, Handle* from, Handle* to, EdgeData* edges, size_t* count) {
              give_edges(call.handles.get<Graph>(graph), from, to, edges, count);
            });
  table.add(in_12("cudaGraphNodeGetDependencies"), [](Call& call, Handle node, Handle* nodes, size_t* count) {
    give_list(call.handles.get<Node>(node).dependencies, nodes, nullptr, count);
  });
  table.add({"cudaGraphNodeGetDependencies_v2", in_13("cudaGraphNodeGetDependencies")},
            [](Call& call, Handle node, Handle* nodes, EdgeData* edges, size_t* count) {
              give_list(call.handles.get<Node>(node).dependencies, nodes, edges, count);
            });
  table.add(in_12("cudaGraphNodeGetDependentNodes"), [](Call& call, Handle node, Handle* nodes, size_t* count) {
    give_list(call.handles.get<Node>(node).dependents, nodes, nullptr, count);
  });
  table.add({"cudaGraphNodeGetDependentNodes_v2", in_13("cudaGraphNodeGetDependentNodes")},
            [](Call& call, Handle node, Handle* nodes, EdgeData* edges, size_t* count) {
              give_list(call.handles.get<Node>(node).dependents, nodes, edges, count);
            });
  table.add(in_12("cudaGraphAddDependencies"),
            [](Call& call, Handle graph, const Handle* from, const Handle* to, size_t count) {
              change_edges(call, graph, from, to, nullptr, count, true);
            });
  table.add({"cudaGraphAddDependencies_v2", in_13("cudaGraphAddDependencies")},
            [](Call& call, Handle graph, const Handle* from, const Handle* to, const EdgeData* edges, size_t count) {
              change_edges(call, graph, from, to, edges, count, true);
            });
  table.add(in_12("cudaGraphRemoveDependencies"),
            [](Call& call, Handle graph, const Handle* from, const Handle* to, size_t count) {
              change_edges(call, graph, from, to, nullptr, count, false);
            });
  table.add({"cudaGraphRemoveDependencies_v2", in_13("cudaGraphRemoveDependencies")},
            [](Call& call, Handle graph, const Handle* from, const Handle* to, const EdgeData* edges, size_t count) {
              change_edges(call, graph, from, to, edges, count, false);
            });
  table.add("cudaGraphNodeGetType", [](Call& call, Handle node, int* type) {
    deref(type) = static_cast<int>(device::type_of(call.handles.get<Node>(node).work));
  });
  table.add("cudaGraphDestroyNode", [](Call& call, Handle handle) {
    auto& node = call.handles.get<Node>(handle);
    node.graph.remove(call, node);
  });
}

void add_lifetime(Table& table) {
  table.add("cudaGraphCreate", [](Call& call, Handle* graph, unsigned flags) {
    require(flags == 0 && graph != nullptr, "the result must have a place, and the flags be 0");
    *graph = call.handles.make<Graph>().handle();
  });
  table.add("cudaGraphDestroy", [](Call& call, Handle graph) { call.handles.get<Graph>(graph).destroy(call); });
  table.add("cudaGraphClone", [](Call& call, Handle* clone, Handle graph) {
    deref(clone);
    *clone = call.handles.get<Graph>(graph).clone(call).handle();
  });
  table.add("cudaGraphNodeFindInClone", [](Call& call, Handle* result, Handle original, Handle clone) {
    const std::vector<Node*>& nodes = call.handles.get<Graph>(clone).nodes;
    const auto found = std::ranges::find(nodes, call.handles.get<Node>(original).handle(), &Node::original);
    require(found != nodes.end(), "the graph has no clone of that node");
    deref(result) = (*found)->handle();
  });
  table.add("cudaGraphDebugDotPrint", [](Call& call, Handle graph, const char* path) {
    const std::string text = call.handles.get<Graph>(graph).dot();
    const FileDescriptor file(open(&deref(path), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
    require(file && write_all(file.get(), text), "the file cannot be written",
            static_cast<Status>(cudaErrorOperatingSystem));
  });
  table.add("cudaUserObjectCreate",
            [](Call& call, Handle* object, void* data, cudaHostFn_t destroy, unsigned references, unsigned flags) {
              require(object != nullptr && flags == cudaUserObjectNoDestructorSync,
                      "the flags must be cudaUserObjectNoDestructorSync");
              *object = UserObject::create(call, data, destroy, references).handle();
            });
  table.add("cudaUserObjectRetain",
            [](Call& call, Handle object, unsigned count) { call.handles.get<UserObject>(object).retain(count); });
  table.add("cudaUserObjectRelease",
            [](Call& call, Handle object, unsigned count) { call.handles.get<UserObject>(object).release(count); });
  table.add("cudaGraphRetainUserObject", [](Call& call, Handle graph, Handle object, unsigned count, unsigned flags) {
    require(flags <= cudaGraphUserObjectMove, "the flags are not valid");
    call.handles.get<Graph>(graph).retain(call.handles.get<UserObject>(object), count, flags != 0);
  });
  table.add("cudaGraphReleaseUserObject", [](Call& call, Handle graph, Handle object, unsigned count) {
    call.handles.get<Graph>(graph).release(call.handles.get<UserObject>(object), count);
  });
}

void instantiate(Call& call, Handle* result, Handle graph, uint64_t flags) {
  call.context();
  deref(result) = nullptr;
  *result = call.handles.make<GraphExec>(call.handles.get<Graph>(graph), flags).handle();
}

void add_executables(Table& table) {
  table.add("cudaGraphInstantiate",
            [](Call& call, Handle* result, Handle graph, uint64_t flags) { instantiate(call, result, graph, flags); });
  table.add("cudaGraphInstantiateWithFlags",
            [](Call& call, Handle* result, Handle graph, uint64_t flags) { instantiate(call, result, graph, flags); });
  table.add("cudaGraphInstantiateWithParams",
            [](Call& call, Handle* result, Handle graph, cudaGraphInstantiateParams* parameters) {
              deref(parameters).result_out = cudaGraphInstantiateError;
              parameters->errNode_out = nullptr;
              try {
                instantiate(call, result, graph, parameters->flags);
              } catch (const device::InstantiationError& error) {
                parameters->result_out = static_cast<cudaGraphInstantiateResult>(error.result);
                parameters->errNode_out = static_cast<cudaGraphNode_t>(error.node);
                throw;
              }
              parameters->result_out = cudaGraphInstantiateSuccess;
            });
  table.add("cudaGraphExecDestroy",
            [](Call& call, Handle exec) { call.handles.remove(call.handles.get<GraphExec>(exec)); });
  table.add("cudaGraphExecGetFlags", [](Call& call, Handle exec, uint64_t* flags) {
    deref(flags) = call.handles.get<GraphExec>(exec).flags & ~uint64_t{cudaGraphInstantiateFlagUpload};
  });
  table.add("cudaGraphLaunch", [](Call& call, Handle exec, Handle stream) {
    call.handles.get<GraphExec>(exec).launch(call, call.stream(stream));
  });
  table.add("cudaGraphUpload", [](Call& call, Handle exec, Handle stream) {
    call.handles.get<GraphExec>(exec);
    call.stream(stream);  // the graph is where it will run already
  });
  table.add("cudaGraphExecUpdate", [](Call& call, Handle exec, Handle graph, cudaGraphExecUpdateResultInfo* info) {
    const GraphExec::UpdateResult update = call.handles.get<GraphExec>(exec).update(call.handles.get<Graph>(graph));
    deref(info) = {static_cast<cudaGraphExecUpdateResult>(update.result), static_cast<cudaGraphNode_t>(update.node),
                   static_cast<cudaGraphNode_t>(update.from_node)};
    // The documented pattern is to try an update, and instantiate again if it fails.
    if (update.result != GraphExec::Update::kDone) throw device::Error::quiet(Status::kGraphUpdateFailure);
  });
  table.add("cudaGraphNodeSetEnabled", [](Call& call, Handle exec, Handle node, unsigned enabled) {
    call.handles.get<GraphExec>(exec).set_enabled(node, enabled != 0);
  });
  table.add("cudaGraphNodeGetEnabled", [](Call& call, Handle exec, Handle node, unsigned* enabled) {
    deref(enabled) = call.handles.get<GraphExec>(exec).step(node).enabled ? 1 : 0;
  });
}

/// The pool's attribute for a cudaGraphMemAttributeType.
int pool_attribute(int which) {
  constexpr std::array kAttributes = {cudaMemPoolAttrUsedMemCurrent, cudaMemPoolAttrUsedMemHigh,
                                      cudaMemPoolAttrReservedMemCurrent, cudaMemPoolAttrReservedMemHigh};
  require(which >= 0 && which < static_cast<int>(kAttributes.size()), "there is no such attribute");
  return kAttributes[which];
}

}  // namespace

void add_graphs(Table& table) {
  add_shape(table);
  add_lifetime(table);
  add_executables(table);
  table.add("cudaDeviceGraphMemTrim",
            [](Call&, int ordinal) { pools_of(device::device_at(ordinal)).graph_pool->trim(0); });
  table.add("cudaDeviceGetGraphMemAttribute", [](Call&, int ordinal, int which, void* value) {
    pools_of(device::device_at(ordinal)).graph_pool->get_attribute(pool_attribute(which), value);
  });
  table.add("cudaDeviceSetGraphMemAttribute", [](Call&, int ordinal, int which, const void* value) {
    pools_of(device::device_at(ordinal)).graph_pool->set_attribute(pool_attribute(which), value);
  });
}

}  // namespace wg::preload::cudart
