// Graphs. Only kernel and copy nodes are described otherwise than in the runtime API.
#include <cstring>

#include "device/graph/conditional_rules.h"
#include "device/graph/graph.h"
#include "device/graph/graph_exec.h"
#include "device/model/work.h"
#include "device/queue/transfer.h"
#include "preload/driver/convert.h"

namespace wg::preload::driver {
namespace {

using cudart::add_node;
using device::GraphExec;
using device::Node;
using device::Work;

/// CUDA_KERNEL_NODE_PARAMS since CUDA 12. Its first version is the runtime's structure.
struct KernelParameters {
  cudaKernelNodeParams first;
  Handle kernel, context;  // for when `first` names no function
};

Work work_of(Call& call, const Work& old, const KernelParameters& given) {
  cudaKernelNodeParams parameters = given.first;
  if (parameters.func != nullptr) return cudart::kernel_work(call, old, parameters, call.context());
  parameters.func = given.kernel;
  return cudart::kernel_work(call, old, parameters, context_of(call, given.context));
}

Work work_of(Call& call, const Work& /*old*/, const CUDA_MEMCPY3D& box) {
  const device::CopyWork work = copy_of(call, box);
  device::validate(call, work);
  return work;
}

void describe(Call& call, Handle handle, cudaKernelNodeParams& result) {
  auto& node = call.handles.get<Node>(handle);
  const auto& work = node.as<device::KernelWork>();
  const Dim3 grid = work.config.grid, block = work.config.block;
  result = {work.function->handle(),
            {grid.x, grid.y, grid.z},
            {block.x, block.y, block.z},
            static_cast<unsigned>(work.config.dynamic_shared),
            node.argument_pointers()};
}

template <class Parameters>
void add_setters(Table& table, const char* set, const char* set_in_executable) {
  table.add(set, [](Call& call, Handle handle, Parameters* parameters) {
    auto& node = call.handles.get<Node>(handle);
    device::set_work(call, node, work_of(call, node.work, deref(parameters)));
  });
  table.add(set_in_executable, [](Call& call, Handle handle, Handle node, Parameters* parameters) {
    auto& executable = call.handles.get<GraphExec>(handle);
    executable.set_work(node, work_of(call, executable.step(node).work, deref(parameters)));
  });
}

template <class Parameters>
void add_kind(Table& table, const char* add, const char* set, const char* set_in_executable) {
  table.add(add, [](Call& call, Handle* result, Handle graph, const Handle* dependencies, size_t count,
                    Parameters* parameters) {
    add_node(call, result, graph, dependencies, count, work_of(call, {}, deref(parameters)));
  });
  add_setters<Parameters>(table, set, set_in_executable);
}

#if CUDA_VERSION >= 12020
struct AnyParameters : CUgraphNodeParams {};

Work work_of(Call& call, const Work& old, AnyParameters& given, const device::Graph* graph = nullptr) {
  if (given.type == CU_GRAPH_NODE_TYPE_KERNEL)
    return work_of(call, old, reinterpret_cast<const KernelParameters&>(given.kernel));
  if (given.type == CU_GRAPH_NODE_TYPE_MEMCPY) return work_of(call, old, given.memcpy.copyParams);
  return cudart::any_work(call, old, reinterpret_cast<cudaGraphNodeParams&>(given), graph);
}

void add_any(Call& call, Handle* result, Handle graph, const Handle* dependencies, const device::EdgeData* edges,
             size_t count, AnyParameters* given) {
  add_node(call, result, graph, dependencies, count,
           work_of(call, {}, deref(given), &call.handles.get<device::Graph>(graph)), edges);
  cudart::show_bodies(call, *result, reinterpret_cast<cudaGraphNodeParams&>(*given));
}

void add_any_kind(Table& table) {
  table.add("cuGraphAddNode",
            [](Call& call, Handle* result, Handle graph, const Handle* dependencies, size_t count,
               AnyParameters* given) { add_any(call, result, graph, dependencies, nullptr, count, given); });
  table.add("cuGraphAddNode_v2", [](Call& call, Handle* result, Handle graph, const Handle* dependencies,
                                    const device::EdgeData* edges, size_t count, AnyParameters* given) {
    add_any(call, result, graph, dependencies, edges, count, given);
  });
  add_setters<AnyParameters>(table, "cuGraphNodeSetParams", "cuGraphExecNodeSetParams");
}
#endif

void add_nodes(Table& table) {
  add_kind<const KernelParameters>(table, "cuGraphAddKernelNode_v2", "cuGraphKernelNodeSetParams_v2",
                                   "cuGraphExecKernelNodeSetParams_v2");
  add_kind<const CUDA_MEMCPY3D>(table, "cuGraphAddMemcpyNode", "cuGraphMemcpyNodeSetParams",
                                "cuGraphExecMemcpyNodeSetParams");
#if CUDA_VERSION >= 12020
  add_any_kind(table);
#endif
  table.add("cuGraphConditionalHandleCreate",
            [](Call& call, uint64_t* result, Handle graph, Handle context, unsigned initial, unsigned flags) {
              deref(result);
              *result = device::create_condition(call, call.handles.get<device::Graph>(graph),
                                                 context_of(call, context), initial, flags);
            });
  table.add("cuGraphKernelNodeGetParams",
            [](Call& call, Handle node, cudaKernelNodeParams* result) { describe(call, node, deref(result)); });
  table.add("cuGraphKernelNodeGetParams_v2", [](Call& call, Handle node, KernelParameters* result) {
    describe(call, node, deref(result).first);
    result->kernel = result->first.func;
    result->context = call.handles.get<Node>(node).as<device::KernelWork>().context->handle();
  });
  table.add("cuGraphMemcpyNodeGetParams", [](Call& call, Handle node, CUDA_MEMCPY3D* result) {
    deref(result) = parameters_of(call.handles.get<Node>(node).as<device::CopyWork>());
  });
}

void add_executables(Table& table) {
  table.add({"cuGraphInstantiate", "cuGraphInstantiate_v2"},
            [](Call& call, Handle* result, Handle graph, Handle* culprit, char* log, size_t log_bytes) {
              call.context();
              set_optional(culprit, nullptr);
              if (log_bytes != 0) set_optional(log, '\0');
              deref(result);
              *result = call.handles.make<GraphExec>(call.handles.get<device::Graph>(graph), 0).handle();
            });
  table.add("cuGraphExecUpdate", [](Call& call, Handle executable, Handle graph, Handle* culprit, int* result) {
    const GraphExec::UpdateResult update =
        call.handles.get<GraphExec>(executable).update(call.handles.get<device::Graph>(graph));
    set_optional(culprit, update.node);
    set_optional(result, update.result);
    if (update.result != GraphExec::Update::kDone) call.answer(Status::kGraphUpdateFailure);
  });
}

}  // namespace

void add_graphs(Table& table) {
  add_nodes(table);
  add_executables(table);
}

}  // namespace wg::preload::driver
