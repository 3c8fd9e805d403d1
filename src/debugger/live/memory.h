// Device memory by generic address, as one thread sees it. Nothing here is seen by the checks.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "check/init/inspection.h"
#include "debugger/live/threads.h"
#include "debugger/values/value.h"
#include "engine/simt/events.h"
#include "memory/address_space.h"

namespace wg::debugger {

/// Bytes that more than one thread can reach, by names that hold when a launch is run again.
struct Extent {
  bool shared = false;
  uint64_t object = 0;  // the block's index, or the allocation's id
  uint64_t offset = 0, size = 0;
};

/// Which of such bytes an access touches.
class Touch {
 public:
  /// The access is to global or shared memory.
  explicit Touch(const engine::Access& access);

  /// The lanes that touch any of the extent; for a bulk operation, those that issued it. They take turns upwards.
  LaneMask lanes_at(const Extent& extent) const;
  /// What that lane touches.
  Extent extent_of(unsigned lane) const;

 private:
  uint64_t offset_of(unsigned lane) const;

  bool shared_;
  uint32_t bytes_;
  LaneMask lanes_, issuers_;
  uint64_t object_, first_;
  std::vector<uint32_t> offsets_;  // from `first_`; empty if each lane follows the one before it
};

/// Valid bytes of one object.
struct Region {
  check::ShadowedByte first;  // no pointer is set for the kernel's parameters
  uint8_t* storage = nullptr;
  unsigned lane = 0;
  uint64_t size = 0;

  check::ShadowedByte byte(uint64_t index) const;
  Bytes read() const;
  void write(const Bytes& bytes) const;
  /// None for a stack or the parameters.
  std::optional<Extent> extent() const;
};

class Memory {
 public:
  /// Without a thread, it has only global memory.
  Memory(memory::AddressSpace& space, const engine::Grid* grid, const LiveThread* thread)
      : space_(space), grid_(grid), thread_(thread) {}

  /// Throws InputError, saying what is wrong with the address.
  Region locate(uint64_t address, uint64_t size) const;
  /// "tile+16" if it points into a variable, or else empty.
  std::string describe(uint64_t address) const;

 private:
  Region locate_shared(uint32_t address, uint64_t size) const;
  Region locate_local(uint64_t address, uint64_t size) const;
  Region locate_global(uint64_t address, uint64_t size) const;

  memory::AddressSpace& space_;
  const engine::Grid* grid_;
  const LiveThread* thread_;
};

}  // namespace wg::debugger
