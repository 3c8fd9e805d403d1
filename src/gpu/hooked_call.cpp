#include "gpu/hooked_call.h"

#include <thread>
#include <utility>

#include "device/host/entry.h"
#include "device/model/devices.h"
#include "device/model/lock.h"
#include "device/model/process_life.h"
#include "device/model/status.h"
#include "device/model/stream.h"
#include "device/queue/executor.h"
#include "device/queue/waits.h"
#include "gpu/own_calls.h"
#include "gpu/stopwatch.h"

namespace wg::gpu {
namespace {

thread_local bool in_hooked_call = false;

const char* status_name(device::Status status) { return name_of(static_cast<CUresult>(status)); }

}  // namespace

HookedCall::HookedCall(device::Call& call, bool per_thread, Action original, std::optional<CUresult>& result)
    : call(call), mirror(Mirror::instance()), per_thread_(per_thread), original_(original), result_(result) {
  if (!mirror.has_arrivals) return;
  std::unique_lock lock(mirror.arrivals_mutex);
  mirror.has_arrivals = false;
  const std::optional<check::StreamClock> arrived = std::exchange(mirror.arrivals, std::nullopt);
  lock.unlock();
  if (arrived) device::executor().learn(*arrived);
}

CUresult HookedCall::run(const char* name, bool per_thread, Action original,
                         FunctionRef<void(HookedCall&)> body) noexcept {
  if (in_hooked_call || device::is_forked_child()) return original();
  in_hooked_call = true;
  std::optional<CUresult> result;
  device::run_call({name, device::Api::kDriver, per_thread, status_name}, [&](device::Call& call) {
    HookedCall hooked(call, per_thread, original, result);
    try {
      body(hooked);
    } catch (const device::Error& error) {
      if (!result && is_sticky(static_cast<CUresult>(error.status))) hooked.pass();  // to report the fault
      throw;
    }
    if (!result) hooked.pass();
  });
  if (!result) result = original();
  in_hooked_call = false;
  return *result;
}

bool HookedCall::is_under_way() { return in_hooked_call; }

bool HookedCall::pass() { return pass_instead(original_); }

bool HookedCall::pass_timed(const GpuStream& stream, std::span<const check::CommandPtr> commands) {
  Stopwatch* stopwatch = stream.context.stopwatch.get();
  if (stopwatch == nullptr) return pass();
  Stopwatch::Lap lap = [&] {
    const OwnCalls own(stream.context.real);
    return stopwatch->new_lap({commands.begin(), commands.end()});
  }();
  drive([&] { return WG_DRIVER(cuEventRecord)(lap.start, stream.real); });
  const bool succeeded = pass();
  if (drive([&] { return WG_DRIVER(cuEventRecord)(lap.end, stream.real); }) == CUDA_SUCCESS)
    stopwatch->add(std::move(lap));
  return succeeded;
}

void HookedCall::fail(std::string subject) const {
  const auto status = static_cast<device::Status>(result());
  if (is_sticky(result()) || result() == CUDA_ERROR_DEINITIALIZED) throw device::Error::quiet(status);
  device::Error error(status, description_of(result()));
  error.subject = std::move(subject);
  throw error;  // NOLINT(misc-throw-by-value-catch-by-reference)
}

CUresult HookedCall::drive(Action action) {
  CUresult result = CUDA_SUCCESS;
  {
    const device::Unlocked unlocked;
    result = action();
  }
  if (!is_sticky(result)) return result;
  // A fault takes every context of the process with it, and may have come from any.
  GpuContext* culprit = context_;
  for (GpuContext& each : mirror.all_contexts) {
    if (each.lost) continue;
    each.watch->poll();
    if (culprit == nullptr || culprit->lost || (culprit->watch->idle() && !each.watch->idle())) culprit = &each;
  }
  if (culprit != nullptr && !culprit->lost) culprit->watch->report_fault(result, call.stack(), launching);
  for (GpuContext& each : mirror.all_contexts) each.lost = true;
  mirror.has_failed = true;
  return result;
}

GpuContext& HookedCall::open_context(CUcontext handle) {
  CUdevice ordinal = 0;
  {
    const OwnCalls own(handle);
    require_success(WG_DRIVER_AS("cuCtxGetDevice", CUdevice*)(&ordinal), "find a context's device");
  }
  GpuDevice& device = mirror.devices.try_emplace(ordinal, ordinal).first->second;
  if (mirror.all_contexts.empty()) Mirror::on_first_context();
  return mirror.all_contexts.emplace_back(handle, device, device::create_context(device::device_at(ordinal), 0));
}

GpuContext* HookedCall::context(CUcontext handle) {
  if (handle == nullptr && (WG_DRIVER(cuCtxGetCurrent)(&handle) != CUDA_SUCCESS || handle == nullptr)) return nullptr;
  context_ = mirror.latest_context;
  if (context_ == nullptr || context_->real != handle || context_->lost) {
    const auto [known, added] = mirror.contexts.try_emplace(handle);
    // One that cannot be opened stays null, so that its gap is told once.
    if (added) known->second = &open_context(handle);
    context_ = mirror.latest_context = known->second;
  }
  if (context_ == nullptr || context_->lost) return nullptr;
  device::make_current(call, context_->model);
  return context_;
}

CUstream HookedCall::explicit_handle(CUstream handle) const {
  return handle != nullptr ? handle : per_thread_ ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
}

void HookedCall::add_stream(CUstream handle) {
  CUcontext owner = nullptr;
  unsigned flags = 0;
  mirror.streams.erase(handle);
  if (WG_DRIVER_AS("cuStreamGetCtx", CUstream, CUcontext*)(handle, &owner) != CUDA_SUCCESS ||
      WG_DRIVER(cuStreamGetFlags)(handle, &flags) != CUDA_SUCCESS)
    return;
  GpuContext* found = context(owner);
  if (found == nullptr) return;
  using Kind = device::Stream::Kind;
  const Kind kind = (flags & CU_STREAM_NON_BLOCKING) != 0 ? Kind::kNonBlocking : Kind::kBlocking;
  mirror.streams[handle] = {std::make_shared<device::Stream>(found->model, kind, call.stack()), found};
}

std::optional<GpuStream> HookedCall::stream(CUstream handle) {
  handle = explicit_handle(handle);
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  if (captures_under_way != 0 && handle != CU_STREAM_LEGACY &&
      (WG_DRIVER(cuStreamIsCapturing)(handle, &status) != CUDA_SUCCESS || status != CU_STREAM_CAPTURE_STATUS_NONE))
    return std::nullopt;
  if (handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD) {
    GpuContext* current = context();
    if (current == nullptr) return std::nullopt;
    return GpuStream{handle, handle == CU_STREAM_LEGACY ? *current->model.legacy_stream : call.stream(handle),
                     *current};
  }
  // A handle that was never seen to be made may be rubbish, and the driver must be the one to meet it.
  const auto known = mirror.streams.find(handle);
  if (known == mirror.streams.end() || context(known->second.context->real) == nullptr) return std::nullopt;
  stream_ = known->second.model;
  return GpuStream{handle, *known->second.model, *known->second.context};
}

void HookedCall::learn(GpuContext& context, const check::StreamClock& clock) {
  synchronize(call, clock, context.model);
  if (context.lost) return;
  context.watch->done.join(clock);
  context.watch->poll();
  if (context.stopwatch) context.stopwatch->harvest();
}

bool HookedCall::wait_unseen(const GpuStream& stream, std::chrono::seconds patience) {
  // Unlike a wait for the stream, an event also waits for what the default stream's rules put before it.
  const OwnCalls own(stream.context.real, OwnCalls::kWaits);
  CUevent event = nullptr;
  require_success(WG_DRIVER(cuEventCreate)(&event, CU_EVENT_DISABLE_TIMING), "create an event");
  const CUresult result = drive([&] {
    using Clock = std::chrono::steady_clock;
    const Clock::time_point start = Clock::now();
    CUresult status = WG_DRIVER(cuEventRecord)(event, stream.real);
    if (status != CUDA_SUCCESS) return status;
    while ((status = WG_DRIVER(cuEventQuery)(event)) == CUDA_ERROR_NOT_READY && Clock::now() - start < patience) {
      if (Clock::now() - start > std::chrono::milliseconds(1)) std::this_thread::sleep_for((Clock::now() - start) / 16);
    }
    return status;
  });
  WG_DRIVER(cuEventDestroy)(event);
  return result == CUDA_SUCCESS;
}

}  // namespace wg::gpu
