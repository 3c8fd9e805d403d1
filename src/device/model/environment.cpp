#include "device/model/environment.h"

#include <algorithm>
#include <cstdlib>
#include <set>
#include <string>

namespace wg::device {
namespace {

bool variable_is(const char* name, std::string_view value) {
  const char* found = std::getenv(name);
  return found != nullptr && found == value;
}

}  // namespace

// As the driver does, this reads a number from the start of each entry, and stops at the first that names no device.
VisibleDevices visible_devices(std::string_view list, int devices) {
  VisibleDevices visible;
  std::set<std::string> seen;
  while (!list.empty()) {
    std::string entry(list.substr(0, list.find(',')));
    list.remove_prefix(std::min(list.size(), entry.size() + 1));
    // A scheduler names real cards by their UUIDs. Each stands for one of ours.
    if (!entry.starts_with("GPU-") && !entry.starts_with("MIG-")) {
      char* end = nullptr;
      const long index = std::strtol(entry.c_str(), &end, 10);
      visible.wants_more = seen.empty() && index >= devices;
      if (end == entry.c_str() || index < 0 || index >= devices) break;
      entry = std::to_string(index);
    }
    if (!seen.insert(entry).second) return {.failure = Status::kInvalidDevice};
  }
  visible.count = std::min(static_cast<int>(seen.size()), devices);
  if (visible.count == 0) visible.failure = Status::kNoDevice;
  return visible;
}

bool loads_lazily() {
  static const bool lazily = !variable_is("CUDA_MODULE_LOADING", "EAGER");
  return lazily;
}

bool launches_block() {
  static const bool blocks = variable_is("CUDA_LAUNCH_BLOCKING", "1");
  return blocks;
}

}  // namespace wg::device
