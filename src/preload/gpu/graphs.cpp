// Executable graphs. How a graph is put together does not matter, since it is read when it is instantiated.
#include "gpu/graphs.h"

#include "gpu/transfers.h"
#include "preload/gpu/hook.h"
#include "support/unaligned.h"

namespace wg::preload::on_gpu {
namespace {

using gpu::Graphs;

template <class... Rest>
void instantiate(HookedCall& hooked, CUgraphExec* exec, CUgraph graph, Rest... /*rest*/) {
  if (hooked.pass()) Graphs::instance().instantiated(hooked, *exec, graph);
}
constexpr auto kInstantiateWithLog = instantiate<void*, char*, size_t>;
WG_HOOK(cuGraphInstantiate, kInstantiateWithLog);
WG_HOOK(cuGraphInstantiate_v2, kInstantiateWithLog);
WG_HOOK(cuGraphInstantiateWithFlags, instantiate<uint64_t>);
WG_HOOK_BOTH(cuGraphInstantiateWithParams, _ptsz, instantiate<void*>);

template <class... Rest>
void update(HookedCall& hooked, CUgraphExec exec, CUgraph graph, Rest... /*rest*/) {
  if (hooked.pass()) Graphs::instance().instantiated(hooked, exec, graph, true);
}
constexpr auto kFirstUpdate = update<void*, void*>;
WG_HOOK(cuGraphExecUpdate, kFirstUpdate);
WG_HOOK(cuGraphExecUpdate_v2, update<void*>);

void destroy(HookedCall& /*hooked*/, CUgraphExec exec) { Graphs::instance().destroyed(exec); }
WG_HOOK(cuGraphExecDestroy, destroy);

void launch_graph(HookedCall& hooked, CUgraphExec exec, CUstream stream) {
  Graphs::instance().launch(hooked, exec, stream);
}
WG_HOOK_BOTH(cuGraphLaunch, _ptsz, launch_graph);

template <bool MayNameKernel>
void set_kernel(HookedCall& hooked, CUgraphExec exec, CUgraphNode node, const void* parameters) {
  if (hooked.pass()) Graphs::instance().set_work(exec, node, Graphs::kernel_work(hooked, parameters, MayNameKernel));
}
WG_HOOK(cuGraphExecKernelNodeSetParams, set_kernel<false>);
WG_HOOK(cuGraphExecKernelNodeSetParams_v2, set_kernel<true>);

void set_copy(HookedCall& hooked, CUgraphExec exec, CUgraphNode node, const CUDA_MEMCPY3D* copy,
              CUcontext /*context*/) {
  if (hooked.pass()) Graphs::instance().set_work(exec, node, gpu::copy_work(*copy));
}
WG_HOOK(cuGraphExecMemcpyNodeSetParams, set_copy);

void set_fill(HookedCall& hooked, CUgraphExec exec, CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS* fill,
              CUcontext /*context*/) {
  if (hooked.pass()) Graphs::instance().set_work(exec, node, gpu::fill_work(*fill));
}
WG_HOOK(cuGraphExecMemsetNodeSetParams, set_fill);

template <bool Waits>
void set_event(HookedCall& hooked, CUgraphExec exec, CUgraphNode node, CUevent event) {
  if (hooked.pass()) Graphs::instance().set_work(exec, node, Graphs::EventNode{event, Waits});
}
WG_HOOK(cuGraphExecEventRecordNodeSetEvent, set_event<false>);
WG_HOOK(cuGraphExecEventWaitNodeSetEvent, set_event<true>);

void set_child(HookedCall& hooked, CUgraphExec exec, CUgraphNode node, CUgraph child) {
  if (hooked.pass()) Graphs::instance().set_child(hooked, exec, node, child);
}
WG_HOOK(cuGraphExecChildGraphNodeSetParams, set_child);

/// `parameters` is a CUgraphNodeParams, which older headers lack: a type, and from byte 16 on a union.
void set_any(HookedCall& hooked, CUgraphExec exec, CUgraphNode node, const uint8_t* parameters) {
  constexpr size_t kUnion = 16, kCopyInUnion = 16;
  if (parameters == nullptr) return;
  const uint8_t* own = parameters + kUnion;
  switch (read_unaligned<CUgraphNodeType>(parameters)) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
      return set_kernel<true>(hooked, exec, node, own);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
      return set_copy(hooked, exec, node, reinterpret_cast<const CUDA_MEMCPY3D*>(own + kCopyInUnion), nullptr);
    case CU_GRAPH_NODE_TYPE_MEMSET:
      return set_fill(hooked, exec, node, reinterpret_cast<const CUDA_MEMSET_NODE_PARAMS*>(own), nullptr);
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
WG_HOOK(cuGraphExecNodeSetParams, set_any);

void set_enabled(HookedCall& hooked, CUgraphExec exec, CUgraphNode node, unsigned enabled) {
  if (hooked.pass()) Graphs::instance().set_enabled(exec, node, enabled != 0);
}
WG_HOOK(cuGraphNodeSetEnabled, set_enabled);

}  // namespace
}  // namespace wg::preload::on_gpu
