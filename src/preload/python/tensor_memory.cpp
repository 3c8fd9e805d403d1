// On the engine, each tensor is an allocation far from all others. The device is charged for the allocator's segments.
#include "preload/pytorch/tensor_memory.h"

#include <cstring>
#include <vector>

#include "device/host/entry.h"
#include "device/host/private_pools.h"
#include "device/memory/allocations.h"
#include "device/memory/details.h"
#include "device/model/call.h"
#include "device/model/capture.h"
#include "device/model/context.h"
#include "device/model/devices.h"
#include "device/model/handles.h"
#include "device/model/listener.h"
#include "device/model/process_life.h"
#include "device/queue/exports.h"
#include "device/queue/stream_memory.h"
#include "memory/storage.h"

namespace wg::preload::pytorch {
namespace {

using device::Call;
using memory::Allocation;

void run(const char* name, FunctionRef<void(Call&)> body) {
  if (!device::is_forked_child()) device::run_call({name, device::Api::kRuntime}, body);
}

/// A pool may get its segments from the program, which then has its own uses for their addresses.
bool is_frameworks(const Allocation& segment) {
  return segment.kind == memory::Kind::kDevice && segment.made.host.framework().pools_memory;
}

bool is_captured(Call& call, const void* handle) {
  const device::Stream* stream = call.handles.find<device::Stream>(handle);
  return stream != nullptr && stream->capture;
}

}  // namespace

Placement place_tensor(const Block& block) {
  Placement placement{.at = block.at, .uses_block = true, .is_allocation = false};
  run("the allocator", [&](Call& call) {
    Allocation* segment = device::allocation_at(call, block.at);
    if (segment == nullptr || (block.in_private_pool && !is_frameworks(*segment))) return;
    // A graph's tensors overwrite each other as on a GPU, and take no more room than there.
    const bool shares = block.in_private_pool && is_captured(call, block.stream);
    memory::AddressSpace& space = device::address_space();
    Allocation& tensor = shares && segment->contains(block.at, block.bytes)
                             ? space.alias(*segment, block.at, block.bytes, call.origin())
                             : space.allocate(memory::Kind::kDevice, block.bytes, block.device, call.origin());
    tensor.readers = segment->readers.load();
    tensor.writers = segment->writers.load();
    device::details_of(tensor).owner = device::Details::Owner::kOther;
    device::details_of(tensor).context = share(device::primary_context(call, block.device));
    if (block.in_private_pool) device::private_pools().add(tensor, block.at);
    notify(&device::Listener::allocated, tensor);
    placement = {.at = tensor.base, .uses_block = shares};
  });
  return placement;
}

void free_tensor(Address at, std::span<void* const> streams, binary::HostStack stack) {
  run("the allocator", [&](Call& call) {
    call.attribute_to(stack);
    Allocation* tensor = device::allocation_at(call, at);
    if (tensor == nullptr || device::details_of(*tensor).free) return;
    device::PrivatePools& pools = device::private_pools();
    const bool lives_on = pools.outlives_free(*tensor);
    // The allocator may not have heard of the other streams, and then reuses the block sooner than it would.
    if (!lives_on || streams.size() > 1) pools.set_apart(*tensor);
    if (lives_on) return;
    const device::Context& context = *device::details_of(*tensor).context;
    std::vector<device::Stream*> users;
    for (const void* handle : streams) users.push_back(device::find_stream(call, context, handle));
    device::free_after_streams(call, *tensor, users);
  });
}

void keep_tensor(Address at) {
  run("the allocator", [&](Call& call) {
    if (const Allocation* tensor = device::allocation_at(call, at)) device::private_pools().keep(*tensor);
  });
}

bool share_tensor(Address at, std::span<char> handle) {
  bool is_shared = false;
  run("the allocator", [&](Call& call) {
    const device::MemoryHandle own = device::export_allocation(call, at);
    static_assert(sizeof own == sizeof(CUipcMemHandle));
    std::memcpy(handle.data(), &own, sizeof own);
    is_shared = true;
  });
  return is_shared;
}

void add_segment(const Block& segment) {
  if (segment.in_private_pool) return;
  run("the allocator", [&](Call& call) {
    // Nothing will use its bytes.
    if (const Allocation* made = device::allocation_at(call, segment.at))
      memory::zero_lazily(made->storage, made->size);
  });
}

void remove_segment(const Block& segment) {
  run("the allocator", [&](Call& call) {
    call.hold_memory();
    for (Allocation* tenant : device::private_pools().tenants_in(segment.at, segment.bytes)) {
      if (!device::details_of(*tenant).free) device::free_after_streams(call, *tenant, {});
    }
  });
}

}  // namespace wg::preload::pytorch
