// Executable graphs. How a graph is put together does not matter, since it is read when it is instantiated.
#include "gpu/graphs.h"

#include "preload/gpu/table.h"
#include "support/unaligned.h"

namespace wg::preload::on_gpu {
namespace {

using gpu::Graphs;

void instantiate(HookedCall& hooked, CUgraphExec* exec, CUgraph graph) {
  if (hooked.pass()) Graphs::instance().instantiated(hooked, *exec, graph);
}

void instantiate_with_flags(HookedCall& hooked, CUgraphExec* exec, CUgraph graph, uint64_t flags) {
  if ((flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) != 0) Graphs::instance().note_device_launches();
  instantiate(hooked, exec, graph);
}

/// Its parameters begin with the flags.
void instantiate_with_parameters(HookedCall& hooked, CUgraphExec* exec, CUgraph graph, const uint64_t* flags) {
  instantiate_with_flags(hooked, exec, graph, flags != nullptr ? *flags : 0);
}

void update(HookedCall& hooked, CUgraphExec exec, CUgraph graph) {
  if (hooked.pass()) Graphs::instance().instantiated(hooked, exec, graph, true);
}

void destroy(HookedCall& /*hooked*/, CUgraphExec exec) { Graphs::instance().destroyed(exec); }

void launch_graph(HookedCall& hooked, CUgraphExec exec, CUstream stream) {
  Graphs::instance().launch(hooked, exec, stream);
}

template <bool MayNameKernel>
void set_kernel(HookedCall& hooked, CUgraphExec exec, CUgraphNode node, const void* parameters) {
  if (hooked.pass()) Graphs::instance().set_work(exec, node, Graphs::kernel_work(hooked, parameters, MayNameKernel));
}

void set_copy(HookedCall& hooked, CUgraphExec exec, CUgraphNode node, const CUDA_MEMCPY3D* copy) {
  if (hooked.pass()) Graphs::instance().set_work(exec, node, *copy);
}

void set_fill(HookedCall& hooked, CUgraphExec exec, CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS* fill) {
  if (hooked.pass()) Graphs::instance().set_work(exec, node, *fill);
}

template <bool Waits>
void set_event(HookedCall& hooked, CUgraphExec exec, CUgraphNode node, CUevent event) {
  if (hooked.pass()) Graphs::instance().set_work(exec, node, Graphs::EventNode{event, Waits});
}

void set_child(HookedCall& hooked, CUgraphExec exec, CUgraphNode node, CUgraph child) {
  if (hooked.pass()) Graphs::instance().set_child(hooked, exec, node, child);
}

/// `parameters` is a CUgraphNodeParams, which older headers lack: a type, and from byte 16 on a union.
void set_any(HookedCall& hooked, CUgraphExec exec, CUgraphNode node, const uint8_t* parameters) {
  constexpr size_t kUnion = 16, kCopyInUnion = 16;
  if (parameters == nullptr) return;
  const uint8_t* own = parameters + kUnion;
  switch (read_unaligned<CUgraphNodeType>(parameters)) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
      return set_kernel<true>(hooked, exec, node, own);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
      return set_copy(hooked, exec, node, reinterpret_cast<const CUDA_MEMCPY3D*>(own + kCopyInUnion));
    case CU_GRAPH_NODE_TYPE_MEMSET:
      return set_fill(hooked, exec, node, reinterpret_cast<const CUDA_MEMSET_NODE_PARAMS*>(own));
    case CU_GRAPH_NODE_TYPE_GRAPH:
      return set_child(hooked, exec, node, read_unaligned<CUgraph>(own));
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
      return set_event<false>(hooked, exec, node, read_unaligned<CUevent>(own));
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
      return set_event<true>(hooked, exec, node, read_unaligned<CUevent>(own));
    default:
      return;
  }
}

void set_enabled(HookedCall& hooked, CUgraphExec exec, CUgraphNode node, unsigned enabled) {
  if (hooked.pass()) Graphs::instance().set_enabled(exec, node, enabled != 0);
}

}  // namespace

void add_graphs(Table& table) {
  table.add({"cuGraphInstantiate", "cuGraphInstantiate_v2"}, instantiate);
  table.add("cuGraphInstantiateWithFlags", instantiate_with_flags);
  table.add("cuGraphInstantiateWithParams", instantiate_with_parameters);
  table.add({"cuGraphExecUpdate", "cuGraphExecUpdate_v2"}, update);
  table.add("cuGraphExecDestroy", destroy);
  table.add("cuGraphLaunch", launch_graph);
  table.add("cuGraphExecKernelNodeSetParams", set_kernel<false>);
  table.add("cuGraphExecKernelNodeSetParams_v2", set_kernel<true>);
  table.add("cuGraphExecMemcpyNodeSetParams", set_copy);
  table.add("cuGraphExecMemsetNodeSetParams", set_fill);
  table.add("cuGraphExecEventRecordNodeSetEvent", set_event<false>);
  table.add("cuGraphExecEventWaitNodeSetEvent", set_event<true>);
  table.add("cuGraphExecChildGraphNodeSetParams", set_child);
  table.add("cuGraphExecNodeSetParams", set_any);
  table.add("cuGraphNodeSetEnabled", set_enabled);
}

}  // namespace wg::preload::on_gpu
