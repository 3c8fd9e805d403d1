// A custom call for JAX.
#include <cuda_runtime.h>

#include "xla/ffi/api/ffi.h"

namespace ffi = xla::ffi;

__global__ void shift(const float* in, float* out, int count, int by) {
  if (int i = threadIdx.x; i < count) out[i] = in[i + by];  // shift
}

ffi::Error launch(cudaStream_t stream, ffi::Buffer<ffi::F32> in, ffi::ResultBuffer<ffi::F32> out, int32_t by) {
  shift<<<1, 256, 0, stream>>>(in.typed_data(), out->typed_data(), in.element_count(), by);
  return ffi::Error::Success();
}

XLA_FFI_DEFINE_HANDLER_SYMBOL(Shift, launch,
                              ffi::Ffi::Bind()
                                  .Ctx<ffi::PlatformStream<cudaStream_t>>()
                                  .Arg<ffi::Buffer<ffi::F32>>()
                                  .Ret<ffi::Buffer<ffi::F32>>()
                                  .Attr<int32_t>("by"));
