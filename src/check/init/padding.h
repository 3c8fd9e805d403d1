// Whether the short gaps in a copy look like the padding of structs.
#pragma once

#include <cstdint>
#include <span>

namespace wg::check {

/// Bytes that nothing has written. `start` counts from the start of the copy.
struct ShortGap {
  uint64_t start = 0, bytes = 0;

  auto operator<=>(const ShortGap&) const = default;
};

/// Padding never comes first in an object, and is shorter than the alignment of what follows it. In an array it repeats
/// with every element. Where it does not repeat, the copy must be small enough to be one struct, or the gap have a size
/// that no number has. `gaps` are in ascending order, and are all that lie in the first `copied` bytes.
bool looks_like_padding(std::span<const ShortGap> gaps, uint64_t copied);

}  // namespace wg::check
