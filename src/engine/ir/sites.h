// Places in device code, as numbers that shadows can store and that outlive their module.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "report/finding.h"

namespace wg::engine {

/// One operation, reached through one chain of calls. Unique in the process; 0 is nowhere.
using Site = uint32_t;

/// Where each operation of a function came from.
struct SourceMap {
  static constexpr uint32_t kNone = UINT32_MAX;

  struct Place {
    uint32_t file = 0, function = 0;  // into `strings`; the function's name is mangled
    uint32_t line = 0, column = 0;
    uint32_t inlined_at = kNone;  // an earlier place
  };

  std::vector<std::string> strings;
  std::vector<Place> places;
  std::vector<uint32_t> place_of;  // for each operation
};

/// Numbers the operations of a function that is called from `caller`, and returns the first one's site.
Site open_sites(std::shared_ptr<const SourceMap> map, Site caller);

/// The inlined frames of a site, then those of its callers.
report::Stack stack_of(Site site);

}  // namespace wg::engine
