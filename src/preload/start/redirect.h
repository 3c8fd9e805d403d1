#pragma once

#include <optional>

#include "preload/loaded_object.h"
#include "report/finding.h"

namespace wg::preload {

/// If the object holds a copy of NVIDIA's runtime, linked statically or as libcudart.so itself, sends each of its
/// functions to ours. None of the object's code may have run. Returns what stood in the way, if anything did.
std::optional<report::Gap> redirect_runtime(const LoadedObject& object);

}  // namespace wg::preload
