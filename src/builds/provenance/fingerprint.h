#pragma once

#include <fmt/format.h>

#include <string>

#include "builds/machine/words.h"
#include "builds/provenance/checksum.h"
#include "support/stable_hash.h"

namespace wg::builds {

/// 24 hexadecimal digits that stand for `parts` in the name of a cache's entry.
inline std::string fingerprint(const Words& parts) {
  const std::string packed = pack_words(parts);
  return fmt::format("{:08x}{:016x}", Checksum::of(packed).crc, stable_hash(packed));
}

}  // namespace wg::builds
