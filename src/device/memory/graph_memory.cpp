#include "device/memory/graph_memory.h"

#include <map>
#include <memory>
#include <utility>

#include "device/model/devices.h"
#include "device/model/run.h"
#include "device/model/status.h"
#include "device/model/work.h"

namespace wg::device {
namespace {

constexpr uint64_t kGraphMemoryAlignment = 2 << 20;

std::map<Address, GraphMemory*>& graph_memory_by_base() {
  static auto* const all = new std::map<Address, GraphMemory*>;
  return *all;
}

Address reserve_for_node(uint64_t bytes) {
  require(bytes != 0, "the size is 0");
  require(bytes <= posed_architecture().memory_bytes, "the size exceeds the device's memory", Status::kOutOfMemory);
  return address_space().reserve(bytes, kGraphMemoryAlignment);
}

}  // namespace

GraphMemory::GraphMemory(int device, uint64_t bytes)
    : device(device_at(device).ordinal), bytes(bytes), base(reserve_for_node(bytes)), accessors(uint64_t{1} << device) {
  graph_memory_by_base()[base] = this;
}

GraphMemory::~GraphMemory() {
  graph_memory_by_base().erase(base);
  address_space().unreserve(base, bytes);
}

bool GraphMemory::starts_at(Address at) { return graph_memory_by_base().contains(at); }

bool GraphMemory::holds(Address first, uint64_t span) {
  const auto after = graph_memory_by_base().upper_bound(first);
  if (after == graph_memory_by_base().begin()) return false;
  const GraphMemory& memory = *std::prev(after)->second;
  return first - memory.base < memory.bytes && span <= memory.bytes - (first - memory.base);
}

void GraphMemory::note_freed(Address at) {
  const auto found = graph_memory_by_base().find(at);
  if (found == graph_memory_by_base().end()) return;
  const std::shared_ptr<GraphMemory> last = std::move(found->second->self);
}

}  // namespace wg::device
