#include "gpu/sharing.h"

#include <unistd.h>

#include <bit>
#include <map>
#include <mutex>

#include "gpu/allocations.h"
#include "gpu/deep_checks.h"
#include "gpu/own_calls.h"
#include "memory/storage.h"
#include "support/descriptor_service.h"

namespace wg::gpu {
namespace {

struct Handle {
  static constexpr uint64_t kMagic = 0x3163'7069'2d67'7721;

  uint64_t magic = kMagic;
  uint64_t service = 0;
  Address start = 0;  // of the mapping, in the exporter
  uint64_t bytes = 0, offset = 0, size = 0;
  uint64_t tenant = 0;  // so that each has a handle of its own
  uint64_t pid = 0;
};

class Exports {
 public:
  void add(Address start, CUcontext context) {
    const std::scoped_lock lock(mutex_);
    contexts_[start] = context;
  }

 private:
  FileDescriptor descriptor_of(Address start) {
    const std::scoped_lock lock(mutex_);
    CUmemGenericAllocationHandle memory = 0;
    if (!contexts_.contains(start) || WG_DRIVER(cuCtxSetCurrent)(contexts_[start]) != CUDA_SUCCESS ||
        WG_DRIVER(cuMemRetainAllocationHandle)(&memory, reinterpret_cast<void*>(start)) != CUDA_SUCCESS)
      return {};
    int descriptor = -1;
    WG_DRIVER(cuMemExportToShareableHandle)(&descriptor, memory, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0);
    WG_DRIVER(cuMemRelease)(memory);
    return FileDescriptor(descriptor);
  }

  std::mutex mutex_;
  std::map<Address, CUcontext> contexts_;

 public:
  const uint64_t service = serve_descriptors([this](uint64_t start) { return descriptor_of(start); });
};

struct Import {
  CUipcMemHandle handle;
  CUdeviceptr start = 0;
  uint64_t bytes = 0, opens = 0;
};

/// By the address that the program is given.
std::map<Address, Import>& imports() {
  static auto* const all = new std::map<Address, Import>;
  return *all;
}

Address map_import(const FileDescriptor& descriptor, uint64_t bytes, CUdevice device) {
  constexpr const char* kPurpose = "map another process's memory";
  CUmemGenericAllocationHandle memory = 0;
  CUdeviceptr reserved = 0;
  require_success(
      WG_DRIVER(cuMemImportFromShareableHandle)(&memory, reinterpret_cast<void*>(intptr_t{descriptor.get()}),
                                                CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR),
      kPurpose);
  CUresult result = WG_DRIVER(cuMemAddressReserve)(&reserved, bytes + 2 * kGuardBytes, 0, 0, 0);
  if (result == CUDA_SUCCESS) result = WG_DRIVER(cuMemMap)(reserved + kGuardBytes, bytes, 0, memory, 0);
  WG_DRIVER(cuMemRelease)(memory);
  require_success(result, kPurpose);
  allow_access(reserved + kGuardBytes, bytes, device);
  return reserved + kGuardBytes;
}

}  // namespace

std::optional<CUipcMemHandle> export_tenant(Address at) {
  const Slot* slot = slot_at(at);
  if (slot == nullptr || !slot->live || at - slot->tenant.base >= slot->tenant.size) return std::nullopt;
  static auto* const exports = new Exports;
  const uint64_t granule = slot->context->device.slots->granule();
  const Address start = memory::round_down(slot->start, granule);
  exports->add(start, slot->context->real);
  if (DeepChecks* deep = DeepChecks::instance()) deep->never_follow();
  return std::bit_cast<CUipcMemHandle>(Handle{.service = exports->service,
                                              .start = start,
                                              .bytes = memory::round_up(slot->bytes, granule),
                                              .offset = slot->tenant.base - start,
                                              .size = slot->tenant.size,
                                              .tenant = slot->tenants,
                                              .pid = static_cast<uint64_t>(getpid())});
}

void import_memory(HookedCall& hooked, CUdeviceptr* result, const CUipcMemHandle& handle) {
  const auto given = std::bit_cast<Handle>(handle);
  const GpuContext* context = given.magic == Handle::kMagic ? hooked.context() : nullptr;
  if (context == nullptr || result == nullptr) return;
  if (given.pid == static_cast<uint64_t>(getpid())) return hooked.answer(CUDA_ERROR_INVALID_CONTEXT);
  const auto is_same = [&](const auto& entry) {
    return std::ranges::equal(entry.second.handle.reserved, handle.reserved);
  };
  auto import = std::ranges::find_if(imports(), is_same);
  if (import == imports().end()) {
    hooked.answer(CUDA_ERROR_INVALID_HANDLE);
    FileDescriptor descriptor;
    hooked.drive([&] { return descriptor = ask_for_descriptor(given.service, given.start), CUDA_SUCCESS; });
    if (!descriptor) return;
    const OwnCalls own(context->real);
    const Address start = map_import(descriptor, given.bytes, context->device.ordinal);
    import = imports().emplace(start + given.offset, Import{handle, start, given.bytes}).first;
    note_allocation(hooked, memory::Kind::kDevice, import->first, given.size);
  }
  ++import->second.opens;
  *result = import->first;
  hooked.answer(CUDA_SUCCESS);
}

void close_import(HookedCall& hooked, Address at) {
  const auto found = imports().find(at);
  if (found == imports().end()) return;
  hooked.answer(CUDA_SUCCESS);
  if (--found->second.opens != 0) return;
  const Import import = imports().extract(found).mapped();
  forget_allocations(hooked, at);
  const OwnCalls own(hooked.context() != nullptr ? hooked.context()->real : nullptr);
  hooked.answer(hooked.drive(WG_DRIVER_AS("cuCtxSynchronize", void)));
  WG_DRIVER(cuMemUnmap)(import.start, import.bytes);
  WG_DRIVER(cuMemAddressFree)(import.start - kGuardBytes, import.bytes + 2 * kGuardBytes);
}

}  // namespace wg::gpu
