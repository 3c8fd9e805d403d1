// When cuBLAS's routines run and read their scalars, and the races of users who get that wrong.
//@ nvcc: -l:libcublas.so.13
//@ scenarios: device_scalars graph ordered_streams host_result_waits stream_never_set late_pointer_array
//@ scenarios: managed_read_too_early
//@ [graph] options: --check memory,init,stream
#include "blas.h"

__global__ void put(float* at, float value) {
  at[threadIdx.x] = value;  //~ [stream_never_set] stream-race
}

__global__ void point(float** pointers, float* first, int stride) {
  pointers[threadIdx.x] = first + threadIdx.x * stride;  //~ [late_pointer_array] stream-race
}

// The scalars are read when the routine runs, and a beta of 0 excuses C there too.
SCENARIO(device_scalars) {
  Buffer<float> a{1, 2, 3, 4};
  Unwritten<float> alpha(1), beta(1), c(4), nothing(1);
  put<<<1, 1>>>(beta, 0);
  DO(cublasSasum(on_device, 4, a, 1, alpha));
  DO(cublasSgemm(on_device, N, N, 2, 2, 2, alpha, a, 2, a, 2, beta, c, 2));
  DO(cublasSdot(on_device, 0, nullptr, 1, nullptr, 1, nothing));
  EXPECT(c.holds({70, 100, 150, 220}) && nothing.holds({0}));
}

// A scalar on the host is captured by value, and one on the device by its address.
SCENARIO(graph) {
  Buffer<float> x{1.0f}, factor{3.0f};
  const cudaStream_t stream = new_stream();
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  float alpha = 2;
  DO(cublasSetStream(h, stream));
  DO(cublasSetStream(on_device, stream));
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  DO(cublasSscal(h, 1, &alpha, x, 1));
  DO(cublasSscal(on_device, 1, factor, x, 1));
  OK(cudaStreamEndCapture(stream, &graph));
  OK(cudaGraphInstantiate(&executable, graph));
  alpha = 100;
  OK(cudaGraphLaunch(executable, stream));
  put<<<1, 1, 0, stream>>>(factor, 5);
  OK(cudaGraphLaunch(executable, stream));
  EXPECT(x.holds({2 * 3 * 2 * 5}));

  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  EXPECT(cublasSasum(h, 1, x, 1, &alpha) == CUBLAS_STATUS_INTERNAL_ERROR);
  EXPECT(cudaStreamEndCapture(stream, &graph) == cudaErrorStreamCaptureInvalidated);
}

// Two streams share the rows of one matrix, and destroying a handle waits for both.
SCENARIO(ordered_streams) {
  Buffer<float> a{1, 2, 3, 4}, c(4);
  for (const int row : {0, 1}) {
    const cudaStream_t stream = new_stream();
    DO(cublasSetStream(h, stream));
    put<<<1, 1, 0, stream>>>(c + row, 100);
    put<<<1, 1, 0, stream>>>(c + row + 2, 200);
    DO(cublasSgemm(h, N, N, 1, 2, 2, &kOne, a + row, 2, a, 2, &kOne, c + row, 2));
  }
  DO(cublasDestroy(h));
  float found[4];
  OK(cudaMemcpy(found, c, sizeof found, kToHost));
  EXPECT(found[0] == 107 && found[1] == 110 && found[2] == 215 && found[3] == 222);
}

SCENARIO(host_result_waits) {
  float* x;
  OK(cudaMallocManaged(&x, 6 * sizeof *x));
  const cudaStream_t stream = new_stream();
  DO(cublasSetStream(h, stream));
  x[5] = 3;
  put<<<1, 4, 0, stream>>>(x, 2);
  DO(cublasSscal(h, 4, x + 5, x, 1));
  DO(cublasSasum(h, 4, x, 1, x + 4));
  EXPECT(x[0] == 6 && x[4] == 24);
  OK(cudaFree(x));
}

SCENARIO(stream_never_set) {
  Buffer<float> x(4);
  put<<<1, 4, 0, new_stream()>>>(x, 1);
  cublasSscal(h, 4, &kOne, x, 1);  //~ [stream_never_set] stream-race: `cublasSetStream` was never called
}

SCENARIO(late_pointer_array) {
  Buffer<float> a(4), c(4);
  const Pointers inputs(a, 0, 1), outputs(c, 0, 1);
  point<<<1, 1, 0, new_stream()>>>(outputs, c, 0);
  cublasSgemmBatched(h, N, N, 2, 2, 2, &kOne, inputs, 2, inputs, 2, &kZero, outputs, 2, 1);
}

SCENARIO(managed_read_too_early) {
  float* c;
  OK(cudaMallocManaged(&c, 4 * sizeof *c));
  Buffer<float> a(4);
  const Pointers inputs(a, 0, 1), outputs(c, 0, 1);
  DO(cublasSgemmBatched(h, N, N, 2, 2, 2, &kOne, inputs, 2, inputs, 2, &kZero, outputs, 2, 1));
  volatile float early = c[0];  //~ [managed_read_too_early] stream-race: `cublasSgemmBatched`
  OK(cudaFree(c));
}
