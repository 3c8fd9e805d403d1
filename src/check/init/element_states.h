// Definedness as one number for each element of an array, so that an operator which moves elements can move it too.
#pragma once

#include <cstdint>
#include <span>

#include "check/common/host_use.h"

namespace wg::check {

/// The range holds as many equal elements as there are states. An element that is partly defined, and holds no computed
/// garbage, counts as defined.
void read_element_states(Range elements, std::span<uint64_t> states);
/// Leaves alone the elements whose state is that already.
void write_element_states(Range elements, std::span<const uint64_t> states);

}  // namespace wg::check
