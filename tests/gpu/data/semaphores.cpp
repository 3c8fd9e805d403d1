#include <ATen/core/Tensor.h>
#include <ATen/ops/zeros.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/library.h>

void launch_count(float* data, int* semaphore, cudaStream_t stream);

at::Tensor count(at::Tensor data, bool deterministic) {
  int* semaphore = nullptr;
  if (deterministic) {
    const at::Tensor held = at::zeros({8}, data.options().dtype(at::kInt));
    semaphore = held.data_ptr<int>();
  }
  launch_count(data.data_ptr<float>(), semaphore, c10::cuda::getCurrentCUDAStream());
  return data;
}

TORCH_LIBRARY(semaphores, library) { library.def("count", count); }
