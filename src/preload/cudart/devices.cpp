#include <fmt/core.h>

#include <cstdlib>

#include "device/model/architecture.h"
#include "device/model/call.h"
#include "device/model/context.h"
#include "device/model/devices.h"
#include "device/queue/contexts.h"
#include "device/queue/waits.h"
#include "preload/cudart/convert.h"
#include "support/error.h"

namespace wg::preload::cudart {
namespace {

using device::Context;

constexpr int kRuntime12 = 12090, kRuntime13 = 13000;
constexpr uint64_t kPerThreadEntries = cudaEnablePerThreadDefaultStream;

/// Without making a context, or minding its errors.
int current_ordinal(const Call& call) {
  return call.thread.contexts.empty() ? 0 : call.thread.contexts.back()->device.ordinal;
}

void set_flags(Context& context, unsigned flags) {
  const unsigned schedule = flags & cudaDeviceScheduleMask;
  require(flags <= 0xff && (schedule & (schedule - 1)) == 0, "the flags are not those of a device");
  context.flags = flags;
}

void reset_device(Call& call) {
  require(!call.thread.runs_callbacks, "a host function or stream callback must not call CUDA", Status::kNotPermitted);
  device::reset(call, *device::device_at(current_ordinal(call)).primary);
}

void add_selection(Table& table) {
  table.add("cudaGetDeviceCount", [](Call&, int* count) {
    device::device_at(0);
    deref(count) = static_cast<int>(device::all_devices().size());
  });
  table.add("cudaGetDevice",
            [](Call& call, int* ordinal) { deref(ordinal) = device::device_at(current_ordinal(call)).ordinal; });
  table.add("cudaSetDevice",
            [](Call& call, int ordinal) { device::make_current(call, device::primary_context(call, ordinal)); });
  table.add("cudaInitDevice", [](Call& call, int ordinal, unsigned device_flags, unsigned flags) {
    Context& context = device::primary_context(call, ordinal);
    require(flags <= cudaInitDeviceFlagsAreValid, "the flags are not valid");
    if (flags == cudaInitDeviceFlagsAreValid) set_flags(context, device_flags);
  });
  table.add("cudaChooseDevice", [](Call&, int* ordinal, const char* wanted) {
    deref(wanted);
    deref(ordinal) = 0;  // all are alike
  });
  table.add("cudaSetValidDevices", [](Call& call, const int* ordinals, int count) {
    require(count >= 0 && (count == 0 || ordinals != nullptr), "the list is not valid");
    for (const int ordinal : std::span(ordinals, count)) device::device_at(ordinal);
    if (count != 0 && call.thread.contexts.empty())
      device::make_current(call, device::primary_context(call, ordinals[0]));
  });
  table.add("cudaDeviceGetPCIBusId", [](Call&, char* text, int size, int ordinal) {
    require(text != nullptr && size > 0, "there is no room for the result");
    *fmt::format_to_n(text, size - 1, "{}", device::pci_address(device::device_at(ordinal).ordinal)).out = '\0';
  });
  table.add("cudaDeviceGetByPCIBusId", [](Call&, int* ordinal, const char* text) {
    const std::optional<int> found = device::device_at_pci_address(&deref(text));
    if (!found) throw device::Error(Status::kInvalidValue, "that is no PCI address");
    deref(ordinal) = device::device_at(*found).ordinal;
  });
}

void add_settings(Table& table) {
  table.add("cudaSetDeviceFlags", [](Call& call, unsigned flags) { set_flags(call.context(), flags); });
  table.add("cudaGetDeviceFlags",
            [](Call& call, unsigned* flags) { deref(flags) = call.context().flags | cudaDeviceMapHost; });
  table.add("cudaDeviceGetStreamPriorityRange", [](Call& call, int* least, int* greatest) {
    // It starts the context. Programs rely on that when they call the driver right after torch.cuda.current_stream().
    call.context_even_if_failed();
    set_optional(least, 0);
    set_optional(greatest, device::kHighestPriority);
  });

  const auto get_limit = [](Call& call, size_t* value, int which) { deref(value) = call.context().limit(which); };
  const auto set_limit = [](Call& call, int which, size_t value) {
    Context& context = call.context();
    const bool resizes = which <= CU_LIMIT_MALLOC_HEAP_SIZE;
    if (resizes) device::synchronize(call, context);
    context.set_limit(which, value);
  };
  const auto get_cache = [](Call& call, int* config) { deref(config) = call.context().cache_config; };
  const auto set_cache = [](Call& call, int config) {
    require(config >= 0 && config <= cudaFuncCachePreferEqual, "there is no such cache configuration");
    call.context().cache_config = config;
  };
  const auto synchronize = [](Call& call) { device::synchronize(call, call.context()); };
  const auto reset = [](Call& call) { reset_device(call); };
  table.add({"cudaDeviceGetLimit", "cudaThreadGetLimit"}, get_limit);
  table.add({"cudaDeviceSetLimit", "cudaThreadSetLimit"}, set_limit);
  table.add({"cudaDeviceGetCacheConfig", "cudaThreadGetCacheConfig"}, get_cache);
  table.add({"cudaDeviceSetCacheConfig", "cudaThreadSetCacheConfig"}, set_cache);
  table.add({"cudaDeviceSynchronize", "cudaThreadSynchronize"}, synchronize);
  table.add({"cudaDeviceReset", "cudaThreadExit"}, reset);

  table.add("cudaDeviceGetSharedMemConfig",
            [](Call& call, int* config) { deref(config) = call.context().bank_config; });
  // Banks are four bytes wide on every supported GPU, and there is neither a cache nor a profiler here.
  table.add("cudaDeviceSetSharedMemConfig", [](Call&, int config) {
    require(config >= 0 && config <= cudaSharedMemBankSizeEightByte, "there is no such bank size");
  });
  table.add("cudaCtxResetPersistingL2Cache", [](Call& call) { call.context(); });
  table.add("cudaProfilerStart", [](Call& call) { call.context(); });
  table.add("cudaProfilerStop", [](Call& call) { call.context(); });
}

void add_peers(Table& table) {
  table.add("cudaDeviceCanAccessPeer", [](Call&, int* can, int ordinal, int peer) {
    deref(can) = static_cast<int>(&device::device_at(ordinal) != &device::device_at(peer));
  });
  table.add("cudaDeviceEnablePeerAccess", [](Call& call, int peer, unsigned flags) {
    require(flags == 0, "the flags must be 0");
    device::enable_peer_access(call, device::device_at(peer));
  });
  table.add("cudaDeviceDisablePeerAccess",
            [](Call& call, int peer) { device::disable_peer_access(call, device::device_at(peer)); });
  table.add("cudaDeviceGetP2PAttribute", [](Call&, int* value, int which, int from, int to) {
    require(&device::device_at(from) != &device::device_at(to), "a device is not its own peer", Status::kInvalidDevice);
    require(which >= cudaDevP2PAttrPerformanceRank && which <= cudaDevP2PAttrCudaArrayAccessSupported + 1,
            "there is no such attribute");
    deref(value) =
        static_cast<int>(which >= cudaDevP2PAttrAccessSupported && which <= cudaDevP2PAttrCudaArrayAccessSupported);
  });
}

/// Takes no lock, since the driver API does.
int find_driver_entry(const calls::Invocation& invocation, const char* name, void** function, unsigned version,
                      uint64_t flags, CUdriverProcAddressQueryResult* status) {
  const int invalid = run("cudaGetDriverEntryPoint", false, [&](Call&) {
    require(name != nullptr && function != nullptr && flags <= kPerThreadEntries, "an argument is not valid");
  });
  if (invalid != 0) return invalid;
  const int code = cuGetProcAddress_v2(name, function, static_cast<int>(version),
                                       flags == 0 && invocation.per_thread() ? kPerThreadEntries : flags, status);
  return code == static_cast<int>(Status::kNotFound) ? 0 : code;
}

}  // namespace

void add_devices(Table& table) {
  add_selection(table);
  add_settings(table);
  add_peers(table);
  table.add("cudaDriverGetVersion", [](Call&, int* version) { deref(version) = calls::kPosedVersion; });
  table.add(in_12("cudaRuntimeGetVersion"), [](Call&, int* version) { deref(version) = kRuntime12; });
  table.add(in_13("cudaRuntimeGetVersion"), [](Call&, int* version) { deref(version) = kRuntime13; });
  table.add("cudaGetDriverEntryPoint", [](const calls::Invocation& invocation, const char* name, void** function,
                                          uint64_t flags, CUdriverProcAddressQueryResult* status) {
    return find_driver_entry(invocation, name, function, runtime_major() == 12 ? kRuntime12 : kRuntime13, flags,
                             status);
  });
  table.add("cudaGetDriverEntryPointByVersion", find_driver_entry);
}

}  // namespace wg::preload::cudart
