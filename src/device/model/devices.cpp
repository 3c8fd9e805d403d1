#include "device/model/devices.h"

#include <fmt/core.h>

#include <memory>
#include <vector>

#include "device/model/handles.h"
#include "device/model/run.h"
#include "device/model/status.h"
#include "device/model/stream.h"
#include "support/error.h"
#include "support/printable.h"

namespace wg::device {

void create_devices() {
  const RunOptions& options = run_options();
  if (options.devices < 1 || options.devices > kMostDevices)
    throw InputError(fmt::format("there can be 1 to {} devices", kMostDevices));
  all_devices().resize(options.on_gpu ? kMostDevices : options.devices);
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

}  // namespace wg::device
