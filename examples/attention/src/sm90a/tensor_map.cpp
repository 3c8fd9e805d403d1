#include "sm90a/tensor_map.h"

#include "passes.h"

namespace attention::sm90a {
namespace {

/// Asking the runtime for a function of the driver spares a link to libcuda, which a build machine may lack.
template <class Function>
Function* from_driver(const char* name) {
  void* function = nullptr;
  check_cuda(cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault, nullptr));
  if (function == nullptr) throw std::runtime_error(std::string("attention: the driver has no ") + name);
  return reinterpret_cast<Function*>(function);
}

/// The driver needs a current context, and the runtime does not give a new thread one until it has to.
void ensure_context() {
  static auto* const get_current = from_driver<decltype(cuCtxGetCurrent)>("cuCtxGetCurrent");
  CUcontext context = nullptr;
  if (get_current(&context) == CUDA_SUCCESS && context != nullptr) return;
  int device = 0;
  check_cuda(cudaGetDevice(&device));
  check_cuda(cudaSetDevice(device));
}

}  // namespace

CUtensorMap make_tensor_map(const Problem& problem, const Tensor& tensor, int rows, int heads, int tile_rows) {
  static auto* const encode = from_driver<decltype(cuTensorMapEncodeTiled)>("cuTensorMapEncodeTiled");
  ensure_context();
  const auto size = [](int count) { return static_cast<cuuint32_t>(count); };
  const auto bytes = [](int64_t elements) { return static_cast<cuuint64_t>(elements) * sizeof(uint16_t); };
  const cuuint64_t sizes[] = {size(problem.head_size), size(rows), size(heads), size(problem.batch)};
  const cuuint64_t strides[] = {bytes(tensor.row_stride), bytes(tensor.head_stride), bytes(tensor.batch_stride)};
  const cuuint32_t box[] = {64, size(tile_rows), 1, 1}, steps[] = {1, 1, 1, 1};

  CUtensorMap map;
  const CUresult status = encode(&map, CU_TENSOR_MAP_DATA_TYPE_UINT16, 4, tensor.data, sizes, strides, box, steps,
                                 CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                                 CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  if (status != CUDA_SUCCESS) {
    throw std::runtime_error("attention: cuTensorMapEncodeTiled failed with status " + std::to_string(status));
  }
  return map;
}

}  // namespace attention::sm90a
