// Definedness as one number for each element of an array, so that an operator which moves elements can move it too.
#pragma once

#include <cstdint>
#include <span>

#include "check/common/host_use.h"
#include "check/init/origins.h"

namespace wg::check {

/// The range holds as many equal elements as there are states. An element that is partly defined, and holds no computed
/// garbage, counts as defined.
void read_element_states(Range elements, std::span<uint64_t> states);
/// Calls `visit(first, end, origin)` for runs of bytes, counted from the range's start, whose elements have no state 0.
void for_each_undefined(Range elements, uint32_t element_bytes, FunctionRef<void(uint64_t, uint64_t, Origin)> visit);
/// An elementwise operator computes with the elements that have these states. They become those of computed garbage,
/// which remember the operator and the memory that nothing wrote.
void mark_computed(std::span<uint64_t> states, Range elements, const HostCall& call, Origins& origins);
/// Leaves alone the elements whose state is that already.
void write_element_states(Range elements, std::span<const uint64_t> states);

}  // namespace wg::check
