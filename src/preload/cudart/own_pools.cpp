// How a program describes its own pools: through NVTX's memory extension, or through <warpgrind.h>.
//
// The numbers and layouts are those of nvtx3/nvToolsExtMem.h and nvToolsExtMemCudaRt.h. A handle is an id of
// check::Pools. None of these calls can fail, so one that makes no sense is a finding and does nothing.
#include "device/queue/own_pools.h"

#include <fmt/core.h>

#include <bit>

#include "device/model/host_thread.h"
#include "device/model/intent.h"
#include "device/model/process_life.h"
#include "device/model/run.h"
#include "preload/cudart/table.h"
#include "preload/hook.h"
#include "preload/nvtx.h"
#include "support/error.h"

namespace wg::preload {
namespace {

using check::Permissions;
using check::Pools;
using device::Call;
using device::own_pools;
using Domain = const void*;

constexpr uint16_t kMemoryModule = 1, kMemoryCompatibility = 0x0102;
constexpr uint32_t kSubAllocator = 1, kVirtualAddress = 1, kByHandle = 2, kResetRights = 8, kStreamScope = 2;
/// Stands for a heap or a region that is not followed.
constexpr uint64_t kIgnored = UINT64_MAX - 1;

struct VirtualRange {
  size_t size;
  memory::Address first;

  Pools::Bytes bytes() const { return {first, first + size}; }
};

struct HeapDescription {
  uint16_t compatibility, size;
  uint32_t reserved, usage, type;
  size_t range_size;
  const VirtualRange* range;
  uint32_t category, message_type;
  const void* message;
};

/// The end of each batch: elements whose size a later version may increase.
template <class Element>
struct Elements {
  size_t count, step;
  const char* first;

  const Element& operator[](size_t index) const { return *reinterpret_cast<const Element*>(first + index * step); }
};

template <class Element>
struct Batch {
  uint16_t compatibility, size;
  uint32_t type;
  Elements<Element> elements;
};

struct RegionBatch {
  uint16_t compatibility, size;
  uint32_t type;
  uint64_t heap;
  Elements<VirtualRange> elements;
  uint64_t* handles;
};

struct RegionName {
  uint32_t reference_type, message_type;
  uint64_t region;
  const void* message;
};

struct RegionRights {
  uint32_t flags, reference_type;
  uint64_t region;
};

struct RightsBatch {
  uint16_t compatibility, size;
  uint32_t reserved;
  uint64_t set;
  Elements<RegionRights> elements;
};

/// nvtxExtModuleInfo_t, and its segments.
struct ExtensionModule {
  struct Segment {
    size_t id, count;
    intptr_t* slots;
  };

