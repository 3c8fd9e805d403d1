#include <cuda_runtime.h>

#include "xla/ffi/api/ffi.h"

namespace ffi = xla::ffi;

__global__ void increment(const float* in, float* out, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) out[i] = in[i % 1000] + 1;
}

ffi::Error run(cudaStream_t stream, ffi::Buffer<ffi::F32> in, ffi::ResultBuffer<ffi::F32> out, int64_t extra, bool strays) {
  const int count = static_cast<int>(out->element_count() + extra);
  increment<<<(count + 255) / 256, 256, 0, strays ? nullptr : stream>>>(in.typed_data(), out->typed_data(), count);
  return ffi::Error::Success();
}

XLA_FFI_DEFINE_HANDLER_SYMBOL(Increment, run,
                              ffi::Ffi::Bind()
                                  .Ctx<ffi::PlatformStream<cudaStream_t>>()
                                  .Arg<ffi::Buffer<ffi::F32>>()
                                  .Ret<ffi::Buffer<ffi::F32>>()
                                  .Attr<int64_t>("extra")
                                  .Attr<bool>("strays"));
