// How a register differs between the threads of a block.
//
// Most addresses are `base + threadIdx.x * a + threadIdx.y * b + threadIdx.z * c`, with one base for the whole block.
// Such a value is affine, and if all three strides are 0 it is uniform. The claim is about threads that have come to an
// operation in the same turn of each loop around it. A warp's running lanes nearly always have, but lanes that waited
// for others need not, so a handler that relies on the claim must still test it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "engine/ir/listing.h"

namespace wg::engine {

struct Affine {
  /// None: the stride is the same in the whole block, but known only at run time.
  using Stride = std::optional<int64_t>;

  std::array<Stride, 3> strides{0, 0, 0};
  /// The value was widened, so the strides hold only if its 32-bit form did not wrap between two threads.
  bool may_wrap = false;

  bool uniform() const { return strides == Affine().strides; }
  bool operator==(const Affine&) const = default;
};

/// For each register of an ordered listing: its form wherever it is read, or none if it has no such form. Values in
/// memory have none, and nor do a function's arguments.
std::vector<std::optional<Affine>> find_affine(const Listing& listing);

}  // namespace wg::engine
