// Host writes to registered memory that a pending copy reads.
//
// Such memory shares its pages with the program's other data, so it cannot be protected. Instead the source of each
// asynchronous copy is hashed when the copy runs, and again when the host waits for it or copies from it anew.
#pragma once

#include <cstdint>
#include <vector>

#include "check/stream/stream_check.h"

namespace wg::device {

class Platform;

/// Every method needs the platform's lock.
class RegisteredSources {
 public:
  explicit RegisteredSources(Platform& platform) : platform_(platform) {}

  /// A copy has read these bytes of a registered allocation.
  void add(const check::MemorySpan& span, order::Stamp copy);
  /// The device writes to the allocation, or it is unregistered, so a change no longer points to the host.
  void drop(uint64_t allocation_id);
  /// Drops what the kernel wrote to, or everything if its footprint is null.
  void kernel_ran(const check::Footprint* footprint);
  /// Call it just before the host learns of `clock`.
  void verify(const order::Clock& clock);
  /// The same for the sources that hold `at`, which is about to be copied again.
  void verify_at(memory::Address at);

 private:
  struct Source {
    check::MemorySpan span;
    order::Stamp copy;
    uint64_t hash = 0;
  };

  void verify(const Source& source);

  Platform& platform_;
  std::vector<Source> sources_;
};

}  // namespace wg::device
