// The memories that a running kernel can reach, and what the checks must know of each.
#pragma once

#include <array>
#include <cstdint>

#include "ptx/type.h"

namespace wg::engine {

/// The threads that an atomic or a fence speaks to (PTX ISA, "Scope").
enum class Scope : uint8_t { kBlock, kCluster, kGpu, kSystem };

struct SpaceInfo {
  ptx::Space space;
  /// Whether two threads can reach the same byte and one of them write it. Only then can accesses race.
  bool contended = false;
  /// The narrowest scope that holds every thread of a launch which can reach one byte of it.
  Scope reach = Scope::kBlock;
  /// A space other than this one and the generic one in which an instruction may name its bytes.
  ptx::Space alias = ptx::Space::kGeneric;
};

/// In the order of ptx::Space. An access has one of these once its address is known: constant memory is then global
/// memory that cannot be written. simt/access.cpp has the matching table of how an address is looked up.
inline constexpr auto kSpaces = std::to_array<SpaceInfo>({
    {ptx::Space::kGlobal, true, Scope::kGpu, ptx::Space::kConst},
    {ptx::Space::kShared, true, Scope::kCluster},
    {.space = ptx::Space::kLocal, .alias = ptx::Space::kParam},   // a function's parameters are on the stack
    {.space = ptx::Space::kParam, .alias = ptx::Space::kGlobal},  // a kernel's lie inside the global window
});

/// The row of a space that an access can have.
constexpr size_t row_of(ptx::Space space) { return static_cast<size_t>(space) - 1; }
constexpr const SpaceInfo& info_of(ptx::Space space) { return kSpaces[row_of(space)]; }

static_assert([] {
  for (size_t row = 0; row < kSpaces.size(); ++row) {
    if (row_of(kSpaces[row].space) != row) return false;
  }
  return true;
}());

}  // namespace wg::engine
