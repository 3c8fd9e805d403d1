#include "device/memory/leaks.h"

#include <fmt/core.h>

#include <map>
#include <vector>

#include "device/memory/details.h"
#include "device/model/context.h"
#include "device/model/devices.h"
#include "device/model/run.h"
#include "memory/description.h"
#include "support/printable.h"

namespace wg::device {
namespace {

using memory::Kind;

struct Leak {
  const memory::Allocation* first = nullptr;
  uint64_t count = 0, bytes = 0;
};

bool is_leak(memory::Allocation& allocation, const Context* context) {
  if (allocation.kind == Kind::kHeap) return context == nullptr || belongs_to(allocation, *context);
  if (allocation.made.host.framework().pools_memory) return false;
  const Details& details = details_of(allocation);
  return details.may_leak && !details.free && (context == nullptr || belongs_to(allocation, *context));
}

std::string remedy(const memory::Allocation& allocation) {
  const auto* details = static_cast<const Details*>(allocation.details.get());
  if (allocation.kind == Kind::kHeap) return "call `free` on it in a kernel";
  if (details->owner != Details::Owner::kProgram) return {};
  if (run_options().on_gpu) return "free it";  // the runtime's calls are seen only as the driver's
  const bool runtime = allocation.made.call.starts_with("cuda");
  if (details->pool) return runtime ? "free it with `cudaFreeAsync`" : "free it with `cuMemFreeAsync`";
  if (allocation.kind == Kind::kPinned) return runtime ? "free it with `cudaFreeHost`" : "free it with `cuMemFreeHost`";
  return runtime ? "free it with `cudaFree`" : "free it with `cuMemFree`";
}

/// Equal for allocations that were made at one place.
std::string place_of(const memory::Origin& origin) {
  if (!origin.device) return std::to_string(origin.host.id());
  std::string place;
  for (const report::Frame& frame : *origin.device)
    place += fmt::format("{}:{}:{}\n", frame.file, frame.line, frame.function);
  return place;
}

}  // namespace

void report_leaks(const Context* context, std::string_view occasion) {
  if (!run_options().checks.leak) return;
  const memory::AddressSpace::Hold hold(address_space());
  std::vector<Leak> leaks;
  std::map<std::string, size_t> by_place;
  address_space().for_each_live([&](memory::Allocation& allocation) {
    if (!is_leak(allocation, context)) return;
    const auto [entry, added] = by_place.try_emplace(place_of(allocation.made), leaks.size());
    if (added) leaks.push_back({.first = &allocation});
    ++leaks[entry->second].count;
    leaks[entry->second].bytes += allocation.size;
  });
  for (const auto& [first, count, bytes] : leaks) {
    report::Finding finding{.kind = report::Kind::kLeak, .count = count, .help = remedy(*first)};
    finding.message =
        count == 1 ? fmt::format("{} has not been freed when {}", memory::describe(*first), occasion)
                   : fmt::format("{} from `{}`, {} in all, have not been freed when {}", counted(count, "allocation"),
                                 first->made.call, counted(bytes, "byte"), occasion);
    memory::add_life_story(finding.sites, *first);
    run_sink().finding(std::move(finding));
  }
}

}  // namespace wg::device
