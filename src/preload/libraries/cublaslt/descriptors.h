// cuBLASLt's descriptors need no GPU, so NVIDIA's library makes and keeps them, and is asked what they hold.
#pragma once

#include "preload/libraries/routines/job.h"

namespace wg::preload::libraries::cublaslt {

struct Handle : LibraryHandle {
  static constexpr std::string_view kNoun = "cuBLASLt handle";
};

Table& table();

/// cublasLtMatmulDescAttributes_t.
enum class Setting : int {
  kComputeType = 0,
  kScaleType = 1,
  kPointerMode = 2,
  kTransformA = 3,
  kTransformB = 4,
  kTransformC = 5,
  kFillMode = 6,
  kEpilogue = 7,
  kBias = 8,
  kBiasStride = 10,
  kAux = 11,
  kAuxLeading = 12,
  kAuxStride = 13,
  kAlphaVectorStride = 14,
  kScaleA = 17,
  kScaleB = 18,
  kScaleC = 19,
  kScaleD = 20,
  kAmaxD = 21,
  kAuxType = 22,
  kScaleAux = 23,
  kAmaxAux = 24,
  kBiasType = 26,
  kScaleModeA = 31,
  kScaleModeB = 32,
  kScaleModeC = 33,
  kScaleModeD = 34,
  kScaleModeAux = 35,
  kOutputScales = 36,
  kAlphaStride = 39,
  kBetaStride = 40,
};

/// cublasLtMatrixTransformDescAttributes_t.
enum class TransformSetting : int { kScaleType = 0, kPointerMode = 1, kTransformA = 2, kTransformB = 3 };

/// Asks `getter` for an attribute. One that this release of the library lacks is 0.
template <class T>
T attribute(std::string_view getter, const void* descriptor, int which) {
  require(descriptor != nullptr, "a descriptor is null");
  T value{};
  size_t written = 0;
  table().kept<int(const void*, int, void*, size_t, size_t*)>(getter)(descriptor, which, &value, sizeof value,
                                                                      &written);
  return value;
}

template <class T>
T setting(const void* operation, Setting which) {
  return attribute<T>("cublasLtMatmulDescGetAttribute", operation, static_cast<int>(which));
}

template <class T>
T setting(const void* operation, TransformSetting which) {
  return attribute<T>("cublasLtMatrixTransformDescGetAttribute", operation, static_cast<int>(which));
}

/// A pointer, and the cublasLtMatrixLayout_t that goes with it.
struct Matrix {
  memory::Address address = 0;
  const void* layout = nullptr;

  Array array(const char* name, Access access, Transform transform = Transform::kNone) const;
  int64_t batches() const;
};

/// Throws kNotSupported unless routines compute with it.
DataType checked_type(DataType type);

}  // namespace wg::preload::libraries::cublaslt
