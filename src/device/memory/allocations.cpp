#include "device/memory/allocations.h"

#include <fmt/core.h>
#include <sys/mman.h>

#include "device/memory/details.h"
#include "device/model/architecture.h"
#include "device/model/capture.h"
#include "device/model/context.h"
#include "device/model/devices.h"
#include "device/model/listener.h"
#include "device/model/run.h"
#include "device/model/status.h"
#include "memory/storage.h"
#include "support/printable.h"

namespace wg::device {
namespace {

using memory::Allocation;
using memory::Kind;

}  // namespace

void charge(Device& device, uint64_t bytes) {
  const uint64_t left = free_bytes(device);
  if (bytes > left) {
    throw Error(
        Status::kOutOfMemory,
        fmt::format("it asks for {}, and the device has {} free", counted(bytes, "byte"), counted(left, "byte")),
        static_cast<int64_t>(bytes) < 0 ? "the size is a negative number, converted to size_t" : "");
  }
  device.used_bytes += bytes;
}

uint64_t free_bytes(const Device& device) { return posed_architecture().memory_bytes - device.used_bytes; }

uint64_t pitch_for(uint64_t width_bytes) { return memory::round_up(width_bytes, kPitchAlignment); }

Allocation& charge_and_allocate(Call& call, Device& device, Kind kind, uint64_t bytes) {
  const uint64_t charged = kind == Kind::kDevice ? bytes : 0;
  require(charged != 0 || bytes < uint64_t{1} << 38, "the size is beyond any machine's memory", Status::kOutOfMemory);
  charge(device, charged);
  try {
    Allocation& allocation = address_space().allocate(kind, bytes, device.ordinal, call.origin());
    details_of(allocation).owner = Details::Owner::kProgram;
    details_of(allocation).counted = charged != 0;
    return allocation;
  } catch (const std::bad_alloc&) {
    device.used_bytes -= charged;
    throw;
  }
}

Allocation& allocate(Call& call, Kind kind, uint64_t bytes, unsigned flags) {
  Context& context = call.context();
  forbid_during_captures(call);
  Allocation& allocation = charge_and_allocate(call, context.device, kind, bytes);
  Details& details = details_of(allocation);
  details.context = share(context);
  details.flags = flags;
  details.may_leak = true;
  for (const auto& other : all_contexts()) {
    if ((other->peers >> allocation.device & 1) == 0) continue;
    allocation.writers = allocation.readers |= uint64_t{1} << other->device.ordinal;
  }
  notify(&Listener::allocated, allocation);
  return allocation;
}

void register_host(Call& call, void* start, uint64_t bytes, unsigned flags) {
  Context& context = call.context();
  forbid_during_captures(call);
  const auto at = reinterpret_cast<Address>(start);
  require(start != nullptr && bytes != 0 && at + bytes > at, "the range is empty");
  require(flags < 2 * CU_MEMHOSTREGISTER_READ_ONLY, "the flags are not those of a registration");
  require(!memory::AddressSpace::is_device_address(at), "the memory was allocated by CUDA");
  const Address page = memory::round_down(at, memory::kPageBytes);
  require(msync(reinterpret_cast<void*>(page), at + bytes - page, MS_ASYNC) == 0, "part of the range is not mapped");
  Allocation* allocation = address_space().adopt(start, bytes, context.device.ordinal, call.origin());
  require(allocation != nullptr, "part of the range is registered already", Status::kAlreadyRegistered);
  if ((flags & CU_MEMHOSTREGISTER_READ_ONLY) != 0) allocation->writers = 0;
  Details& details = details_of(*allocation);
  details.owner = Details::Owner::kProgram;
  details.context = share(context);
  details.flags = flags;
}

Allocation* allocation_at(Call& call, Address at) {
  call.hold_memory();
  Allocation* allocation = address_space().find(at);
  return allocation != nullptr && allocation->live && allocation->contains(at, 1) ? allocation : nullptr;
}

bool has_synchronous_operations(Call& call, const Context& context, Address at) {
  constexpr unsigned kSyncMemops = 0x80;  // CU_CTX_SYNC_MEMOPS, which the headers of CUDA 12.0 lack
  if ((context.flags & kSyncMemops) != 0) return true;
  Allocation* allocation = allocation_at(call, at);
  return allocation != nullptr && allocation->details && details_of(*allocation).synchronous_operations;
}

void forbid_kernel_heap(Call& call, std::initializer_list<Address> addresses) {
  for (const Address at : addresses) {
    const Allocation* allocation = allocation_at(call, at);
    if (allocation == nullptr || allocation->kind != Kind::kHeap) continue;
    throw Error(Status::kInvalidValue,
                "the memory comes from a kernel's `malloc`, which the host's copies cannot reach",
                "let a kernel copy it to or from memory of `cudaMalloc`");
  }
}

}  // namespace wg::device
