// Whether two results of one launch agree.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace wg::snapshot {

struct Difference {
  uint64_t offset = 0;  // of the first element that differs
  uint64_t count = 0;   // of such elements
  std::string ours, theirs;
};

/// The bytes of one buffer, which are equally many. `inexact` allows the tolerance of docs/reference/gpu.md for numbers
/// of the type that `pointer_type` points to; if that says nothing, for any floating-point type that the bytes could
/// be.
std::optional<Difference> compare(std::span<const uint8_t> ours, std::span<const uint8_t> theirs, bool inexact,
                                  std::string_view pointer_type);

}  // namespace wg::snapshot
