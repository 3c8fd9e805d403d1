// Standing in front of NVIDIA's run-time compilers, which still do all the compiling.
#pragma once

#include "preload/exports.h"

namespace wg::preload::compilers {

/// Call it for every object, before its constructors run.
void interpose(const LoadedObject& object);

void replace_nvrtc(Exports& exports, size_t copy);
void replace_nvjitlink(Exports& exports, size_t copy);

}  // namespace wg::preload::compilers
