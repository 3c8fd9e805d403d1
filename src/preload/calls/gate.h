// The gate through which every call of either API enters, in either mode.
//
// Each row has a few entries: small pieces of code (entries.inc) that put their own number in a register and jump to
// the gate. The gate saves the argument registers and calls `dispatch`. So one piece of code can serve several names,
// and a call can be passed on to the real driver without knowing its parameters.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "preload/calls/rows.h"

namespace wg::preload::calls {

/// Of each row: with and without the per-thread default stream, for the runtimes of CUDA 13 and 12.
inline constexpr size_t kEntriesPerRow = 4;
/// After those of the rows, for functions that a newer driver has.
inline constexpr size_t kSpareEntries = 512;

/// One call, as the gate has laid it out on the stack.
struct Invocation {
  /// More than any function of CUDA takes there. What lies beyond its arguments is the caller's frame.
  using Stack = std::array<uint64_t, 12>;

  bool has_row() const { return entry < rows().size() * kEntriesPerRow; }
  const Row& row() const { return rows()[entry / kEntriesPerRow]; }
  /// Which spare entry it came through, if it has no row.
  size_t spare() const { return entry - rows().size() * kEntriesPerRow; }
  bool per_thread() const { return (entry & 1) != 0; }
  int major() const { return (entry & 2) != 0 ? 12 : 13; }

  /// Calls a function that returns a status, with the same arguments.
  int forward(void* function) const;

  std::array<double, 8> vectors;
  std::array<uint64_t, 6> registers;
  uint64_t entry;
  const void* return_address;
  Stack stack;
};

/// Reads an invocation's arguments in order, by the rules of the System V ABI for x86-64. A structure that is passed by
/// value must have no floating-point member, and none of CUDA's has.
class Arguments {
 public:
  explicit Arguments(const Invocation& invocation) : invocation_(invocation) {}

  template <class T>
  T take() {
    static_assert(std::is_trivially_copyable_v<T> && alignof(T) <= sizeof(uint64_t));
    T value;
    std::memcpy(static_cast<void*>(&value), next(sizeof(T), std::is_floating_point_v<T>), sizeof(T));
    return value;
  }

 private:
  const void* next(size_t bytes, bool floating);

  const Invocation& invocation_;
  size_t vectors_ = 0, registers_ = 0, stack_ = 0;  // used so far
};

/// The function to give the program.
void* entry_of(const Row& row, bool per_thread, int major = 13);
void* spare_entry(size_t index);

/// Returns what the function returns. The library of each mode defines it.
[[gnu::visibility("hidden")]] uint64_t dispatch(const Invocation& invocation) asm("wg_dispatch");

}  // namespace wg::preload::calls
