// What the device model knows of an allocation, beyond the address space's record of it.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "check/stream/command.h"
#include "device/model/context.h"
#include "device/model/cuda_enums.h"
#include "memory/allocation.h"

namespace wg::device {

class MemoryPool;

/// What has been said of some pages of managed memory. A location is an ordinal, or CU_DEVICE_CPU.
struct Advice {
  bool read_mostly = false;
  int preferred_location = CU_DEVICE_INVALID, last_prefetch = CU_DEVICE_INVALID;
  std::vector<int> accessed_by;
};

/// What the model knows of an allocation that a call made.
struct Details : memory::Attachment {
  /// Which calls may free it.
  enum class Owner : uint8_t {
    kProgram,  // free_device, free_host or unregister_host, as its kind says
    kOther,    // an array or a mapping: only `release`
  };

  Owner owner = Owner::kProgram;
  std::shared_ptr<Context> context;  // null if it outlives contexts, as pool memory does
  std::shared_ptr<MemoryPool> pool;
  unsigned flags = 0;    // as the call gave them
  bool counted = false;  // in Device::used_bytes
  bool may_leak = false;
  bool synchronous_operations = false;  // CU_POINTER_ATTRIBUTE_SYNC_MEMOPS
  check::CommandPtr allocation, free;   // where they are ordered in a stream

  std::map<uint64_t, Advice> advice;  // on managed memory, by the offset from which it holds
};

/// Made on first use, for allocations that came straight from the address space.
Details& details_of(memory::Allocation& allocation);

/// Whether the allocation ends with the context.
bool belongs_to(memory::Allocation& allocation, const Context& context);
/// Whether the allocation's free is in a stream, or was made by the host, with nothing to put it before `clock`.
bool freed_unordered(const memory::Allocation& allocation, const check::StreamClock& clock);

}  // namespace wg::device
