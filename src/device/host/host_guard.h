// What signal handlers and system calls need of whoever protects pages of pinned and managed memory.
#pragma once

#include <csignal>
#include <cstdint>

#include "memory/allocation.h"

namespace wg::device {

class HostGuard {
 public:
  /// Null until the model has started.
  static inline HostGuard* installed = nullptr;

  virtual ~HostGuard() = default;

  /// Returns whether the instruction may be retried. If not, the fault is the program's.
  virtual bool handle_fault(const siginfo_t& info, void* context) = 0;
  /// Returns whether the trap was ours.
  virtual bool handle_trap(void* context) = 0;

  /// Whether a system call could fail on this address. It takes no lock.
  virtual bool may_protect(memory::Address at) const = 0;
  /// Where a system call should find the buffer at `at`: the kernel fails on a protected page, and raises no signal.
  virtual void* unprotected(const void* at) = 0;
  /// Checks what a system call has done to the buffer.
  virtual void system_call_touched(const void* at, uint64_t bytes, bool written) = 0;
  /// For a system call that cannot be given another address, or that goes on after it returns. The allocation at `at`
  /// is never protected again.
  virtual void exempt(const void* at) = 0;
  /// For one whose buffers cannot be found.
  virtual void exempt_all(const char* call) = 0;
};

/// Tells the user what `exempt_all` has done.
void note_end_of_guarding(const char* call);
/// A debugger would stop at every one of our faults.
bool is_traced();

}  // namespace wg::device
