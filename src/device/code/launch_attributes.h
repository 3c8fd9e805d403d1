// The attributes of launches, streams and kernel nodes, which share their numbers and values.
#pragma once

#include <cstdint>

#include "device/model/work.h"

namespace wg::device {

enum class AttributeOwner : uint8_t { kLaunch = 1, kStream = 2, kNode = 4 };

// The headers of CUDA 12.0 lack these.
inline constexpr int kPreferredClusterAttribute = 11, kCarveoutAttribute = 14;

/// Throws kInvalidValue if there is no such attribute for that owner.
void validate_attribute(AttributeOwner owner, int id);
/// The same, and if it cannot have that value.
void validate_attribute(AttributeOwner owner, int id, const AttributeValue& value);

}  // namespace wg::device
