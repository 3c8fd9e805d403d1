// The NaNs, infinities and wrapped integers that lie in global memory, and what the host's calls do with them.
//
// Their shadow is a Definedness in which a set bit is a mark. Only an allocation that has held such a value has one.
#pragma once

#include <atomic>
#include <span>

#include "check/common/checked_launch.h"
#include "check/init/definedness.h"
#include "check/numeric/births.h"

namespace wg::check {

/// What outlives launches.
struct NumericProcess {
  Births births;
};

inline Births& births_of(const CheckedProcess& process) { return process.attached.find<NumericProcess>()->births; }

/// Null if the allocation has never had a mark.
inline Definedness* find_marks(const memory::Allocation& allocation) {
  const bool has = allocation.has_numbers.load(std::memory_order_acquire);
  return has ? static_cast<Definedness*>(allocation.numbers.get()) : nullptr;  // NOLINT(*-static-cast-downcast)
}
/// Thread-safe.
Definedness& make_marks(memory::Allocation& allocation);

void clear_marks(Range bytes);
void copy_marks(Range to, Range from);
/// The host is about to see the bytes. `call` is null if a kernel has left them in its sight.
void check_marks_leaving(const CheckedProcess& process, Range bytes, const HostCall* call);
/// What uses the bytes next cannot be seen.
void check_marks_left(const CheckedProcess& process, Range bytes);

/// Follows the marks through a routine on the host, whose results are there already, and reports those that it computes
/// with. It leaves no old mark in what the routine has overwritten.
void follow_marks(const CheckedProcess& process, std::span<const Argument> arguments, const HostCall& call);

}  // namespace wg::check
