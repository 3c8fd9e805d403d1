#include "preload/libraries/cufft/problem.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

namespace wg::preload::libraries::cufft {
namespace {

struct Kind {
  int number;
  const char* name;
  Types types;
};

constexpr Kind kKinds[] = {
    {CUFFT_C2C, "CUFFT_C2C", {DataType::CUDA_C_32F, DataType::CUDA_C_32F}},
    {CUFFT_R2C, "CUFFT_R2C", {DataType::CUDA_R_32F, DataType::CUDA_C_32F}},
    {CUFFT_C2R, "CUFFT_C2R", {DataType::CUDA_C_32F, DataType::CUDA_R_32F}},
    {CUFFT_Z2Z, "CUFFT_Z2Z", {DataType::CUDA_C_64F, DataType::CUDA_C_64F}},
    {CUFFT_D2Z, "CUFFT_D2Z", {DataType::CUDA_R_64F, DataType::CUDA_C_64F}},
    {CUFFT_Z2D, "CUFFT_Z2D", {DataType::CUDA_C_64F, DataType::CUDA_R_64F}},
};

/// Of a count of elements. The limit is beyond any memory, and leaves room to count their bytes.
int64_t product(int64_t a, int64_t b) {
  constexpr int64_t kMostElements = int64_t{1} << 48;
  require(b == 0 || a <= kMostElements / b, "the transform is too large", kInvalidSize);
  return a * b;
}

}  // namespace

Types types_of(int kind) {
  const auto* found = std::ranges::find(kKinds, kind, &Kind::number);
  if (found == std::end(kKinds)) throw Error(kInvalidType, fmt::format("the type is {}, which is no cufftType", kind));
  return found->types;
}

Types types_of(DataType from, DataType to, DataType execution) {
  const bool fits = is_complex(execution) && execution != DataType::CUDA_C_8I && real_of(from) == real_of(execution) &&
                    real_of(to) == real_of(execution) && (is_complex(from) || is_complex(to));
  require(fits, "the three types must have one precision, and only the input or the output may be real", kInvalidType);
  return {from, to};
}

std::string name_of(Types types) {
  const auto* found = std::ranges::find(kKinds, types, &Kind::types);
  return found != std::end(kKinds) ? found->name : "16-bit types";
}

template <class Int>
Problem::Problem(int rank, const Int* n, Embedding<Int> input, Embedding<Int> output, Types types, Int batches)
    : batches(batches), types(types) {
  require(rank >= 1 && rank <= 3, fmt::format("the rank is {}, but must be 1, 2 or 3", rank));
  require(n != nullptr, "the array of lengths is null");
  require(batches >= 1, fmt::format("the batch count is {}", batches), kInvalidSize);
  std::copy_n(n, rank, lengths.end() - rank);
  int64_t elements = batches;
  for (const int64_t length : lengths) {
    require(length >= 1, fmt::format("a length is {}", length), kInvalidSize);
    require(bytes_of(real_of(types.from)) > 2 || std::has_single_bit<uint64_t>(length),
            "a transform of 16-bit numbers needs lengths that are powers of two", kNotSupported);
    elements = product(elements, length);
  }
  if (input.lengths == nullptr && output.lengths == nullptr) return;
  if (input.lengths == nullptr || output.lengths == nullptr) {
    require(input.stride <= 1 && output.stride <= 1, "a stride needs both `inembed` and `onembed`");
    return;
  }
  input_ = advanced_layout(types.from, rank, input);
  output_ = advanced_layout(types.to, rank, output);
}

template Problem::Problem(int, const int*, Embedding<int>, Embedding<int>, Types, int);
template Problem::Problem(int, const long long*, Embedding<long long>, Embedding<long long>, Types, long long);

uint64_t Problem::work_bytes() const {
  const Layout layout = basic_layout(is_complex(types.from) ? types.from : types.to, false);
  return layout.distance * batches * bytes_of(layout.type);
}

Layout Problem::basic_layout(DataType type, bool in_place) const {
  Layout layout{.type = type, .lengths = lengths};
  const int64_t half = lengths[2] / 2 + 1;
  if (is_complex(type) && types.from != types.to) layout.lengths[2] = half;
  // In place, a row of reals is padded to the size of its spectrum.
  const int64_t row = !is_complex(type) && in_place ? 2 * half : layout.lengths[2];
  layout.strides = {row * lengths[1], row, 1};
  layout.distance = layout.strides[0] * lengths[0];
  return layout;
}

template <class Int>
Layout Problem::advanced_layout(DataType type, int rank, Embedding<Int> embedding) const {
  require(embedding.stride >= 1, fmt::format("a stride is {}", embedding.stride));
  require(batches == 1 ? embedding.distance != 0 || rank > 1 : embedding.distance > 0,
          fmt::format("a distance is {}", embedding.distance));
  Layout layout = basic_layout(type, false);
  layout.strides = {0, 0, embedding.stride};
  // The first embedded length would only give the distance, which has an argument of its own.
  for (int axis = 2; axis > 3 - rank; --axis) {
    const int64_t room = embedding.lengths[axis - (3 - rank)];
    require(room >= 1, fmt::format("an embedded length is {}", room), kInvalidSize);
    layout.strides[axis - 1] = product(layout.strides[axis], room);
  }
  layout.distance = batches > 1 ? embedding.distance : 0;
  product(layout.distance, batches);
  for (int axis = 0; axis < 3; ++axis) product(layout.strides[axis], lengths[axis]);
  return layout;
}

}  // namespace wg::preload::libraries::cufft
