#include "gpu/graphs.h"

#include <algorithm>
#include <cstring>

#include "check/stream/stream_check.h"
#include "device/platform.h"
#include "gpu/deep_checks.h"
#include "gpu/launches.h"
#include "gpu/stopwatch.h"
#include "gpu/transfers.h"
#include "gpu/watch.h"

namespace wg::gpu {
namespace {

constexpr size_t kMostRememberedNodes = 1 << 20;
constexpr const char* kReading = "read a graph";
constexpr int kConditionalNode = 13;

Graphs::Work work_of(Visit& visit, CUgraphNode node, CUgraphNodeType type) {
  Graphs::EventNode event{.waits = type == CU_GRAPH_NODE_TYPE_WAIT_EVENT};
  switch (type) {
    case CU_GRAPH_NODE_TYPE_KERNEL: {
      CUDA_KERNEL_NODE_PARAMS kernel{};
      require_success(WG_DRIVER(cuGraphKernelNodeGetParams)(node, &kernel), kReading);
      return Graphs::kernel_work(visit, &kernel, true);
    }
    case CU_GRAPH_NODE_TYPE_MEMCPY: {
      // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): the driver fills it in
      CUDA_MEMCPY3D copy{};
      require_success(WG_DRIVER(cuGraphMemcpyNodeGetParams)(node, &copy), kReading);
      return copy_work(copy);
    }
    case CU_GRAPH_NODE_TYPE_MEMSET: {
      CUDA_MEMSET_NODE_PARAMS fill{};
      require_success(WG_DRIVER(cuGraphMemsetNodeGetParams)(node, &fill), kReading);
      return fill_work(fill);
    }
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
      require_success(WG_DRIVER(cuGraphEventWaitNodeGetEvent)(node, &event.event), kReading);
      return event;
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
      require_success(WG_DRIVER(cuGraphEventRecordNodeGetEvent)(node, &event.event), kReading);
      return event;
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
      visit.call.platform.sink.note("memory that a graph allocates has no guards, and its lifetime is not checked");
      return {};
    case CU_GRAPH_NODE_TYPE_HOST:
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL:
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT:
      return Graphs::SignalNode{};
    default:
      if (type == kConditionalNode)
        visit.call.platform.sink.skipped("the body of a graph's conditional node was not followed");
      return {};
  }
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

void Graphs::note_captured(Visit& visit, CUstream stream) {
  CUstreamCaptureStatus status{};
  const CUgraphNode* last = nullptr;
  const void* edge_data = nullptr;
  size_t count = 0;
  const auto ask = WG_DRIVER_AS("cuStreamGetCaptureInfo_v3", CUstream, CUstreamCaptureStatus*, cuuint64_t*, CUgraph*,
                                const CUgraphNode**, const void**, size_t*);
  if (ask(visit.explicit_handle(stream), &status, nullptr, nullptr, &last, &edge_data, &count) != CUDA_SUCCESS ||
      count != 1)
    return;
  if (captured_.size() == kMostRememberedNodes) captured_.clear();
  captured_[*last] = visit.call.stack();
}

Graphs::Work Graphs::kernel_work(Visit& visit, const void* parameters, bool may_name_kernel) {
  CUDA_KERNEL_NODE_PARAMS given{};
  std::memcpy(&given, parameters, may_name_kernel ? sizeof given : offsetof(CUDA_KERNEL_NODE_PARAMS, kern));
  const GpuContext* context = visit.context(given.func == nullptr ? given.ctx : nullptr);
  auto* handle = given.func != nullptr ? given.func : reinterpret_cast<CUfunction>(given.kern);
  KernelPtr kernel = context != nullptr ? visit.mirror.kernels->find(handle, context->device.architecture) : nullptr;
  if (!kernel) return {};
  return KernelNode{
      kernel,
      {0,
       {given.gridDimX, given.gridDimY, given.gridDimZ},
       {given.blockDimX, given.blockDimY, given.blockDimZ},
       given.sharedMemBytes},
      parameters_of(*kernel, {given.kernelParams, given.kernelParams == nullptr ? given.extra : nullptr})};
}

std::vector<size_t> Graphs::read(Visit& visit, CUgraph graph, const std::vector<size_t>& entry,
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
      for (const size_t part : read(visit, child, std::vector(node.parents), nodes)) {
        nodes[part].handle = handle;
        node.parents.push_back(added.emplace_back(part));
      }
    }
    node.work = work_of(visit, handle, type);
    if (const auto stack = captured_.find(handle); stack != captured_.end()) node.stack = stack->second;
    numbers[handle] = added.emplace_back(nodes.size());
    nodes.push_back(std::move(node));
  }
  return added;
}

void Graphs::instantiated(Visit& visit, CUgraphExec exec, CUgraph graph, bool updates) {
  const std::vector<Node> old = std::exchange(execs_[exec], {});
  std::vector<Node> nodes;
  read(visit, graph, {}, nodes);
  for (size_t index = 0; updates && old.size() == nodes.size() && index < nodes.size(); ++index) {
    nodes[index].handle = old[index].handle;
    nodes[index].enabled = old[index].enabled;
  }
  execs_[exec] = std::move(nodes);
}

void Graphs::set_work(CUgraphExec exec, CUgraphNode node, const Work& work) {
  for (Node& each : execs_[exec]) {
    if (each.handle == node) each.work = work;
  }
}

void Graphs::set_child(Visit& visit, CUgraphExec exec, CUgraphNode node, CUgraph child) {
  std::vector<Node> parts;
  read(visit, child, {}, parts);
  for (size_t next = 0; Node& each : execs_[exec]) {
    if (each.handle == node) each.work = next < parts.size() ? std::move(parts[next++].work) : Work();
  }
}

void Graphs::set_enabled(CUgraphExec exec, CUgraphNode node, bool enabled) {
  for (Node& each : execs_[exec]) {
    if (each.handle == node) each.enabled = enabled;
  }
}

void Graphs::launch(Visit& visit, CUgraphExec exec, CUstream stream) {
  const std::optional<GpuStream> found = visit.stream(stream);
  const auto known = execs_.find(exec);
  if (!found || known == execs_.end()) return;
  device::Platform& platform = visit.call.platform;
  const order::Clock before = next_slot(visit.call, found->model).clock;
  const uint64_t number = ++platform.graph_launches;
  order::Clock all = before;
  std::vector<order::Clock> clocks;
  std::vector<OperationPtr> operations;
  std::vector<Suspect> launches;
  for (const Node& node : known->second) {
    device::Slot slot{visit.call, found->model, before, number, node.stack};
    for (const size_t parent : node.parents) slot.clock.join(clocks[parent]);
    const Work none, &work = node.enabled ? node.work : none;
    if (const auto* kernel = std::get_if<KernelNode>(&work)) {
      operations.push_back(
          launches.emplace_back(mirror_launch(slot, kernel->kernel, kernel->shape, kernel->parameters)).operation);
      if (visit.mirror.deep_checks) visit.mirror.deep_checks->pass_over_in_graph(*kernel->kernel);
    } else if (const auto* copy = std::get_if<device::CopyWork>(&work)) {
      operations.push_back(mirror_copy(slot, *copy));
    } else if (const auto* fill = std::get_if<device::FillWork>(&work)) {
      operations.push_back(mirror_fill(slot, *fill));
    } else if (const auto* event = std::get_if<EventNode>(&work)) {
      (event->waits ? mirror_wait : mirror_record)(visit, slot, event->event);
    } else if (std::holds_alternative<SignalNode>(work) && platform.stream_check) {
      const OperationPtr marker = mirror_work(slot, check::Operation::Kind::kMarker, nullptr);
      platform.stream_check->assume_host_saw(*marker);
      platform.stream_check->assume_waited(*marker, platform.executor->enqueued());
    }
    all.join(clocks.emplace_back(std::move(slot.clock)));
  }
  advance(found->model, all);
  std::vector<Canary> traps = set_traps(visit, *found, launches, before);
  if (found->context.lost) return;
  if (!pass_timed(visit, *found, std::move(operations))) visit.fail();
  found->context.watch->follow(visit, *found, std::move(launches), all, std::move(traps));
}

}  // namespace wg::gpu
