// What an instruction of the program was doing when it faulted.
#pragma once

#include <csignal>
#include <cstdint>

#include "memory/allocation.h"

namespace wg::device {

struct HostAccess {
  memory::Address at = 0;
  uint64_t bytes = 1;  // never more than it really touches
  bool writes = false;
  bool repeats = false;       // a string instruction, which would trap after every element if it were stepped
  bool may_wait = false;      // it is on a lock of the C library's, for which a system call may come next
  bool may_overread = false;  // the C library's searches read whole vectors, beyond the bytes that count
};

/// From the arguments of a SIGSEGV handler.
HostAccess faulting_access(const siginfo_t& info, const void* context);

/// Makes the interrupted thread raise SIGTRAP after its next instruction, or no longer. Returns false if it cannot.
bool set_single_step(void* context, bool on);

}  // namespace wg::device
