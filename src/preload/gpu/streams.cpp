// Streams, events and host functions.
#include "gpu/inspection.h"
#include "gpu/ordering.h"
#include "gpu/own_calls.h"
#include "preload/gpu/table.h"

namespace wg::preload::on_gpu {
namespace {

void create_stream(HookedCall& hooked, CUstream* stream) {
  if (hooked.pass()) hooked.add_stream(*stream);
}

void destroy_stream(HookedCall& hooked, CUstream stream) {
  gpu::stream_after_sentinel(hooked, stream);
  hooked.mirror.forget_stream(stream);
}

void begin_capture(HookedCall& hooked, CUstream stream) {
  ++gpu::captures_under_way;  // first, since other threads go on meanwhile
  gpu::send_all_batches(hooked);
  if (!hooked.pass()) {
    --gpu::captures_under_way;
  } else if (const auto known = hooked.mirror.streams.find(stream); known != hooked.mirror.streams.end()) {
    known->second.has_begun_capture = true;
  }
}

void end_capture(HookedCall& hooked, CUstream stream) {
  const bool was_captured = !hooked.stream(stream);
  hooked.pass();  // a capture that has failed ends too
  if (!was_captured || gpu::captures_under_way == 0 || !hooked.stream(stream)) return;
  --gpu::captures_under_way;
  if (const auto known = hooked.mirror.streams.find(stream); known != hooked.mirror.streams.end())
    known->second.has_begun_capture = false;
  // PyTorch fills its generator's seed just before a capture, and replays the graph elsewhere without waiting for that.
  if (hooked.call.stack().framework().pools_graph_memory) gpu::assume_host_saw(hooked, stream);
}

void await_event(HookedCall& hooked, CUevent event) { gpu::await_events(hooked, {event}); }

void elapsed_time(HookedCall& hooked, float* /*time*/, CUevent start, CUevent end) {
  gpu::await_events(hooked, {start, end});
}

void destroy_event(HookedCall& hooked, CUevent event) { hooked.mirror.events.erase(event); }

void batch_of_values(HookedCall& hooked, CUstream stream) {
  gpu::wait_for_anything(hooked, stream);
  gpu::signal_host(hooked, stream);
}

void wait_for_semaphores(HookedCall& hooked, const void* /*semaphores*/, const void* /*values*/, unsigned /*count*/,
                         CUstream stream) {
  gpu::wait_for_anything(hooked, stream);
}

void signal_semaphores(HookedCall& hooked, const void* /*semaphores*/, const void* /*values*/, unsigned /*count*/,
                       CUstream stream) {
  gpu::signal_host(hooked, stream);
}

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

}  // namespace

void add_streams(Table& table) {
  table.add({"cuStreamCreate", "cuStreamCreateWithPriority", "cuGreenCtxStreamCreate"}, create_stream);
  table.add({"cuStreamDestroy", "cuStreamDestroy_v2"}, destroy_stream);
  table.add({"cuStreamSynchronize", "cuStreamQuery"}, gpu::await_stream);
  table.add({"cuStreamBeginCapture", "cuStreamBeginCapture_v2", "cuStreamBeginCaptureToGraph"}, begin_capture);
  table.add("cuStreamEndCapture", end_capture);
  table.add({"cuEventRecord", "cuEventRecordWithFlags"}, gpu::record_event);
  table.add("cuStreamWaitEvent", gpu::wait_for_event);
  table.add({"cuEventSynchronize", "cuEventQuery"}, await_event);
  table.add({"cuEventElapsedTime", "cuEventElapsedTime_v2"}, elapsed_time);
  table.add({"cuEventDestroy", "cuEventDestroy_v2"}, destroy_event);
  table.add({"cuStreamWaitValue32", "cuStreamWaitValue32_v2", "cuStreamWaitValue64", "cuStreamWaitValue64_v2"},
            gpu::wait_for_anything);
  table.add({"cuStreamWriteValue32", "cuStreamWriteValue32_v2", "cuStreamWriteValue64", "cuStreamWriteValue64_v2"},
            gpu::signal_host);
  table.add({"cuStreamBatchMemOp", "cuStreamBatchMemOp_v2"}, batch_of_values);
  table.add("cuWaitExternalSemaphoresAsync", wait_for_semaphores);
  table.add("cuSignalExternalSemaphoresAsync", signal_semaphores);
  table.add({"cuLaunchHostFunc", "cuStreamAddCallback"}, announce);
}

}  // namespace wg::preload::on_gpu
