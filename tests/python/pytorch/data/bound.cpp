// An extension whose function is bound to Python directly, and is no operator.
#include <ATen/core/Tensor.h>
#include <torch/csrc/utils/pybind.h>

#include "kernels.h"

PYBIND11_MODULE(bound, module) {
  module.def("fill", [](const at::Tensor& out, int count) { launch_fill(out.data_ptr<float>(), count, 1, nullptr); });
}
