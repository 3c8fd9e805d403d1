// Each kind of graph node: adding one, reading it, and changing it in a graph or an executable graph.
#include "device/code/launch_attributes.h"
#include "device/code/launch_rules.h"
#include "device/graph/conditional_rules.h"
#include "device/graph/graph.h"
#include "device/graph/graph_exec.h"
#include "device/memory/graph_memory.h"
#include "device/model/devices.h"
#include "device/model/handles.h"
#include "device/model/work.h"
#include "device/queue/events.h"
#include "device/queue/transfer.h"
#include "preload/cudart/convert.h"
#include "support/error.h"

namespace wg::preload::cudart {
namespace {

using device::Graph;
using device::GraphExec;
using device::Handle;
using device::KernelWork;
using device::Node;
using device::Work;

template <class Transfer>
Work validated(Call& call, const Transfer& work) {
  device::validate(call, work);
  return work;
}

Work fill_work(Call& call, const cudaMemsetParams& parameters) {
  return validated(call, device::FillWork{.to = {.base = address_of(parameters.dst), .pitch = parameters.pitch},
                                          .extent = {parameters.width * parameters.elementSize, parameters.height},
                                          .value = parameters.value,
                                          .element_bytes = parameters.elementSize});
}

Work child_work(Call& call, Handle graph) { return device::ChildWork{share(call.handles.get<Graph>(graph))}; }

Work allocate_work(cudaMemAllocNodeParams& parameters) {
  require(parameters.poolProps.allocType == cudaMemAllocationTypePinned, "the allocation type is not valid");
  const auto memory =
      std::make_shared<device::GraphMemory>(location_of(parameters.poolProps.location), parameters.bytesize);
  for (const cudaMemAccessDesc& access : std::span(parameters.accessDescs, parameters.accessDescCount)) {
    if (access.flags != cudaMemAccessFlagsProtNone)
      memory->accessors |= uint64_t{1} << device::device_at(location_of(access.location)).ordinal;
  }
  parameters.dptr = pointer_to(memory->base);
  return device::AllocateWork{memory};
}

struct Names {
  const char *add, *set, *set_in_executable;
};

/// Adds the three calls that take the same description of a node.
template <class Make, class... Arguments>
void add_trio(Table& table, Names names, Work (Make::* /*unused*/)(Call&, const Work&, Arguments...) const) {
  table.add(names.add, [](Call& call, Handle* result, Handle graph, const Handle* dependencies, size_t count,
                          Arguments... arguments) {
    add_node(call, result, graph, dependencies, count, Make{}(call, {}, arguments...));
  });
  if (names.set != nullptr) {
    table.add(names.set, [](Call& call, Handle handle, Arguments... arguments) {
      auto& node = call.handles.get<Node>(handle);
      device::set_work(call, node, Make{}(call, node.work, arguments...));
    });
  }
  table.add(names.set_in_executable, [](Call& call, Handle handle, Handle node, Arguments... arguments) {
    auto& executable = call.handles.get<GraphExec>(handle);
    executable.set_work(node, Make{}(call, executable.step(node).work, arguments...));
  });
}

template <class Make>
void add_trio(Table& table, Names names, Make /*make*/) {
  add_trio(table, names, &Make::operator());
}

void add_setters(Table& table) {
  add_trio(table, {"cudaGraphAddKernelNode", "cudaGraphKernelNodeSetParams", "cudaGraphExecKernelNodeSetParams"},
           [](Call& call, const Work& old, const cudaKernelNodeParams* parameters) {
             return kernel_work(call, old, deref(parameters), call.context());
           });
  add_trio(
      table, {"cudaGraphAddMemcpyNode", "cudaGraphMemcpyNodeSetParams", "cudaGraphExecMemcpyNodeSetParams"},
      [](Call& call, const Work&, const cudaMemcpy3DParms* box) { return validated(call, copy_of(call, deref(box))); });
  add_trio(table, {"cudaGraphAddMemcpyNode1D", "cudaGraphMemcpyNodeSetParams1D", "cudaGraphExecMemcpyNodeSetParams1D"},
           [](Call& call, const Work&, void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
             return validated(call, copy_of(to, from, bytes, kind));
           });
  add_trio(
      table,
      {"cudaGraphAddMemcpyNodeToSymbol", "cudaGraphMemcpyNodeSetParamsToSymbol",
       "cudaGraphExecMemcpyNodeSetParamsToSymbol"},
      [](Call& call, const Work&, const void* symbol, const void* from, size_t bytes, size_t offset,
         cudaMemcpyKind kind) { return validated(call, copy_to_symbol(call, symbol, from, bytes, offset, kind)); });
  add_trio(table,
           {"cudaGraphAddMemcpyNodeFromSymbol", "cudaGraphMemcpyNodeSetParamsFromSymbol",
            "cudaGraphExecMemcpyNodeSetParamsFromSymbol"},
           [](Call& call, const Work&, void* to, const void* symbol, size_t bytes, size_t offset, cudaMemcpyKind kind) {
             return validated(call, copy_from_symbol(call, to, symbol, bytes, offset, kind));
           });
  add_trio(
      table, {"cudaGraphAddMemsetNode", "cudaGraphMemsetNodeSetParams", "cudaGraphExecMemsetNodeSetParams"},
      [](Call& call, const Work&, const cudaMemsetParams* parameters) { return fill_work(call, deref(parameters)); });
  add_trio(table, {"cudaGraphAddHostNode", "cudaGraphHostNodeSetParams", "cudaGraphExecHostNodeSetParams"},
           [](Call&, const Work&, const cudaHostNodeParams* parameters) -> Work {
             require(deref(parameters).fn != nullptr, "the function is null");
             return device::HostWork{parameters->fn, parameters->userData};
           });
  add_trio(table, {"cudaGraphAddChildGraphNode", nullptr, "cudaGraphExecChildGraphNodeSetParams"},
           [](Call& call, const Work&, Handle graph) { return child_work(call, graph); });
  add_trio(table,
           {"cudaGraphAddEventRecordNode", "cudaGraphEventRecordNodeSetEvent", "cudaGraphExecEventRecordNodeSetEvent"},
           [](Call& call, const Work&, Handle event) -> Work {
             return device::RecordWork{share(device::event_of(call, event))};
           });
  add_trio(table, {"cudaGraphAddEventWaitNode", "cudaGraphEventWaitNodeSetEvent", "cudaGraphExecEventWaitNodeSetEvent"},
           [](Call& call, const Work&, Handle event) -> Work {
             return device::WaitWork{share(device::event_of(call, event))};
           });
  table.add("cudaGraphAddEmptyNode", [](Call& call, Handle* result, Handle graph, const Handle* dependencies,
                                        size_t count) { add_node(call, result, graph, dependencies, count, {}); });
  table.add("cudaGraphAddMemAllocNode", [](Call& call, Handle* result, Handle graph, const Handle* dependencies,
                                           size_t count, cudaMemAllocNodeParams* parameters) {
    add_node(call, result, graph, dependencies, count, allocate_work(deref(parameters)));
  });
  table.add("cudaGraphAddMemFreeNode", [](Call& call, Handle* result, Handle graph, const Handle* dependencies,
                                          size_t count, Address at) {
    add_node(call, result, graph, dependencies, count, device::prepare_free_node(call.handles.get<Graph>(graph), at));
  });
}

template <class T>
T& work_of(Call& call, Handle node) {
  return call.handles.get<Node>(node).as<T>();
}

void add_getters(Table& table) {
  table.add("cudaGraphKernelNodeGetParams", [](Call& call, Handle node, cudaKernelNodeParams* result) {
    const auto& work = work_of<KernelWork>(call, node);
    const Dim3 grid = work.config.grid, block = work.config.block;
    deref(result) = {const_cast<void*>(pointer_of(*work.function)),
                     {grid.x, grid.y, grid.z},
                     {block.x, block.y, block.z},
                     static_cast<unsigned>(work.config.dynamic_shared),
                     call.handles.get<Node>(node).argument_pointers()};
  });
  table.add("cudaGraphMemcpyNodeGetParams", [](Call& call, Handle node, cudaMemcpy3DParms* result) {
    deref(result) = parameters_of(call, work_of<device::CopyWork>(call, node));
  });
  table.add("cudaGraphMemsetNodeGetParams", [](Call& call, Handle node, cudaMemsetParams* result) {
    const auto& work = work_of<device::FillWork>(call, node);
    deref(result) = {pointer_to(work.to.first()),
                     work.to.pitch,
                     work.value,
                     work.element_bytes,
                     work.extent.width / work.element_bytes,
                     work.extent.height};
  });
  table.add("cudaGraphHostNodeGetParams", [](Call& call, Handle node, cudaHostNodeParams* result) {
    const auto& work = work_of<device::HostWork>(call, node);
    deref(result) = {work.function, work.data};
  });
  table.add("cudaGraphChildGraphNodeGetGraph", [](Call& call, Handle node, Handle* graph) {
    deref(graph) = work_of<device::ChildWork>(call, node).graph->handle();
  });
  table.add("cudaGraphEventRecordNodeGetEvent", [](Call& call, Handle node, Handle* event) {
    deref(event) = work_of<device::RecordWork>(call, node).event->handle();
  });
  table.add("cudaGraphEventWaitNodeGetEvent", [](Call& call, Handle node, Handle* event) {
    deref(event) = work_of<device::WaitWork>(call, node).event->handle();
  });
  table.add("cudaGraphMemFreeNodeGetParams",
            [](Call& call, Handle node, Address* at) { deref(at) = work_of<device::FreeWork>(call, node).at; });
  table.add("cudaGraphMemAllocNodeGetParams", [](Call& call, Handle node, cudaMemAllocNodeParams* result) {
    const device::GraphMemory& memory = *work_of<device::AllocateWork>(call, node).memory;
    deref(result) = {
        .poolProps = {.allocType = cudaMemAllocationTypePinned, .location = {cudaMemLocationTypeDevice, memory.device}},
        .bytesize = memory.bytes,
        .dptr = pointer_to(memory.base)};
  });
}

void set_attributes(Call& call, Node& node, device::LaunchAttributes attributes) {
  auto& work = node.as<KernelWork>();
  device::LaunchConfig config = work.config;
  config.attributes = std::move(attributes);
  if (config.attributes.contains(cudaLaunchAttributeCooperative)) config.cooperative = false;  // the attribute decides
  work = device::prepare_launch(call, *work.context, *work.function, std::move(config), {node.argument_pointers()});
}

void add_kernel_attributes(Table& table) {
  table.add("cudaGraphKernelNodeGetAttribute", [](Call& call, Handle node, int which, device::AttributeValue* value) {
    const device::LaunchConfig& config = work_of<KernelWork>(call, node).config;
    validate_attribute(device::AttributeOwner::kNode, which);
    const auto found = config.attributes.find(which);
    deref(value) = found != config.attributes.end() ? found->second : device::AttributeValue{};
    if (which == cudaLaunchAttributeCooperative && config.cooperative) *value = {1};
  });
  table.add("cudaGraphKernelNodeSetAttribute",
            [](Call& call, Handle node, int which, const device::AttributeValue* value) {
              device::LaunchAttributes attributes = work_of<KernelWork>(call, node).config.attributes;
              validate_attribute(device::AttributeOwner::kNode, which, deref(value));
              attributes[which] = *value;
              set_attributes(call, call.handles.get<Node>(node), std::move(attributes));
            });
  table.add("cudaGraphKernelNodeCopyAttributes", [](Call& call, Handle to, Handle from) {
    set_attributes(call, call.handles.get<Node>(to), work_of<KernelWork>(call, from).config.attributes);
  });
}

#if CUDART_VERSION >= 12020
void add_any(Call& call, Handle* result, Handle graph, const Handle* dependencies, const device::EdgeData* edges,
             size_t count, cudaGraphNodeParams* parameters) {
  add_node(call, result, graph, dependencies, count,
           any_work(call, {}, deref(parameters), &call.handles.get<Graph>(graph)), edges);
  show_bodies(call, *result, *parameters);
}

void add_any_kind(Table& table) {
  table.add(in_12("cudaGraphAddNode"), [](Call& call, Handle* result, Handle graph, const Handle* dependencies,
                                          size_t count, cudaGraphNodeParams* parameters) {
    add_any(call, result, graph, dependencies, nullptr, count, parameters);
  });
  table.add({"cudaGraphAddNode_v2", in_13("cudaGraphAddNode")},
            [](Call& call, Handle* result, Handle graph, const Handle* dependencies, const device::EdgeData* edges,
               size_t count, cudaGraphNodeParams* parameters) {
              add_any(call, result, graph, dependencies, edges, count, parameters);
            });
  table.add("cudaGraphNodeSetParams", [](Call& call, Handle handle, cudaGraphNodeParams* parameters) {
    auto& node = call.handles.get<Node>(handle);
    device::set_work(call, node, any_work(call, node.work, deref(parameters), nullptr));
  });
  table.add("cudaGraphExecNodeSetParams", [](Call& call, Handle handle, Handle node, cudaGraphNodeParams* parameters) {
    auto& executable = call.handles.get<GraphExec>(handle);
    executable.set_work(node, any_work(call, executable.step(node).work, deref(parameters), nullptr));
  });
}
#endif

}  // namespace

void add_node(Call& call, Handle* result, Handle graph, const Handle* dependencies, size_t count, Work work,
              const device::EdgeData* edges) {
  deref(result);
  *result = call.handles.get<Graph>(graph).add(call, std::move(work), handles_of(dependencies, count), edges).handle();
}

Work kernel_work(Call& call, const Work& old, const cudaKernelNodeParams& parameters, device::Context& context) {
  const auto* before = std::get_if<KernelWork>(&old);
  device::LaunchConfig config = before != nullptr ? before->config : device::LaunchConfig{};
  config.grid = dim3_of(parameters.gridDim);
  config.block = dim3_of(parameters.blockDim);
  config.dynamic_shared = parameters.sharedMemBytes;
  return device::prepare_launch(call, context, function_of(call, parameters.func), std::move(config),
                                {parameters.kernelParams, parameters.extra});
}

#if CUDART_VERSION >= 12020
void show_bodies([[maybe_unused]] Call& call, [[maybe_unused]] Handle node,
                 [[maybe_unused]] cudaGraphNodeParams& parameters) {
#if CUDART_VERSION >= 12030
  if (auto* work = std::get_if<device::ConditionalWork>(&call.handles.get<Node>(node).work))
    parameters.conditional.phGraph_out = reinterpret_cast<cudaGraph_t*>(work->bodies.data());
#endif
}

/// Each member of the union starts like the older structure of its kind.
Work any_work(Call& call, const Work& old, cudaGraphNodeParams& parameters, const Graph* graph) {
  switch (parameters.type) {
    case cudaGraphNodeTypeKernel:
      return kernel_work(call, old, reinterpret_cast<const cudaKernelNodeParams&>(parameters.kernel), call.context());
    case cudaGraphNodeTypeMemcpy:
      return validated(call, copy_of(call, parameters.memcpy.copyParams));
    case cudaGraphNodeTypeMemset:
      return fill_work(call, reinterpret_cast<const cudaMemsetParams&>(parameters.memset));
    case cudaGraphNodeTypeHost:
      return device::HostWork{parameters.host.fn, parameters.host.userData};
    case cudaGraphNodeTypeGraph:
      // The ownership follows the handle. A clone serves for a graph that is moved, unless it has memory nodes.
      if (*reinterpret_cast<const int*>(&parameters.graph.graph + 1) != 0 &&
          call.handles.get<Graph>(parameters.graph.graph).has_memory_nodes())
        throw Unsupported("child graphs with memory nodes are not supported");
      return child_work(call, parameters.graph.graph);
    case cudaGraphNodeTypeEmpty:
      return {};
    case cudaGraphNodeTypeWaitEvent:
      return device::WaitWork{share(device::event_of(call, parameters.eventWait.event))};
    case cudaGraphNodeTypeEventRecord:
      return device::RecordWork{share(device::event_of(call, parameters.eventRecord.event))};
    case cudaGraphNodeTypeMemAlloc:
      require(graph != nullptr, "a memory node cannot be changed", Status::kNotSupported);
      return allocate_work(reinterpret_cast<cudaMemAllocNodeParams&>(parameters.alloc));
    case cudaGraphNodeTypeMemFree:
      require(graph != nullptr, "a memory node cannot be changed", Status::kNotSupported);
      return device::prepare_free_node(*graph, address_of(parameters.free.dptr));
#if CUDART_VERSION >= 12030
    case cudaGraphNodeTypeConditional:
      require(graph != nullptr, "a conditional node cannot be changed", Status::kNotSupported);
      return device::prepare_conditional(*graph, parameters.conditional.handle, parameters.conditional.type,
                                         parameters.conditional.size);
#endif
    default:
      throw Unsupported("external semaphore nodes are not supported");
  }
}
#endif

void add_graph_nodes(Table& table) {
  add_setters(table);
  add_getters(table);
  add_kernel_attributes(table);
  table.add("cudaGraphConditionalHandleCreate",
            [](Call& call, uint64_t* result, Handle graph, unsigned initial, unsigned flags) {
              deref(result);
              *result = device::create_condition(call, call.handles.get<Graph>(graph), call.context(), initial, flags);
            });
#if CUDART_VERSION >= 12020
  add_any_kind(table);
#endif
}

}  // namespace wg::preload::cudart
