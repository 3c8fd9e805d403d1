// A library's call needs access to its operands from the device that it runs on.
//@ nvcc: -l:libcublas.so.13
//@ options: --devices 2
//@ scenarios: no_access peer_access access_withdrawn pinned managed pool_closed pool_readable pool_open graph
#include <cublas_v2.h>

#include "../runtime/scenarios.h"

static void scale_on_device_1(void* x, cudaStream_t stream = nullptr) {
  OK(cudaSetDevice(1));
  cublasHandle_t handle;
  const float two = 2;
  EXPECT(cublasCreate(&handle) == 0 && cublasSetStream(handle, stream) == 0);
  if (stream != nullptr) OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
  EXPECT(cublasSscal(handle, 4, &two, (float*)x, 1) == 0);
  //~^ [no_access, access_withdrawn] out-of-bounds: on device 0, which device 1 has no access to
  //~^^ [pool_closed] out-of-bounds: cudaMemPoolSetAccess
  //~^^^ [pool_readable] out-of-bounds: may only read
  if (stream == nullptr) OK(cudaDeviceSynchronize());
}

SCENARIO(no_access) { scale_on_device_1(Ints(kDevice, 4)); }
SCENARIO(pinned) { scale_on_device_1(Ints(kPinned, 4)); }
SCENARIO(managed) { scale_on_device_1(Ints(kManaged, 4)); }

static void through_peer(bool withdrawn) {
  Ints x(kDevice, 4);
  OK(cudaSetDevice(1));
  OK(cudaDeviceEnablePeerAccess(0, 0));
  if (withdrawn) OK(cudaDeviceDisablePeerAccess(0));
  scale_on_device_1(x);
}
SCENARIO(peer_access) { through_peer(false); }
SCENARIO(access_withdrawn) { through_peer(true); }

static void from_pool(cudaMemAccessFlags flags) {
  cudaMemPool_t pool;
  OK(cudaDeviceGetDefaultMemPool(&pool, 0));
  const cudaMemAccessDesc access{{cudaMemLocationTypeDevice, 1}, flags};
  OK(cudaMemPoolSetAccess(pool, &access, 1));
  void* x;
  OK(cudaMallocAsync(&x, 16, nullptr));
  OK(cudaMemset(x, 0, 16));
  OK(cudaDeviceSynchronize());
  scale_on_device_1(x);
  OK(cudaFree(x));
}
SCENARIO(pool_closed) { from_pool(cudaMemAccessFlagsProtNone); }
SCENARIO(pool_readable) { from_pool(cudaMemAccessFlagsProtRead); }
SCENARIO(pool_open) { from_pool(cudaMemAccessFlagsProtReadWrite); }

// A node runs on the device where it was captured, wherever its graph is launched.
SCENARIO(graph) {
  OK(cudaSetDevice(1));
  Ints x(kDevice, 4);
  const cudaStream_t stream = new_stream();
  scale_on_device_1(x, stream);
  cudaGraph_t graph;
  cudaGraphExec_t exec;
  OK(cudaStreamEndCapture(stream, &graph));
  OK(cudaGraphInstantiate(&exec, graph));
  OK(cudaSetDevice(0));
  OK(cudaGraphLaunch(exec, nullptr));
  OK(cudaDeviceSynchronize());
}
