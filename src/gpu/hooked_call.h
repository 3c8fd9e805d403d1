// One call of the program on its way to the real driver.
#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "device/model/call.h"
#include "gpu/driver.h"
#include "gpu/mirror.h"
#include "support/function_ref.h"

namespace wg::gpu {

class HookedCall {
 public:
  using Action = FunctionRef<CUresult()>;

  /// Runs `body` under the device lock. Unless that has passed the call on or answered it, the call is then passed
  /// on, so that no failure of warpgrind's keeps it from the driver. `name` lasts for ever.
  static CUresult run(const char* name, bool per_thread, Action original, FunctionRef<void(HookedCall&)> body) noexcept;

  /// On the calling thread.
  static bool is_under_way();

  device::Call& call;
  Mirror& mirror;
  /// What the call is giving the driver, which is at fault if nothing else can be.
  std::span<const PendingLaunch> launching;

  /// Makes the program's call. Returns whether it succeeded.
  bool pass();
  /// Makes this call in its place.
  bool pass_instead(Action action) { return (result_ = drive(action)) == CUDA_SUCCESS; }
  /// `pass` for a call that gives the stream these commands, which are timed if there is a timeline.
  bool pass_timed(const GpuStream& stream, std::span<const check::CommandPtr> commands);
  /// Gives the program this result in place of the driver's.
  void answer(CUresult result) { result_ = result; }
  bool has_result() const { return result_.has_value(); }
  CUresult result() const { return result_.value_or(CUDA_SUCCESS); }
  /// Reports the failure of the program's call, unless it only shows an earlier fault. Throws device::Error.
  [[noreturn]] void fail(std::string subject = {}) const;

  /// Makes a call that may wait for the GPU, with the lock released. If it shows that a kernel has faulted, that is
  /// reported.
  CUresult drive(Action action);

  /// The thread's current one, or that with this handle. Null if there is none, or it is lost.
  GpuContext* context(CUcontext handle = nullptr);
  /// Nothing for a stream that is being captured, whose work does not run yet, or for one that is not valid. A
  /// call that uses the stream gets it through inspection.h.
  std::optional<GpuStream> stream(CUstream handle);
  /// With the handles of the default streams in place of null.
  CUstream explicit_handle(CUstream handle) const;
  /// Gives a new stream its twin.
  void add_stream(CUstream handle);

  /// The host has seen that all of `clock` has run.
  void learn(GpuContext& context, const check::StreamClock& clock);
  /// Waits for all that the stream's next work would, without the model's learning of it. Returns false on a fault,
  /// or if that takes too long.
  bool wait_unseen(const GpuStream& stream, std::chrono::seconds patience);

 private:
  HookedCall(device::Call& call, bool per_thread, Action original, std::optional<CUresult>& result);
  GpuContext& open_context(CUcontext handle);

  const bool per_thread_;
  const Action original_;
  std::optional<CUresult>& result_;
  GpuContext* context_ = nullptr;           // the latest that was asked for
  std::shared_ptr<device::Stream> stream_;  // the same, which another thread may destroy while this call waits
};

}  // namespace wg::gpu
