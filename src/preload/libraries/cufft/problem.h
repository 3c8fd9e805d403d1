// What a plan transforms, from the arguments of the calls that make one.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "preload/libraries/cufft/transform.h"
#include "preload/libraries/table.h"

namespace wg::preload::libraries::cufft {

/// cufftResult.
enum Result : int {
  CUFFT_SUCCESS = 0,
  CUFFT_INVALID_PLAN = 1,
  CUFFT_ALLOC_FAILED = 2,
  CUFFT_INVALID_TYPE = 3,
  CUFFT_INVALID_VALUE = 4,
  CUFFT_INTERNAL_ERROR = 5,
  CUFFT_EXEC_FAILED = 6,
  CUFFT_INVALID_SIZE = 8,
  CUFFT_NO_WORKSPACE = 13,
  CUFFT_NOT_SUPPORTED = 16,
};

/// cufftType.
enum TransformType : int {
  CUFFT_C2C = 0x29,
  CUFFT_R2C = 0x2a,
  CUFFT_C2R = 0x2c,
  CUFFT_Z2Z = 0x69,
  CUFFT_D2Z = 0x6a,
  CUFFT_Z2D = 0x6c,
};

constexpr Status kInvalidPlan = own_status(CUFFT_INVALID_PLAN), kAllocFailed = own_status(CUFFT_ALLOC_FAILED),
                 kInvalidType = own_status(CUFFT_INVALID_TYPE), kInvalidSize = own_status(CUFFT_INVALID_SIZE),
                 kNoWorkspace = own_status(CUFFT_NO_WORKSPACE), kNotSupported = own_status(CUFFT_NOT_SUPPORTED);

struct Types {
  DataType from = DataType::CUDA_C_32F, to = DataType::CUDA_C_32F;

  bool operator==(const Types&) const = default;
};

/// By the number of a cufftType.
Types types_of(int kind);
/// By the three cudaDataTypes of cufftXtMakePlanMany.
Types types_of(DataType from, DataType to, DataType execution);
/// "CUFFT_R2C".
std::string name_of(Types types);

/// One side's arguments for the advanced layout. `Int` is int or long long.
template <class Int>
struct Embedding {
  const Int* lengths = nullptr;
  Int stride = 1, distance = 0;
};

/// Its constructors throw what cuFFT returns for bad arguments.
class Problem {
 public:
  /// The layout is the basic one if either embedding has no lengths.
  template <class Int>
  Problem(int rank, const Int* n, Embedding<Int> input, Embedding<Int> output, Types types, Int batches);
  Problem(std::initializer_list<int> n, int kind, int batches = 1)
      : Problem(static_cast<int>(n.size()), n.begin(), {}, {}, types_of(kind), batches) {}

  Layout input(bool in_place) const { return input_ ? *input_ : basic_layout(types.from, in_place); }
  Layout output(bool in_place) const { return output_ ? *output_ : basic_layout(types.to, in_place); }
  /// That of the complex data, which is what most real plans of any size ask for.
  uint64_t work_bytes() const;

  Lengths lengths = {1, 1, 1};
  int64_t batches;
  Types types;

 private:
  Layout basic_layout(DataType type, bool in_place) const;
  template <class Int>
  Layout advanced_layout(DataType type, int rank, Embedding<Int> embedding) const;

  std::optional<Layout> input_, output_;
};

}  // namespace wg::preload::libraries::cufft
