#include "preload/libraries/registry.h"

#include <fmt/core.h>

namespace wg::preload::libraries {

#define WG_NAME(name) #name " "
#define WG_BOTH(name) WG_NAME(name) WG_NAME(name##_64)
#include "stand_ins.inc"
#undef WG_BOTH
#undef WG_NAME

bool StandIn::may_export(std::string_view function) const {
  return function.substr(function.starts_with("__") ? 2 : 0).starts_with(prefix);
}

bool StandIn::is_known_to_export(std::string_view function) const {
  return may_export(function) && functions.find(fmt::format(" {} ", function)) != std::string_view::npos;
}

std::span<const StandIn> stand_ins() { return kStandIns; }

}  // namespace wg::preload::libraries
