#include "check/init/packed_undefined.h"

#include <algorithm>
#include <map>

#include "check/init/definedness.h"
#include "check/init/element_states.h"
#include "check/init/unwritten.h"
#include "report/codec.h"

namespace wg::check {
namespace {

struct PackedRun {
  uint64_t first, end;
  uint32_t story;
  bool is_computed;
};

struct PackedArray {
  std::vector<PackedRun> runs;  // in ascending order
  std::vector<report::Finding> stories;
};

auto fields(report::Is<PackedRun> auto& run) { return std::tie(run.first, run.end, run.story, run.is_computed); }
auto fields(report::Is<PackedArray> auto& array) { return std::tie(array.runs, array.stories); }

}  // namespace

std::string pack_undefined(Range elements, uint32_t element_bytes, FunctionRef<report::Site()> handed_on,
                           const Origins& origins) {
  if (Definedness::of(*elements.allocation).is_defined(elements.offset, elements.bytes)) return {};
  PackedArray packed;
  std::map<Origin, uint32_t> stories;
  const auto add = [&](uint64_t first, uint64_t end, Origin origin) {
    // The race has been reported, or will be by whoever reads the bytes here.
    if ((origin & kConflicting) != 0) return;
    const auto [story, is_new] = stories.try_emplace(origin, static_cast<uint32_t>(stories.size()));
    if (is_new) {
      packed.stories.push_back(origin != 0 ? origins.describe(origin)
                                           : describe_unwritten(*elements.allocation, false));
      // A value that goes round and round keeps only the first of its journeys.
      auto& sites = packed.stories.back().sites;
      if (const report::Site site = handed_on(); std::ranges::count(sites, site.role, &report::Site::role) == 0)
        sites.push_back(site);
    }
    if (!packed.runs.empty() && packed.runs.back().end == first && packed.runs.back().story == story->second) {
      packed.runs.back().end = end;
    } else {
      packed.runs.push_back({first, end, story->second, (origin & kComputed) != 0});
    }
  };
  for_each_undefined(elements, element_bytes, add);
  return packed.runs.empty() ? "" : report::written_fields(packed);
}

void unpack_undefined(std::string_view packed, uint64_t from, Range to, bool is_computed, Origins& origins) {
  PackedArray array;
  if (packed.empty() || !report::read_fields(packed, array)) return;
  std::vector<Origin> known;
  known.reserve(array.stories.size());
  for (const report::Finding& story : array.stories)
    known.push_back(origins.begin(0, std::hash<std::string>()(report::written_fields(story)), [&] { return story; }));
  for (const PackedRun& run : array.runs) {
    const uint64_t first = std::max(run.first, from), end = std::min(run.end, from + to.bytes);
    if (first >= end) continue;
    Definedness::of(*to.allocation)
        .fill(to.offset + first - from, end - first,
              known.at(run.story) | (run.is_computed || is_computed ? kComputed : 0));
  }
}

}  // namespace wg::check
