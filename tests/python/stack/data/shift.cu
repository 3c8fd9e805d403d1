// A custom call for JAX.
#include <cublas_v2.h>
#include <cuda_runtime.h>

#include "xla/ffi/api/ffi.h"

namespace ffi = xla::ffi;

__global__ void shift(const float* in, float* out, int count, int by) {
  if (int i = threadIdx.x; i < count) out[i] = in[i + by];  // shift
}

ffi::Error launch(cudaStream_t stream, ffi::Buffer<ffi::F32> in, ffi::ResultBuffer<ffi::F32> out, int32_t by,
                  std::string_view means) {
  const float* from = in.typed_data();
  float* to = out->typed_data();
  const int count = in.element_count();
  if (means == "kernel") {
    shift<<<1, 256, 0, stream>>>(from, to, count, by);
  } else if (means == "copy") {
    cudaMemcpyAsync(to, from + by, count * sizeof(float), cudaMemcpyDeviceToDevice, stream);
  } else {
    cublasHandle_t handle;
    cublasCreate(&handle);
    cublasSetStream(handle, stream);
    cublasScopy(handle, count, from + by, 1, to, 1);
    cublasDestroy(handle);
  }
  return ffi::Error::Success();
}

XLA_FFI_DEFINE_HANDLER_SYMBOL(Shift, launch,
                              ffi::Ffi::Bind()
                                  .Ctx<ffi::PlatformStream<cudaStream_t>>()
                                  .Arg<ffi::Buffer<ffi::F32>>()
                                  .Ret<ffi::Buffer<ffi::F32>>()
                                  .Attr<int32_t>("by")
                                  .Attr<std::string_view>("means"));
