#include "sm90a/tensor_map.h"

#include "passes.h"

namespace attention::sm90a {
namespace {

/// Asking the runtime for it spares a link to libcuda, which a build machine may lack.
auto* find_encoder() {
  void* function = nullptr;
  check_cuda(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000, cudaEnableDefault, nullptr));
  if (function == nullptr) throw std::runtime_error("attention: the driver has no cuTensorMapEncodeTiled");
  return reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(function);
}

}  // namespace

CUtensorMap make_tensor_map(const Problem& problem, const Tensor& tensor, int rows, int heads, int tile_rows) {
  static auto* const encode = find_encoder();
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
