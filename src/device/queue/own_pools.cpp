#include "device/queue/own_pools.h"

#include "device/memory/kernel_checks.h"
#include "device/model/capture.h"
#include "device/model/devices.h"
#include "device/queue/executor.h"

namespace wg::device {
namespace {

using PoolBytes = check::Pools::Bytes;

check::HostCall host_call_of(Call& call) { return {call.name(), call.stack()}; }

/// Visits the parts that lie in device memory. The host's own writes are not seen, so its memory stays defined.
void for_each_range(PoolBytes bytes, FunctionRef<void(check::Range)> visit) {
  const memory::AddressSpace::Hold hold(address_space());
  for (Address at = bytes.first; at < bytes.end;) {
    memory::Allocation* allocation = address_space().find(at);
    if (allocation == nullptr || !allocation->live || !allocation->contains(at, 1) || allocation->host_visible())
      return;
    const uint64_t size = std::min(bytes.end, allocation->base + allocation->size) - at;
    visit({allocation, at - allocation->base, size});
    at += size;
  }
}

void undefine_bytes(PoolBytes bytes) {
  for_each_range(bytes, [](check::Range range) { kernel_checks().undefined(range); });
}

}  // namespace

check::Pools& own_pools() { return kernel_checks().pools(); }

bool catch_up_with_host() {
  while (!executor().idle() && !executor().wait_until_quiet()) {
  }
  return executor().idle() && open_captures().empty();
}

uint64_t register_pool(Call& call, PoolBytes bytes, bool closed, std::string name) {
  catch_up_with_host();
  const memory::AddressSpace::Hold hold(address_space());
  const memory::Allocation* around = address_space().find(bytes.first);
  const bool is_inside = around != nullptr && around->contains(bytes.first, bytes.end - bytes.first);
  return own_pools().add_heap(bytes, is_inside ? around->id : 0, closed, std::move(name), host_call_of(call));
}

uint64_t register_region(Call& call, uint64_t pool, PoolBytes bytes) {
  catch_up_with_host();
  return own_pools().add_region(pool, bytes, host_call_of(call));
}

void clear_pool(Call& call, uint64_t pool, bool remove) {
  if (!catch_up_with_host() && !remove) return;
  for (const PoolBytes bytes : own_pools().clear_heap(pool, remove, host_call_of(call))) undefine_bytes(bytes);
}

void release_region(Call& call, uint64_t region) {
  if (catch_up_with_host()) undefine_bytes(own_pools().remove_region(region, host_call_of(call)));
}

void resize_region(uint64_t region, uint64_t size) {
  catch_up_with_host();
  undefine_bytes(own_pools().resize_region(region, size));
}

void mark_initialized(PoolBytes bytes) {
  catch_up_with_host();
  for_each_range(bytes, [](check::Range range) { kernel_checks().defined(range); });
}

}  // namespace wg::device
