#include "memory/description.h"

#include <fmt/core.h>

#include "support/printable.h"

namespace wg::memory {
namespace {

std::string_view noun_for(const Allocation& allocation) {
  const std::string_view array = allocation.made.host.framework().array_noun;
  if (allocation.kind == Kind::kDevice && !array.empty()) return array;
  switch (allocation.kind) {
    case Kind::kManaged:
      return "a managed allocation";
    case Kind::kPinned:
      return "a pinned allocation";
    case Kind::kRegistered:
      return "a registered host buffer";
    case Kind::kHeap:
      return "a kernel's heap allocation";
    default:
      return "a device allocation";
  }
}

}  // namespace

std::string describe(const Allocation& allocation) {
  const std::string size = counted(allocation.size, "byte");
  if (!allocation.name.empty()) return fmt::format("the variable `{}` of {}", allocation.name, size);
  if (allocation.exporter != 0) return fmt::format("an allocation of {} from process {}", size, allocation.exporter);
  return fmt::format("{} of {}", noun_for(allocation), size);
}

void add_life_story(std::vector<report::Site>& sites, const Allocation& allocation) {
  // The calls of a framework's allocator mean nothing to its user.
  const auto by = [](const Origin& origin, std::string_view word, std::string_view otherwise) {
    return origin.host.framework().pools_memory ? std::string(otherwise) : fmt::format("{} `{}`", word, origin.call);
  };
  const Origin& end = allocation.freed;
  const bool is_orphan = !allocation.live && end.process != 0 && end.call.empty();
  if (report::Stack made = allocation.made.stack(); !made.empty()) {
    sites.push_back({.role = "allocation",
                     .label = counted(allocation.size, "byte") +
                              by(allocation.made, " from",
                                 allocation.exporter != 0 ? " are imported here" : " are allocated here") +
                              (is_orphan ? fmt::format(", whose owner, process {}, has exited", end.process) : ""),
                     .stack = std::move(made)});
  }
  if (allocation.live) return;
  if (report::Stack freed = end.stack(); !freed.empty()) {
    sites.push_back({.role = "free",
                     .label = end.process != 0 ? fmt::format("freed here by its owner, process {}", end.process)
                                               : by(end, "freed by", "freed here, as its last reference goes"),
                     .stack = std::move(freed)});
  }
}

}  // namespace wg::memory
