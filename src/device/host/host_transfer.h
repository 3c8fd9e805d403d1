// Bytes that a library outside CUDA moves to or from CUDA's memory for the host, as a CUDA-aware MPI does.
//
// A transfer is in no stream. It comes after all that the host has waited for when it begins, and before only what is
// enqueued once it has ended. The library does the moving itself, through addresses that the host can use.
#pragma once

#include <memory>
#include <vector>

#include "check/stream/history.h"
#include "device/memory/box.h"
#include "device/model/call.h"
#include "memory/address_space.h"

namespace wg::device {

/// One pointer that the library is given, and what it does through it.
struct HostBuffer {
  Address pointer = 0;
  std::vector<check::MemorySpan> spans;  // not empty; their allocation is filled in later
};

class HostTransfer {
 public:
  /// `advice` is for a race with what is enqueued while the transfer lasts.
  HostTransfer(std::vector<HostBuffer> buffers, std::shared_ptr<const check::StreamAdvice> advice);

  /// What the library must be given in place of a buffer's pointer. It lasts as long as this does. For a buffer that is
  /// out of bounds or freed it leads to scratch memory, so that whoever waits for the transfer can go on.
  Address view_of(size_t buffer) const { return opened_[buffer].view; }

  /// Checks the buffers. A transfer that has ended may begin again.
  void begin(Call& call);
  /// Does nothing unless it has begun.
  void end();

 private:
  struct Opened {
    HostBuffer buffer;
    Box box;
    Address view = 0;
    std::vector<uint8_t> scratch;
  };

  static bool can_use(const Opened& opened, Call& call);

  memory::AddressSpace::Hold hold_;
  std::vector<Opened> opened_;
  std::shared_ptr<const check::StreamAdvice> advice_;
  check::CommandPtr command_;
};

/// Where the host can reach `at` for a use that cannot be followed. All of the allocation then counts as written.
/// Returns `at` itself if that is in no live allocation, or the host can reach it there.
Address unchecked_view(Call& call, Address at);

}  // namespace wg::device
