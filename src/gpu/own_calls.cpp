#include "gpu/own_calls.h"

namespace wg::gpu {

OwnCalls::OwnCalls(CUcontext context, bool waits) {
  CUcontext current = nullptr;
  WG_DRIVER(cuCtxGetCurrent)(&current);
  pushed_ = current != context && WG_DRIVER(cuCtxPushCurrent)(context) == CUDA_SUCCESS;
  if (captures_under_way == 0 && !waits) return;
  mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
  WG_DRIVER(cuThreadExchangeStreamCaptureMode)(&*mode_);
}

OwnCalls::~OwnCalls() {  // NOLINT(bugprone-exception-escape): the driver has had both functions since CUDA 10
  CUcontext popped = nullptr;
  if (mode_) WG_DRIVER(cuThreadExchangeStreamCaptureMode)(&*mode_);
  if (pushed_) WG_DRIVER(cuCtxPopCurrent)(&popped);
}

}  // namespace wg::gpu
