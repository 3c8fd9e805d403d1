// Streams, events and host functions.
#include "gpu/ordering.h"
#include "gpu/own_calls.h"
#include "preload/gpu/hook.h"

namespace wg::preload::on_gpu {
namespace {

template <class... Rest>
void create_stream(HookedCall& hooked, CUstream* stream, Rest... /*rest*/) {
  if (hooked.pass()) hooked.add_stream(*stream);
}
constexpr auto kCreateWithPriority = create_stream<unsigned, int>;
constexpr auto kCreateInGreenContext = create_stream<void*, unsigned, int>;
WG_HOOK(cuStreamCreate, create_stream<unsigned>);
WG_HOOK(cuStreamCreateWithPriority, kCreateWithPriority);
WG_HOOK(cuGreenCtxStreamCreate, kCreateInGreenContext);

void destroy_stream(HookedCall& hooked, CUstream stream) { hooked.mirror.streams.erase(stream); }
WG_HOOK(cuStreamDestroy, destroy_stream);
WG_HOOK(cuStreamDestroy_v2, destroy_stream);

WG_HOOK_BOTH(cuStreamSynchronize, _ptsz, gpu::await_stream);
WG_HOOK_BOTH(cuStreamQuery, _ptsz, gpu::await_stream);

template <class... Rest>
void begin_capture(HookedCall& hooked, CUstream /*stream*/, Rest... /*rest*/) {
  ++gpu::captures_under_way;  // first, since other threads go on meanwhile
  if (!hooked.pass()) --gpu::captures_under_way;
}
constexpr auto kBeginCaptureToGraph = begin_capture<CUgraph, const void*, const void*, size_t, int>;
WG_HOOK_BOTH(cuStreamBeginCapture, _ptsz, begin_capture<>);
WG_HOOK_BOTH(cuStreamBeginCapture_v2, _ptsz, begin_capture<int>);
WG_HOOK_BOTH(cuStreamBeginCaptureToGraph, _ptsz, kBeginCaptureToGraph);

void end_capture(HookedCall& hooked, CUstream stream, CUgraph* /*graph*/) {
  const bool was_captured = !hooked.stream(stream);
  hooked.pass();  // a capture that has failed ends too
  if (was_captured && gpu::captures_under_way != 0 && hooked.stream(stream)) --gpu::captures_under_way;
}
WG_HOOK_BOTH(cuStreamEndCapture, _ptsz, end_capture);

void record_with_flags(HookedCall& hooked, CUevent event, CUstream stream, unsigned /*flags*/) {
  gpu::record_event(hooked, event, stream);
}
WG_HOOK_BOTH(cuEventRecord, _ptsz, gpu::record_event);
WG_HOOK_BOTH(cuEventRecordWithFlags, _ptsz, record_with_flags);

void wait_for_event(HookedCall& hooked, CUstream stream, CUevent event, unsigned /*flags*/) {
  gpu::wait_for_event(hooked, stream, event);
}
WG_HOOK_BOTH(cuStreamWaitEvent, _ptsz, wait_for_event);

void await_event(HookedCall& hooked, CUevent event) { gpu::await_events(hooked, {event}); }
WG_HOOK(cuEventSynchronize, await_event);
WG_HOOK(cuEventQuery, await_event);

void elapsed_time(HookedCall& hooked, float* /*time*/, CUevent start, CUevent end) {
  gpu::await_events(hooked, {start, end});
}
WG_HOOK(cuEventElapsedTime, elapsed_time);
WG_HOOK(cuEventElapsedTime_v2, elapsed_time);

void destroy_event(HookedCall& hooked, CUevent event) { hooked.mirror.events.erase(event); }
WG_HOOK(cuEventDestroy, destroy_event);
WG_HOOK(cuEventDestroy_v2, destroy_event);

template <class Value>
void wait_for_value(HookedCall& hooked, CUstream stream, CUdeviceptr /*at*/, Value /*value*/, unsigned /*flags*/) {
  gpu::wait_for_anything(hooked, stream);
}
WG_HOOK_BOTH(cuStreamWaitValue32, _ptsz, wait_for_value<uint32_t>);
WG_HOOK_BOTH(cuStreamWaitValue32_v2, _ptsz, wait_for_value<uint32_t>);
WG_HOOK_BOTH(cuStreamWaitValue64, _ptsz, wait_for_value<uint64_t>);
WG_HOOK_BOTH(cuStreamWaitValue64_v2, _ptsz, wait_for_value<uint64_t>);

template <class Value>
void write_value(HookedCall& hooked, CUstream stream, CUdeviceptr /*at*/, Value /*value*/, unsigned /*flags*/) {
  gpu::signal_host(hooked, stream);
}
WG_HOOK_BOTH(cuStreamWriteValue32, _ptsz, write_value<uint32_t>);
WG_HOOK_BOTH(cuStreamWriteValue32_v2, _ptsz, write_value<uint32_t>);
WG_HOOK_BOTH(cuStreamWriteValue64, _ptsz, write_value<uint64_t>);
WG_HOOK_BOTH(cuStreamWriteValue64_v2, _ptsz, write_value<uint64_t>);

void batch_of_values(HookedCall& hooked, CUstream stream, unsigned /*count*/, void* /*operations*/,
                     unsigned /*flags*/) {
  gpu::wait_for_anything(hooked, stream);
  gpu::signal_host(hooked, stream);
}
WG_HOOK_BOTH(cuStreamBatchMemOp, _ptsz, batch_of_values);
WG_HOOK_BOTH(cuStreamBatchMemOp_v2, _ptsz, batch_of_values);

void wait_for_semaphores(HookedCall& hooked, const void* /*semaphores*/, const void* /*values*/, unsigned /*count*/,
                         CUstream stream) {
  gpu::wait_for_anything(hooked, stream);
}
WG_HOOK_BOTH(cuWaitExternalSemaphoresAsync, _ptsz, wait_for_semaphores);

/// A host function may tell any thread that the stream has come this far, so ours runs just before it.
void announce(HookedCall& hooked, CUstream stream) {
  std::function<void()> arrive = gpu::announce_host_function(hooked, stream);
  if (!arrive) return;
  auto* first = new std::function<void()>(std::move(arrive));
  const auto run = [](void* function) {
    (*std::unique_ptr<std::function<void()>>(static_cast<std::function<void()>*>(function)))();
  };
  CUstream real = hooked.explicit_handle(stream);
  if (hooked.drive([&] { return WG_DRIVER(cuLaunchHostFunc)(real, run, first); }) != CUDA_SUCCESS) delete first;
}

void launch_host_function(HookedCall& hooked, CUstream stream, CUhostFn /*function*/, void* /*data*/) {
  announce(hooked, stream);
}
WG_HOOK_BOTH(cuLaunchHostFunc, _ptsz, launch_host_function);

void add_callback(HookedCall& hooked, CUstream stream, CUstreamCallback /*function*/, void* /*data*/,
                  unsigned /*flags*/) {
  announce(hooked, stream);
}
WG_HOOK_BOTH(cuStreamAddCallback, _ptsz, add_callback);

}  // namespace
}  // namespace wg::preload::on_gpu
