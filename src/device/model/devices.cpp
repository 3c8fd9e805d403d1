#include "device/model/devices.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <utility>
#include <vector>

#include "device/model/environment.h"
#include "device/model/handles.h"
#include "device/model/run.h"
#include "device/model/status.h"
#include "device/model/stream.h"
#include "support/error.h"
#include "support/printable.h"

namespace wg::device {
namespace {

VisibleDevices visibility;

/// Programs ask in order to choose their code for the CPU, so the failure itself is no finding.
[[noreturn]] void refuse_hidden_devices() {
  static bool has_told = false;
  if (!std::exchange(has_told, true)) {
    if (visibility.wants_more) {
      run_sink().gap({.message = fmt::format("CUDA_VISIBLE_DEVICES asks for a later GPU, and the run has only {}",
                                             counted(run_options().devices, "device")),
                      .help = "unset CUDA_VISIBLE_DEVICES, or ask for more GPUs with --devices"});
    } else {
      run_sink().note("CUDA_VISIBLE_DEVICES hides every GPU from a process, so its calls to CUDA failed");
    }
  }
  throw Error::quiet(visibility.failure);
}

}  // namespace

void create_devices() {
  const RunOptions& options = run_options();
  if (options.devices < 1 || options.devices > kMostDevices)
    throw InputError(fmt::format("there can be 1 to {} devices", kMostDevices));
  visibility = {.count = options.on_gpu ? kMostDevices : options.devices};
  if (const char* list = std::getenv("CUDA_VISIBLE_DEVICES"); list != nullptr && !options.on_gpu)
    visibility = visible_devices(list, options.devices);
  all_devices().resize(std::max(visibility.count, 1));
  for (int ordinal = 0; Device& device : all_devices()) {
    device.ordinal = ordinal++;
    device.primary = share(create_context(device, 0));
  }
}

std::vector<Device>& all_devices() {
  static auto* const devices = new std::vector<Device>;
  return *devices;
}

Device& device_at(int ordinal) {
  if (visibility.count == 0) refuse_hidden_devices();
  std::vector<Device>& devices = all_devices();
  if (ordinal >= 0 && ordinal < static_cast<int>(devices.size())) return devices[ordinal];
  throw Error(Status::kInvalidDevice,
              fmt::format("there is no device {}, only {}", ordinal, counted(devices.size(), "device")),
              ordinal > 0 && ordinal < kMostDevices ? fmt::format("run with --devices {}", ordinal + 1) : "");
}

Context& create_context(Device& device, unsigned flags) {
  auto& context = all_handles().make<Context>(device);
  context.flags = flags;
  context.legacy_stream = std::make_shared<Stream>(context, Stream::Kind::kLegacy, binary::HostStack());
  all_contexts().push_back(share(context));
  return context;
}

std::vector<std::shared_ptr<Context>>& all_contexts() {
  static auto* const contexts = new std::vector<std::shared_ptr<Context>>;
  return *contexts;
}

memory::AddressSpace& address_space() {
  static auto* const space = new memory::AddressSpace;
  return *space;
}

int attribute_of_device(int which, int ordinal) {
  device_at(ordinal);
  const std::optional<int> value = posed_architecture().attribute(which, ordinal);
  require(value.has_value(), "there is no such attribute");
  return *value;
}

}  // namespace wg::device
