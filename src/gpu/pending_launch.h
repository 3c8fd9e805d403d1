// A launch on a GPU, for as long as it may yet turn out to be at fault.
#pragma once

#include <memory>
#include <vector>

#include "check/stream/command.h"
#include "gpu/buffer.h"
#include "gpu/kernels.h"

namespace wg::gpu {

class DeepJob;

/// A word of the parameters that points into an allocation.
struct Pointer {
  BufferPtr buffer;
  Address at = 0;
  uint32_t parameter_offset = 0;
  bool whole = false;  // it is a parameter, and no part of a struct, whose padding and unused members hold anything
  /// Set if the allocation was freed before the launch: its record as it then was.
  std::shared_ptr<const memory::Allocation> freed;
  bool warns = false;  // that is a finding even if no access shows
};

/// Why a pointer that is not `whole` proves little.
constexpr const char* kInStruct =
    "the pointer is a word inside a struct among a kernel's arguments, which the kernel may not use";

/// A command as the stream check was told of it.
struct NamedWork {
  check::CommandPtr command;
  std::vector<check::Reach> reaches;
};

struct PendingLaunch {
  check::CommandPtr command;
  KernelPtr kernel;
  uint64_t ordinal = 0;  // how many launches of that name came before it
  std::vector<Pointer> pointers;
  std::vector<check::Reach> reaches;
  bool by_vendor = false;  // a framework or a closed library made it, and its parameters are none of the user's making
  std::shared_ptr<DeepJob> deep;  // null if it has no deep check
};

}  // namespace wg::gpu
