#include "engine/ir/sites.h"

#include <algorithm>
#include <mutex>

#include "support/demangle.h"
#include "support/error.h"

namespace wg::engine {
namespace {

struct SiteRange {
  Site first, caller;
  std::shared_ptr<const SourceMap> map;
};

struct SiteTable {
  std::mutex mutex;
  std::vector<SiteRange> ranges;
  Site next = 1;
};

SiteTable& table() {
  static auto* const instance = new SiteTable;  // leaks are reported after static destructors have run
  return *instance;
}

// Shadows keep flags in the bits above a site.
constexpr Site kSiteLimit = Site{1} << 29;

}  // namespace

Site open_sites(std::shared_ptr<const SourceMap> map, Site caller) {
  SiteTable& sites = table();
  const std::lock_guard lock(sites.mutex);
  const Site first = sites.next;
  if (map->place_of.size() >= kSiteLimit - first) throw Unsupported("more than 2^29 device instructions on call paths");
  sites.next += static_cast<Site>(map->place_of.size());
  sites.ranges.push_back({first, caller, std::move(map)});
  return first;
}

report::Stack stack_of(Site site) {
  SiteTable& sites = table();
  const std::lock_guard lock(sites.mutex);
  report::Stack stack;
  while (site != 0) {
    const SiteRange& range = *std::prev(std::ranges::upper_bound(sites.ranges, site, {}, &SiteRange::first));
    const SourceMap& map = *range.map;
    for (uint32_t at = map.place_of[site - range.first]; at != SourceMap::kNone; at = map.places[at].inlined_at) {
      const SourceMap::Place& place = map.places[at];
      stack.push_back({.file = map.strings[place.file],
                       .line = static_cast<int>(place.line),
                       .column = static_cast<int>(place.column),
                       .function = demangle(map.strings[place.function])});
    }
    site = range.caller;
  }
  return stack;
}

}  // namespace wg::engine
