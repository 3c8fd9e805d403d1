#include "device/queue/prefetch.h"

#include "device/memory/managed_hints.h"
#include "device/model/devices.h"
#include "device/model/status.h"
#include "device/model/stream.h"
#include "device/model/work.h"
#include "device/queue/submit.h"

namespace wg::device {
namespace {

using memory::Allocation;

}  // namespace

void prefetch(Call& call, Stream& stream, Address at, uint64_t bytes, int location) {
  if (location != CU_DEVICE_CPU) device_at(location);
  forbid_capture(stream);
  note_prefetch(call, at, bytes, location);
  submit(call, stream, EmptyWork{});
}

void attach(Call& call, Stream& stream, Address at, uint64_t bytes, unsigned flags) {
  const Allocation& allocation = managed_range(call, at, 1);
  require(bytes == 0 || bytes == allocation.size, "the length must be 0 or that of the whole allocation");
  require(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST || flags == CU_MEM_ATTACH_SINGLE,
          "the flags are not those of an attachment");
  require(flags != CU_MEM_ATTACH_SINGLE || stream.kind() != Stream::Kind::kLegacy,
          "memory cannot be attached to the default stream alone");
  forbid_capture(stream);
  submit(call, stream, EmptyWork{});
}

}  // namespace wg::device
