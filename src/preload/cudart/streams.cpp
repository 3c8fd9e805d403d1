#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "device/code/launch_attributes.h"
#include "device/graph/graph.h"
#include "device/graph/stream_capture.h"
#include "device/model/architecture.h"
#include "device/model/capture.h"
#include "device/model/handles.h"
#include "device/model/run.h"
#include "device/model/stream.h"
#include "device/model/work.h"
#include "device/queue/events.h"
#include "device/queue/host_functions.h"
#include "device/queue/streams.h"
#include "device/queue/submit.h"
#include "device/queue/waits.h"
#include "preload/cudart/convert.h"

namespace wg::preload::cudart {
namespace {

using device::event_of;
using device::Handle;

void add_stream_calls(Table& table) {
  table.add("cudaStreamCreate", [](Call& call, Handle* stream) {
    deref(stream);
    *stream = device::create_stream(call, 0, 0).handle();
  });
  table.add("cudaStreamCreateWithFlags", [](Call& call, Handle* stream, unsigned flags) {
    deref(stream);
    *stream = device::create_stream(call, flags, 0).handle();
  });
  table.add("cudaStreamCreateWithPriority", [](Call& call, Handle* stream, unsigned flags, int priority) {
    deref(stream);
    *stream = device::create_stream(call, flags, priority).handle();
  });
  table.add("cudaStreamDestroy", [](Call& call, Handle stream) { device::destroy_stream(call, stream); });
  table.add("cudaStreamSynchronize", [](Call& call, Handle stream) { device::synchronize(call, call.stream(stream)); });
  table.add("cudaStreamQuery", [](Call& call, Handle stream) {
    if (!device::query(call, call.stream(stream))) call.answer(Status::kNotReady);
  });
  table.add("cudaStreamGetFlags", [](Call& call, Handle stream, unsigned* flags) {
    deref(flags) = call.stream(stream).blocking() ? cudaStreamDefault : cudaStreamNonBlocking;
  });
  table.add("cudaStreamGetPriority",
            [](Call& call, Handle stream, int* priority) { deref(priority) = call.stream(stream).priority; });
  table.add("cudaStreamGetId",
            [](Call& call, Handle stream, uint64_t* id) { deref(id) = call.stream(stream).label->id; });
  table.add("cudaStreamGetDevice",
            [](Call& call, Handle stream, int* ordinal) { deref(ordinal) = call.stream(stream).label->device; });
  table.add("cudaStreamSetAttribute", [](Call& call, Handle handle, int which, const device::AttributeValue* value) {
    device::Stream& stream = call.stream(handle);
    validate_attribute(device::AttributeOwner::kStream, which, deref(value));
    stream.attributes[which] = *value;
    if (which != cudaLaunchAttributePriority) return;
    std::memcpy(&stream.priority, value->data(), sizeof stream.priority);
    stream.priority = std::clamp(stream.priority, device::kHighestPriority, 0);
  });
  table.add("cudaStreamGetAttribute", [](Call& call, Handle handle, int which, device::AttributeValue* value) {
    device::Stream& stream = call.stream(handle);
    validate_attribute(device::AttributeOwner::kStream, which);
    deref(value) = stream.attributes[which];
    if (which == cudaLaunchAttributePriority) std::memcpy(value->data(), &stream.priority, sizeof stream.priority);
  });
  table.add("cudaStreamCopyAttributes", [](Call& call, Handle to, Handle from) {
    call.stream(to).attributes = call.stream(from).attributes;
    call.stream(to).priority = call.stream(from).priority;
  });
  table.add("cudaLaunchHostFunc", [](Call& call, Handle stream, cudaHostFn_t function, void* data) {
    device::submit(call, call.stream(stream), device::HostWork{function, data});
  });
  table.add("cudaStreamAddCallback", [](Call& call, cudaStream_t stream, cudaStreamCallback_t function, void* data,
                                        unsigned flags) {
    require(function != nullptr && flags == 0, "the function must be given, and the flags be 0");
    device::forbid_capture(call.stream(stream));
    const auto callback = [=](Status status) { function(stream, static_cast<cudaError_t>(error_code(status)), data); };
    device::submit(call, call.stream(stream), device::HostWork{.callback = callback});
  });
}

void add_event_calls(Table& table) {
  table.add("cudaEventCreate", [](Call& call, Handle* event) {
    deref(event);
    *event = device::create_event(call, 0).handle();
  });
  table.add("cudaEventCreateWithFlags", [](Call& call, Handle* event, unsigned flags) {
    deref(event);
    *event = device::create_event(call, flags).handle();
  });
  table.add("cudaEventDestroy", [](Call& call, Handle event) { call.handles.remove(event_of(call, event)); });
  table.add("cudaEventRecord", [](Call& call, Handle event, Handle stream) {
    device::record(call, event_of(call, event), call.stream(stream));
  });
  table.add("cudaEventRecordWithFlags", [](Call& call, Handle event, Handle stream, unsigned flags) {
    require(flags <= cudaEventRecordExternal, "the flags are not those of a record");
    device::record(call, event_of(call, event), call.stream(stream), flags != 0);
  });
  table.add("cudaStreamWaitEvent", [](Call& call, Handle stream, Handle event, unsigned flags) {
    require(flags <= cudaEventWaitExternal, "the flags are not those of a wait");
    device::wait(call, call.stream(stream), event_of(call, event), flags != 0);
  });
  table.add("cudaEventSynchronize", [](Call& call, Handle event) { device::synchronize(call, event_of(call, event)); });
  table.add("cudaEventQuery", [](Call& call, Handle event) {
    if (!device::query(call, event_of(call, event))) call.answer(Status::kNotReady);
  });
  const auto elapsed = [](Call& call, float* milliseconds, Handle start, Handle end) {
    deref(milliseconds) = device::elapsed_milliseconds(call, event_of(call, start), event_of(call, end));
  };
  table.add({"cudaEventElapsedTime", "cudaEventElapsedTime_v2"}, elapsed);
}

void describe_capture(Call& call, Handle handle, int* status, uint64_t* id, Handle* graph, const Handle** nodes,
                      const device::EdgeData** edges, size_t* count) {
  device::Stream& stream = call.stream(handle);
  deref(status) = device::capture_status(stream);
  if (*status != cudaStreamCaptureStatusActive) return;
  static thread_local std::vector<device::EdgeData>* const plain_edges = new std::vector<device::EdgeData>;
  if (edges != nullptr) {
    plain_edges->resize(std::max(plain_edges->size(), stream.frontier.size()));
    *edges = plain_edges->data();
  }
  set_optional(id, stream.capture->id);
  set_optional(graph, device::captured_graph(stream).handle());
  set_optional(nodes, stream.frontier.data());
  set_optional(count, stream.frontier.size());
}

/// A capture keeps no data for the edges to its next node, which then wait for more than they would on a GPU.
void note_dropped_edges(Call& call, const device::EdgeData* edges, size_t count) {
  if (edges == nullptr || std::count(edges, edges + count, device::EdgeData{}) == static_cast<ptrdiff_t>(count)) return;
  device::run_sink().gap(
      {.message = fmt::format("`{}`: its programmatic edges were checked as full dependencies", call.name()),
       .stack = call.stack().frames()});
}

void update_dependencies(Call& call, Handle stream, const Handle* nodes, size_t count, unsigned flags) {
  require(flags <= cudaStreamSetCaptureDependencies, "the flags are not those of an update");
  device::update_capture_dependencies(call, call.stream(stream), handles_of(nodes, count), flags != 0);
}

void add_capture_calls(Table& table) {
  table.add("cudaStreamBeginCapture",
            [](Call& call, Handle stream, int mode) { device::begin_capture(call, call.stream(stream), mode); });
  table.add("cudaStreamBeginCaptureToGraph", [](Call& call, Handle stream, Handle graph, const Handle* nodes,
                                                const device::EdgeData* edges, size_t count, int mode) {
    note_dropped_edges(call, edges, count);
    device::begin_capture(call, call.stream(stream), mode, &call.handles.get<device::Graph>(graph),
                          handles_of(nodes, count));
  });
  table.add("cudaStreamEndCapture", [](Call& call, Handle stream, Handle* graph) {
    set_optional(graph, nullptr);
    set_optional(graph, device::end_capture(call, call.stream(stream)).handle());
  });
  table.add("cudaStreamIsCapturing", [](Call& call, Handle stream, int* status) {
    deref(status) = device::capture_status(call.stream(stream));
  });
  table.add(in_12("cudaStreamGetCaptureInfo"), [](Call& call, Handle stream, int* status, uint64_t* id) {
    describe_capture(call, stream, status, id, nullptr, nullptr, nullptr, nullptr);
  });
  table.add("cudaStreamGetCaptureInfo_v2",
            [](Call& call, Handle stream, int* status, uint64_t* id, Handle* graph, const Handle** nodes,
               size_t* count) { describe_capture(call, stream, status, id, graph, nodes, nullptr, count); });
  table.add({"cudaStreamGetCaptureInfo_v3", in_13("cudaStreamGetCaptureInfo")},
            [](Call& call, Handle stream, int* status, uint64_t* id, Handle* graph, const Handle** nodes,
               const device::EdgeData** edges,
               size_t* count) { describe_capture(call, stream, status, id, graph, nodes, edges, count); });
  table.add(in_12("cudaStreamUpdateCaptureDependencies"),
            [](Call& call, Handle stream, const Handle* nodes, size_t count, unsigned flags) {
              update_dependencies(call, stream, nodes, count, flags);
            });
  table.add(
      {"cudaStreamUpdateCaptureDependencies_v2", in_13("cudaStreamUpdateCaptureDependencies")},
      [](Call& call, Handle stream, const Handle* nodes, const device::EdgeData* edges, size_t count, unsigned flags) {
        note_dropped_edges(call, edges, count);
        update_dependencies(call, stream, nodes, count, flags);
      });
  table.add("cudaThreadExchangeStreamCaptureMode", [](Call& call, int* mode) {
    require(deref(mode) >= 0 && *mode <= cudaStreamCaptureModeRelaxed, "there is no such capture mode");
    *mode = static_cast<int>(std::exchange(call.thread.capture_mode, static_cast<device::CaptureMode>(*mode)));
  });
}

}  // namespace

void add_streams(Table& table) {
  add_stream_calls(table);
  add_event_calls(table);
  add_capture_calls(table);
}

}  // namespace wg::preload::cudart
