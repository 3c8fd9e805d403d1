#include "gpu/graphs.h"

#include <algorithm>
#include <cstring>

#include "device/model/run.h"
#include "gpu/launch_steps.h"
#include "support/unaligned.h"

namespace wg::gpu {
namespace {

constexpr size_t kMostRememberedNodes = 1 << 20;
constexpr const char* kReading = "read a graph";

Graphs::Work work_of(HookedCall& hooked, CUgraphNode node, CUgraphNodeType type) {
  Graphs::EventNode event{.waits = type == CU_GRAPH_NODE_TYPE_WAIT_EVENT};
  switch (type) {
    case CU_GRAPH_NODE_TYPE_KERNEL: {
      CUDA_KERNEL_NODE_PARAMS kernel{};
      require_success(WG_DRIVER(cuGraphKernelNodeGetParams)(node, &kernel), kReading);
      return Graphs::kernel_work(hooked, &kernel, true);
    }
    case CU_GRAPH_NODE_TYPE_MEMCPY: {
      // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): the driver fills it in
      CUDA_MEMCPY3D copy{};
      require_success(WG_DRIVER(cuGraphMemcpyNodeGetParams)(node, &copy), kReading);
      return copy;
    }
    case CU_GRAPH_NODE_TYPE_MEMSET: {
      CUDA_MEMSET_NODE_PARAMS fill{};
      require_success(WG_DRIVER(cuGraphMemsetNodeGetParams)(node, &fill), kReading);
      return fill;
    }
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
      require_success(WG_DRIVER(cuGraphEventWaitNodeGetEvent)(node, &event.event), kReading);
      return event;
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
      require_success(WG_DRIVER(cuGraphEventRecordNodeGetEvent)(node, &event.event), kReading);
      return event;
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
      device::run_sink().note("memory that a graph allocates has no guards, and its lifetime is not checked");
      return Graphs::OpaqueNode{};
    case CU_GRAPH_NODE_TYPE_HOST:
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL:
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT:
      return Graphs::SignalNode{};
    default:
      if (type == CU_GRAPH_NODE_TYPE_CONDITIONAL)
        device::run_sink().skipped("the body of a graph's conditional node was not followed");
      if (type == CU_GRAPH_NODE_TYPE_EMPTY || type == CU_GRAPH_NODE_TYPE_GRAPH) return {};
      return Graphs::OpaqueNode{};
  }
}

std::vector<CUlaunchAttribute> attributes_of(CUgraphNode kernel) {
  std::vector<CUlaunchAttribute> attributes;
  for (const CUlaunchAttributeID id : {CU_LAUNCH_ATTRIBUTE_COOPERATIVE, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION}) {
    CUlaunchAttribute attribute{.id = id};
    // Both are zero unless they have been set.
    if (WG_DRIVER(cuGraphKernelNodeGetAttribute)(kernel, id, &attribute.value) == CUDA_SUCCESS &&
        read_unaligned<uint32_t>(&attribute.value) != 0)
      attributes.push_back(attribute);
  }
  return attributes;
}

bool is_updated_by_kernels(CUgraphNode kernel) {
  constexpr int kDeviceUpdatable = 13;  // which the headers of CUDA 12.0 lack
  CUlaunchAttributeValue value{};
  return WG_DRIVER_AS("cuGraphKernelNodeGetAttribute", CUgraphNode, int, void*)(kernel, kDeviceUpdatable, &value) ==
             CUDA_SUCCESS &&
         read_unaligned<int>(&value) != 0;
}

/// The nodes, each after its parents, with those.
std::vector<std::pair<CUgraphNode, std::vector<CUgraphNode>>> in_order(CUgraph graph) {
  size_t count = 0;
  require_success(WG_DRIVER(cuGraphGetNodes)(graph, nullptr, &count), kReading);
  std::vector<CUgraphNode> nodes(count);
  if (count != 0) require_success(WG_DRIVER(cuGraphGetNodes)(graph, nodes.data(), &count), kReading);
  const auto get_edges = WG_DRIVER_AS("cuGraphGetEdges_v2", CUgraph, CUgraphNode*, CUgraphNode*, void*, size_t*);
  require_success(get_edges(graph, nullptr, nullptr, nullptr, &count), kReading);
  std::vector<CUgraphNode> from(count), to(count);
  std::vector<uint64_t> edge_data(count);
  if (count != 0) require_success(get_edges(graph, from.data(), to.data(), edge_data.data(), &count), kReading);

  struct Links {
    std::vector<CUgraphNode> parents, children;
    size_t placed_parents = 0;
  };
  std::unordered_map<CUgraphNode, Links> links;
  for (size_t edge = 0; edge < count; ++edge) {
    links[to[edge]].parents.push_back(from[edge]);
    links[from[edge]].children.push_back(to[edge]);
  }
  std::vector<std::pair<CUgraphNode, std::vector<CUgraphNode>>> ordered;
  for (CUgraphNode node : nodes) {
    if (links[node].parents.empty()) ordered.push_back({node, {}});
  }
  for (size_t next = 0; next < ordered.size(); ++next) {
    for (CUgraphNode child : links[ordered[next].first].children) {
      if (Links& own = links[child]; ++own.placed_parents == own.parents.size())
        ordered.emplace_back(child, own.parents);
    }
  }
  return ordered;
}

}  // namespace

Graphs& Graphs::instance() {
  static auto* const graphs = new Graphs;
  return *graphs;
}

void Graphs::note_captured(HookedCall& hooked, CUstream stream) {
  CUstreamCaptureStatus status{};
  const CUgraphNode* last = nullptr;
  const void* edge_data = nullptr;
  size_t count = 0;
  const auto ask = WG_DRIVER_AS("cuStreamGetCaptureInfo_v3", CUstream, CUstreamCaptureStatus*, cuuint64_t*, CUgraph*,
                                const CUgraphNode**, const void**, size_t*);
  if (ask(hooked.explicit_handle(stream), &status, nullptr, nullptr, &last, &edge_data, &count) != CUDA_SUCCESS ||
      count != 1)
    return;
  if (captured_.size() == kMostRememberedNodes) captured_.clear();
  captured_[*last] = hooked.call.stack();
}

Graphs::Work Graphs::kernel_work(HookedCall& hooked, const void* parameters, bool may_name_kernel) {
  CUDA_KERNEL_NODE_PARAMS given{};
  std::memcpy(&given, parameters, may_name_kernel ? sizeof given : offsetof(CUDA_KERNEL_NODE_PARAMS, kern));
  const GpuContext* context = hooked.context(given.func == nullptr ? given.ctx : nullptr);
  auto* handle = given.func != nullptr ? given.func : reinterpret_cast<CUfunction>(given.kern);
  Kernel* kernel = context != nullptr ? hooked.mirror.kernels.find(handle, context->device.architecture) : nullptr;
  if (kernel == nullptr) return OpaqueNode{};
  return KernelNode{kernel->shared_from_this(),
                    {0,
                     {given.gridDimX, given.gridDimY, given.gridDimZ},
                     {given.blockDimX, given.blockDimY, given.blockDimZ},
                     given.sharedMemBytes},
                    parameters_of(*kernel, {given.kernelParams, given.kernelParams == nullptr ? given.extra : nullptr}),
                    handle,
                    context};
}

std::vector<size_t> Graphs::read(HookedCall& hooked, CUgraph graph, const std::vector<size_t>& entry,
                                 std::vector<Node>& nodes) {
  std::unordered_map<CUgraphNode, size_t> numbers;
  std::vector<size_t> added;
  for (const auto& [handle, parents] : in_order(graph)) {
    Node node{.handle = handle, .parents = parents.empty() ? entry : std::vector<size_t>()};
    for (CUgraphNode parent : parents) node.parents.push_back(numbers.at(parent));
    CUgraphNodeType type{};
    require_success(WG_DRIVER(cuGraphNodeGetType)(handle, &type), kReading);
    if (type == CU_GRAPH_NODE_TYPE_GRAPH) {
      CUgraph child = nullptr;
      require_success(WG_DRIVER(cuGraphChildGraphNodeGetGraph)(handle, &child), kReading);
      for (const size_t part : read(hooked, child, std::vector(node.parents), nodes)) {
        nodes[part].around.push_back(handle);
        node.parents.push_back(added.emplace_back(part));
      }
    }
    node.work = work_of(hooked, handle, type);
    if (type == CU_GRAPH_NODE_TYPE_KERNEL) node.attributes = attributes_of(handle);
    if (type == CU_GRAPH_NODE_TYPE_KERNEL && is_updated_by_kernels(handle)) note_device_launches();
    if (const auto stack = captured_.find(handle); stack != captured_.end()) node.stack = stack->second;
    numbers[handle] = added.emplace_back(nodes.size());
    nodes.push_back(std::move(node));
  }
  return added;
}

void Graphs::instantiated(HookedCall& hooked, CUgraphExec exec, CUgraph graph, bool updates) {
  const std::vector<Node> old = std::exchange(execs_[exec], {}).nodes;
  std::vector<Node> nodes;
  read(hooked, graph, {}, nodes);
  for (size_t index = 0; updates && old.size() == nodes.size() && index < nodes.size(); ++index) {
    nodes[index].handle = old[index].handle;
    nodes[index].around = old[index].around;
    nodes[index].enabled = old[index].enabled;
  }
  execs_[exec] = {std::move(nodes)};
}

void Graphs::destroyed(CUgraphExec exec) {
  execs_.erase(exec);
  if (const auto latest = latest_.extract(exec); latest && latest.mapped().end != nullptr)
    WG_DRIVER(cuEventDestroy)(latest.mapped().end);
}

std::vector<Graphs::Node>& Graphs::nodes_of(CUgraphExec exec) {
  Exec& changed = execs_[exec];
  changed = {std::move(changed.nodes)};
  return changed.nodes;
}

void Graphs::set_work(CUgraphExec exec, CUgraphNode node, const Work& work) {
  for (Node& each : nodes_of(exec)) {
    if (each.handle == node) each.work = work;
  }
}

void Graphs::set_child(HookedCall& hooked, CUgraphExec exec, CUgraphNode node, CUgraph child) {
  std::vector<Node> parts;
  read(hooked, child, {}, parts);
  for (size_t next = 0; Node& each : nodes_of(exec)) {
    if (std::ranges::count(each.around, node) != 0)
      each.work = next < parts.size() ? std::move(parts[next++].work) : Work();
  }
}

void Graphs::set_enabled(CUgraphExec exec, CUgraphNode node, bool enabled) {
  for (Node& each : nodes_of(exec)) {
    if (each.handle == node) each.enabled = enabled;
  }
}

}  // namespace wg::gpu
