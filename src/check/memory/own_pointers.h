// The pointers among a launch's parameters that an access may go through.
#pragma once

#include <vector>

#include "engine/simt/events.h"
#include "engine/simt/launch_spec.h"
#include "support/unaligned.h"

namespace wg::check {

/// Those that point into the allocation, of the words in `parameters` (see engine::Provenance).
inline std::vector<memory::Address> pointers_into(const memory::Allocation& allocation, const engine::LaunchSpec& spec,
                                                  uint64_t parameters) {
  std::vector<memory::Address> pointers;
  for (size_t at = 0; at + sizeof(memory::Address) <= spec.parameters.size(); at += sizeof(memory::Address)) {
    const auto word = read_unaligned<memory::Address>(&spec.parameters[at]);
    if ((engine::Provenance::parameter_bit(at) & parameters) != 0 && allocation.contains(word, 0))
      pointers.push_back(word);
  }
  return pointers;
}

}  // namespace wg::check
