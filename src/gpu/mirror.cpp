#include "gpu/mirror.h"

#include <array>

#include "gpu/kernels.h"
#include "gpu/own_calls.h"
#include "gpu/slots.h"
#include "gpu/stopwatch.h"
#include "gpu/watch.h"
#include "report/activity.h"
#include "report/channel.h"

namespace wg::gpu {

GpuDevice::GpuDevice(CUdevice ordinal) : ordinal(ordinal) {
  std::array<char, 256> text{};
  require_success(WG_DRIVER(cuDeviceGetName)(text.data(), text.size() - 1, ordinal), "ask for the GPU's name");
  require_success(WG_DRIVER(cuDeviceTotalMem)(&memory_bytes, ordinal), "ask for the GPU's memory");
  name = text.data();
  architecture = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                 attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  report::process_sink().ran_on_gpu(name, architecture);
  if (attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED) != 0)
    WG_DRIVER(cuDeviceGetDefaultMemPool)(&default_pool, ordinal);
  const RunOptions& options = report::process_options();
  if (!options.checks.memory) return;
  if (attribute(CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED) != 0) {
    slots = std::make_unique<SlotPool>(ordinal, options.guard_budget);
  } else {
    report::process_sink().gap({.message = name + " has no virtual memory API, so allocations have no guards"});
  }
}

int GpuDevice::attribute(CUdevice_attribute which) const {
  int value = 0;
  WG_DRIVER(cuDeviceGetAttribute)(&value, which, ordinal);
  return value;
}

GpuContext::GpuContext(CUcontext real, GpuDevice& device, device::Context& model)
    : real(real), device(device), model(model) {
  const OwnCalls own(real);
  require_success(WG_DRIVER(cuStreamCreate)(&own_stream, CU_STREAM_NON_BLOCKING), "create a stream");
  require_success(WG_DRIVER(cuEventCreate)(&own_event, CU_EVENT_DISABLE_TIMING), "create an event");
  watch = std::make_unique<Watch>();
  if (report::activity::wanted().timeline) stopwatch = std::make_unique<Stopwatch>(own_stream);
}

void Mirror::forget_stream(CUstream stream) {
  const auto known = streams.extract(stream);
  if (known && known.mapped().has_begun_capture) --captures_under_way;
}

Mirror& Mirror::instance() {
  static auto* const mirror = new Mirror;
  return *mirror;
}

}  // namespace wg::gpu
