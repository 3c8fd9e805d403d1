// The arithmetic of a transform, on bytes that the host can reach.
#pragma once

#include <array>
#include <cstdint>

#include "preload/libraries/elements.h"

namespace wg::preload::libraries::cufft {

/// The lengths of a transform, the fastest last. One of lower rank has ones in front.
using Lengths = std::array<int64_t, 3>;

/// Where the elements of one side of a transform lie.
struct Layout {
  DataType type = DataType::CUDA_C_32F;
  Lengths lengths{};                 // of what is stored: half a spectrum, if the other side is real
  std::array<int64_t, 3> strides{};  // in elements
  int64_t distance = 0;              // from one batch to the next
};

/// Unnormalised, as in cuFFT. The two sides may overlap: all of the input is read before any output is written.
void transform(const Lengths& lengths, int64_t batches, bool inverse, const Layout& from, const uint8_t* input,
               const Layout& to, uint8_t* output);

}  // namespace wg::preload::libraries::cufft
