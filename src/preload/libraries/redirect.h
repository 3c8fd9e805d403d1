#pragma once

#include <optional>

#include "preload/loaded_object.h"
#include "report/finding.h"

namespace wg::preload::libraries {

/// If the object is a copy of a library in the registry, NVIDIA's or our own, or has one linked in, sends each of that
/// library's functions to its entry. None of the object's code may have run. Returns what stood in the way, if
/// anything did.
std::optional<report::Gap> redirect(const LoadedObject& object);

}  // namespace wg::preload::libraries
