// What the entry points call, once they have checked the arguments.
#pragma once

#include <stdexcept>
#include <string>

#include "attention.h"

namespace attention {

namespace sm80 {
void forward(const Problem& problem, const ForwardArguments& arguments, cudaStream_t stream);
void backward(const Problem& problem, const BackwardArguments& arguments, cudaStream_t stream);
}  // namespace sm80

namespace sm90a {
void forward(const Problem& problem, const ForwardArguments& arguments, cudaStream_t stream);
void backward(const Problem& problem, const BackwardArguments& arguments, cudaStream_t stream);
}  // namespace sm90a

/// These come before and after either path's backward kernel.
void prepare_backward(const Problem& problem, const BackwardArguments& arguments, cudaStream_t stream);
void finish_backward(const Problem& problem, const BackwardArguments& arguments, cudaStream_t stream);

inline void check_cuda(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(std::string("attention: ") + cudaGetErrorString(status));
}

inline int device_attribute(cudaDeviceAttr attribute) {
  int device = 0, value = 0;
  check_cuda(cudaGetDevice(&device));
  check_cuda(cudaDeviceGetAttribute(&value, attribute, device));
  return value;
}

}  // namespace attention
