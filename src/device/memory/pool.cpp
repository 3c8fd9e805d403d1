#include "device/memory/pool.h"

#include <algorithm>

#include "device/memory/details.h"
#include "device/model/context.h"
#include "device/model/devices.h"
#include "device/model/handles.h"
#include "device/model/status.h"
#include "memory/storage.h"

namespace wg::device {
namespace {

constexpr uint64_t kPoolStep = 32 << 20;  // an H200 grows its pools by this much

constexpr int kFirstPolicy = CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES,
              kLastPolicy = CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES;

}  // namespace

MemoryPool::MemoryPool(int device, bool on_host, uint64_t most_bytes)
    : device(device),
      on_host(on_host),
      most_bytes(most_bytes),
      readers(on_host ? ~uint64_t{0} : uint64_t{1} << device),
      writers(readers) {}

void MemoryPool::get_attribute(int which, void* value) const {
  require(which >= kFirstPolicy && which <= CU_MEMPOOL_ATTR_USED_MEM_HIGH, "there is no such attribute");
  if (which <= kLastPolicy) {
    deref(static_cast<int*>(value)) = reuse_policies_[which - kFirstPolicy];
  } else {
    deref(static_cast<uint64_t*>(value)) = std::array{release_threshold_, reserved, reserved_peak, used,
                                                      used_peak}[which - CU_MEMPOOL_ATTR_RELEASE_THRESHOLD];
  }
}

void MemoryPool::set_attribute(int which, const void* value) {
  if (which >= kFirstPolicy && which <= kLastPolicy) {
    reuse_policies_[which - kFirstPolicy] = deref(static_cast<const int*>(value));
    return;
  }
  require(which == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD || which == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH ||
              which == CU_MEMPOOL_ATTR_USED_MEM_HIGH,
          "the attribute cannot be set");
  const uint64_t number = deref(static_cast<const uint64_t*>(value));
  require(which == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD || number == 0, "a high-water mark can only be reset to 0");
  if (which == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) release_threshold_ = number;
  if (which == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH) reserved_peak = reserved;
  if (which == CU_MEMPOOL_ATTR_USED_MEM_HIGH) used_peak = used;
}

void MemoryPool::set_access(int accessor, unsigned flags) {
  const uint64_t bit = uint64_t{1} << device_at(accessor).ordinal;
  require(flags == CU_MEM_ACCESS_FLAGS_PROT_NONE || flags == CU_MEM_ACCESS_FLAGS_PROT_READ ||
              flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
          "the access flags are not valid");
  require(on_host || accessor != device || flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
          "a pool's own device cannot lose access", Status::kInvalidDevice);
  readers = flags != CU_MEM_ACCESS_FLAGS_PROT_NONE ? readers | bit : readers & ~bit;
  writers = flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE ? writers | bit : writers & ~bit;
  address_space().for_each_live([&](memory::Allocation& allocation) {
    if (!allocation.details || details_of(allocation).pool.get() != this) return;
    allocation.readers = readers;
    allocation.writers = writers;
  });
}

unsigned MemoryPool::access(int accessor) const { return (readers >> accessor & 1) | (writers >> accessor & 1) << 1; }

void MemoryPool::trim(uint64_t keep_bytes) {
  if (keep_bytes < reserved) reserved = memory::round_up(std::max(used, keep_bytes), kPoolStep);
}

void MemoryPool::take(uint64_t bytes) {
  used += bytes;
  reserved = std::max(reserved, memory::round_up(used, kPoolStep));
  used_peak = std::max(used_peak, used);
  reserved_peak = std::max(reserved_peak, reserved);
}

void MemoryPool::give_back(uint64_t bytes) { used -= bytes; }

DevicePools& pools_of(const Device& device) {
  static auto* const by_ordinal = new std::array<DevicePools, kMostDevices>;
  DevicePools& pools = (*by_ordinal)[device.ordinal];
  if (!pools.default_pool) {
    pools.default_pool = pools.current_pool = share(all_handles().make<MemoryPool>(device.ordinal));
    pools.graph_pool = std::make_shared<MemoryPool>(device.ordinal);
  }
  return pools;
}

void destroy_pool(Call& call, MemoryPool& pool) {
  Device& device = device_at(pool.device);
  require(&pool != pools_of(device).default_pool.get(), "a device's default pool cannot be destroyed");
  if (&pool == pools_of(device).current_pool.get()) pools_of(device).current_pool = pools_of(device).default_pool;
  call.handles.remove(pool);
}

}  // namespace wg::device
