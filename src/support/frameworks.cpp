#include "support/frameworks.h"

#include <array>
#include <utility>

namespace wg {

Framework framework_of(std::string_view path) {
  using enum Framework;
  // The first that matches decides.
  constexpr auto kMarks = std::to_array<std::pair<std::string_view, Framework>>({
      {"-packages/torch/", kPyTorch},
      {"/libc10.so", kPyTorch},
      {"/libc10_cuda.so", kPyTorch},
      {"/libtorch_", kPyTorch},
      {"/libtorch/include/", kPyTorch},
      {"-packages/triton/", kTriton},
      {"/cuda_utils.cpython-", kTriton},  // its launchers, which it builds into its cache
      {"/__triton_launcher.", kTriton},
      {"-packages/cupy/", kCuPy},
      {"-packages/cupyx/", kCuPy},
      {"-packages/cupy_backends/", kCuPy},
      {"-packages/numba/", kNumba},
      {"-packages/numba_cuda/", kNumba},
      {"-packages/jax/", kJax},
      {"-packages/jaxlib/", kJax},
      {"-packages/jax_plugins/", kJax},
      {"/libcublas", kNvidia},
      {"/libcudnn", kNvidia},
      {"/libcufft", kNvidia},
      {"/libcurand", kNvidia},
      {"/libcusolver", kNvidia},
      {"/libcusparse", kNvidia},
      {"/libcutensor", kNvidia},
      {"/libnccl", kNvidia},
      {"/libnvinfer", kNvidia},
      {"/libcudart", kBinding},
      {"-packages/cuda/", kBinding},
      {"/_ctypes.", kBinding},
      {"/_cffi_backend.", kBinding},
      {"/libffi", kBinding},
  });
  for (const auto& [mark, framework] : kMarks) {
    if (path.find(mark) != std::string_view::npos) return framework;
  }
  return kNone;
}

}  // namespace wg