  uint16_t version, size, id, compatibility;
  size_t segment_count;
  Segment* segments;
};

thread_local uint64_t bound_set = 0;

void describe_pools(const char* name, FunctionRef<void(Call&)> body, report::Kind misuse = report::Kind::kApiError) {
  if (device::is_forked_child()) return;
  cudart::run(name, false, [&](Call& call) {
    try {
      body(call);
    } catch (const InputError& error) {
      if (!device::run_options().checks.memory) return;
      device::run_sink().finding({.kind = misuse,
                                  .message = fmt::format("`{}`: {}", name, error.what()),
                                  .sites = {{"call", "called here", call.stack().frames()}}});
    }
  });
}

bool is_followed(uint32_t type) {
  if (type != kVirtualAddress) device::run_sink().skipped("NVTX's description of a CUDA array's parts was not checked");
  return type == kVirtualAddress;
}

/// Empty regions have no id of their own, so a program that has any may release one that is not known.
bool has_empty_regions = false;

uint64_t region_of(uint32_t type, uint64_t reference) {
  return type == kByHandle ? reference : own_pools().region_at(reference);
}

uint64_t hand_out(Call& call, uint64_t heap, Pools::Bytes bytes) {
  has_empty_regions |= bytes.first == bytes.end;
  return bytes.first == bytes.end ? kIgnored : device::register_region(call, heap, bytes);
}

void take_back(Call& call, uint32_t type, uint64_t reference) try {
  if (reference != kIgnored && reference != 0) device::release_region(call, region_of(type, reference));
} catch (const InputError&) {
  if (!has_empty_regions) throw;
}

uint64_t register_heap(Domain /*domain*/, const HeapDescription* heap) {
  uint64_t id = kIgnored;
  describe_pools("nvtxMemHeapRegister", [&](Call& call) {
    if (is_followed(heap->type))
      id = device::register_pool(call, heap->range->bytes(), heap->usage == kSubAllocator,
                                 nvtx_text(heap->message_type, heap->message));
  });
  return id;
}

template <bool Remove>
void clear_heap(Domain /*domain*/, uint64_t heap) {
  describe_pools(Remove ? "nvtxMemHeapUnregister" : "nvtxMemHeapReset", [&](Call& call) {
    if (heap != kIgnored) device::clear_pool(call, heap, Remove);
  });
}

void register_regions(Domain /*domain*/, const RegionBatch* batch) {
  for (size_t i = 0; i < batch->elements.count; ++i) {
    uint64_t id = kIgnored;
    describe_pools(
        "nvtxMemRegionsRegister",
        [&](Call& call) {
          if (batch->heap != kIgnored && is_followed(batch->type))
            id = hand_out(call, batch->heap, batch->elements[i].bytes());
        },
        report::Kind::kOutOfBounds);
    if (batch->handles != nullptr) batch->handles[i] = id;
  }
}

void resize_regions(Domain /*domain*/, const Batch<VirtualRange>* batch) {
  describe_pools("nvtxMemRegionsResize", [&](Call& /*call*/) {
    for (size_t i = 0; i < batch->elements.count && is_followed(batch->type); ++i)
      device::resize_region(own_pools().region_at(batch->elements[i].first), batch->elements[i].size);
  });
}

void unregister_regions(Domain /*domain*/, const Batch<uint64_t>* batch) {
  for (size_t i = 0; i < batch->elements.count; ++i) {
    describe_pools(
        "nvtxMemRegionsUnregister", [&](Call& call) { take_back(call, batch->type, batch->elements[i]); },
        report::Kind::kInvalidFree);
  }
}

void name_regions(Domain /*domain*/, const Batch<RegionName>* batch) {
  describe_pools("nvtxMemRegionsName", [&](Call& /*call*/) {
    for (size_t i = 0; i < batch->elements.count; ++i) {
      const RegionName& name = batch->elements[i];
      if (name.region != kIgnored)
        own_pools().name_region(region_of(name.reference_type, name.region),
                                nvtx_text(name.message_type, name.message));
    }
  });
}

/// Work that is enqueued already keeps the rights that it had.
void change_rights(uint64_t set, FunctionRef<void(Permissions&)> change) {
  device::catch_up_with_host();
  own_pools().with_permissions(set, change);
}

void assign_rights(uint64_t set, uint64_t region, uint32_t flags) {
  change_rights(set, [&](Permissions& permissions) {
    permissions.regions[region] = flags & Permissions::kAll;
    if ((flags & kResetRights) != 0) permissions.regions.erase(region);
  });
}

void assign_permissions(Domain /*domain*/, const RightsBatch* batch) {
  describe_pools("nvtxMemPermissionsAssign", [&](Call& /*call*/) {
    for (size_t i = 0; i < batch->elements.count; ++i) {
      const RegionRights& rights = batch->elements[i];
      assign_rights(batch->set, region_of(rights.reference_type, rights.region), rights.flags);
    }
  });
}

uint64_t create_permissions(Domain /*domain*/, int32_t excluded) {
  uint64_t id = kIgnored;
  describe_pools("nvtxMemPermissionsCreate",
                 [&](Call& /*call*/) { id = own_pools().add_permissions(Permissions::kAll & ~excluded); });
  return id;
}

void unbind_permissions(Domain /*domain*/, uint32_t scope) {
  if (scope == kStreamScope) device::thread_intent().permissions.reset();
}

void destroy_permissions(Domain domain, uint64_t set) {
  if (set == bound_set) unbind_permissions(domain, kStreamScope);
  describe_pools("nvtxMemPermissionsDestroy", [&](Call& /*call*/) { own_pools().remove_permissions(set); });
}

void reset_permissions(Domain /*domain*/, uint64_t set) {
  describe_pools("nvtxMemPermissionsReset", [&](Call& /*call*/) {
    change_rights(set, [](Permissions& permissions) { permissions = {.inherited = permissions.inherited}; });
  });
}

void bind_permissions(Domain /*domain*/, uint64_t set, uint32_t scope, uint32_t strict) {
  describe_pools("nvtxMemPermissionsBind", [&](Call& /*call*/) {
    if (scope != kStreamScope)
      return device::run_sink().note(
          "NVTX's permissions are checked for CUDA's work, and not for the host's own accesses");
    own_pools().with_permissions(set, [&](const Permissions& permissions) {
      auto bound = std::make_shared<Permissions>(permissions);
      bound->inherited &= ~strict;
      device::thread_intent().permissions = std::move(bound);
    });
    bound_set = set;
  });
}

uint64_t permissions_of_process(Domain /*domain*/) { return Pools::kOfProcess; }
uint64_t permissions_of_device(Domain /*domain*/, int ordinal) { return Pools::of_device(ordinal); }

void set_peer_access(Domain /*domain*/, uint64_t set, int peer, uint32_t flags) {
  describe_pools("nvtxMemCudaSetPeerAccess", [&](Call& /*call*/) {
    change_rights(set, [&](Permissions& permissions) {
      if (peer == Permissions::kEveryPeer) permissions.peers.clear();
      permissions.peers[peer] = flags & Permissions::kAll;
      if ((flags & kResetRights) != 0) permissions.peers.erase(peer);
    });
  });
}

void mark_ranges_initialized(Domain /*domain*/, const void* /*stream*/, uint8_t /*per_thread*/,
                             const Batch<VirtualRange>* batch) {
  describe_pools("nvtxMemCudaMarkInitialized", [&](Call& /*call*/) {
    for (size_t i = 0; i < batch->elements.count && is_followed(batch->type); ++i)
      device::mark_initialized(batch->elements[i].bytes());
  });
}

void fill_memory_slots(const ExtensionModule::Segment& segment) {
  const auto fill = [&](auto*... functions) {
    size_t slot = 0;
    ((slot < segment.count ? void(segment.slots[slot++] = std::bit_cast<intptr_t>(functions)) : void()), ...);
  };
  fill(register_heap, clear_heap<true>, clear_heap<false>, register_regions, resize_regions, unregister_regions,
       name_regions, assign_permissions, create_permissions, destroy_permissions, reset_permissions, bind_permissions,
       unbind_permissions, permissions_of_process, permissions_of_device, set_peer_access, mark_ranges_initialized);
}

/// What <warpgrind.h> and the Python package ask for, by the numbers that they use.
enum class PoolRequest : int {
  kPool,
  kEndPool,
  kRegion,
  kRelease,
  kReadOnly,
  kWritable,
  kDefined
};  // NOLINT(*-enum-size)

void serve_request(Call& call, PoolRequest request, Pools::Bytes bytes, const char* name) {
  switch (request) {
    case PoolRequest::kPool:
      return void(device::register_pool(call, bytes, true, name));
    case PoolRequest::kEndPool:
      return device::clear_pool(call, own_pools().heap_at(bytes.first), true);
    case PoolRequest::kRegion:
      if (const uint64_t id = hand_out(call, own_pools().heap_at(bytes.first), bytes); id != kIgnored)
        own_pools().name_region(id, name);
      return;
    case PoolRequest::kRelease:
      return take_back(call, 0, bytes.first);
    case PoolRequest::kReadOnly:
    case PoolRequest::kWritable:
      return assign_rights(Pools::kOfProcess, own_pools().region_at(bytes.first),
                           request == PoolRequest::kReadOnly ? 1 : kResetRights);
    case PoolRequest::kDefined:
      return device::mark_initialized(bytes);
  }
}

}  // namespace
}  // namespace wg::preload

// NOLINTNEXTLINE(readability-identifier-naming)
WG_EXPORT int InitializeInjectionNvtxExtension(const wg::preload::ExtensionModule* module) {
  if (module->id != wg::preload::kMemoryModule) return 1;
  if (module->compatibility != wg::preload::kMemoryCompatibility || module->segment_count == 0) {
    wg::device::run_sink().skipped("the program describes its pools with a version of NVTX that is not known");
    return 1;
  }
  wg::preload::fill_memory_slots(module->segments[0]);
  return 1;
}

/// `call` lasts for ever.
WG_EXPORT void warpgrindDescribePool(const char* call, wg::preload::PoolRequest request, wg::memory::Address first,
                                     size_t bytes, const char* name) {
  using wg::preload::PoolRequest;
  using wg::report::Kind;
  wg::preload::describe_pools(
      call,
      [&](wg::device::Call& made) {
        serve_request(made, request, {first, first + bytes}, name != nullptr ? name : "");
      },
      request == PoolRequest::kRelease  ? Kind::kInvalidFree
      : request == PoolRequest::kRegion ? Kind::kOutOfBounds
                                        : Kind::kApiError);
}
