// cuRAND's host API. NVIDIA's library has a generator on the host for each one on the device, with the same sequence.
// So each generator that the program asks for is such a twin, and its numbers are copied to the device in its stream.
#pragma once

#include "preload/loaded_object.h"

namespace wg::preload::libraries::curand {

/// Call it for every object, before its constructors run.
void interpose(const LoadedObject& object);

}  // namespace wg::preload::libraries::curand
