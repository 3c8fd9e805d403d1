// Takes apart the images that images.h makes.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "binary/bytes.h"

namespace wg::device {

/// A linked image is this line, then each unit with its size in front, then a size of 0.
inline constexpr std::string_view kLinkedMark = "warpgrind linked 1\n";

/// In a carrier, this line and the cubin's hash come between the two. The hash tells the tail from what an earlier
/// image left in the same buffer.
inline constexpr std::string_view kCarriedMark = "warpgrind carried 1\n";

inline std::string_view text_of(binary::Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// Of the cubin at `start`, from its ELF header.
uint64_t cubin_size(const void* start);

struct ImageParts {
  binary::Bytes cubin;  // empty for a linked image
  std::vector<binary::Bytes> units;
};

/// Nothing if `image` is of neither kind. `size` is 0 if it is not known. Throws InputError if it has been cut short.
std::optional<ImageParts> parts_of(const void* image, size_t size);

}  // namespace wg::device
