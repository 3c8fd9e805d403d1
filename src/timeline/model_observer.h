// Feeds the recorder from the device model, whether that runs the work or mirrors a real GPU.
#pragma once

#include <string>

#include "device/model/stream.h"

namespace wg::device {
class Stream;
}

namespace wg::timeline {

/// Call once the device model has started. It does nothing unless the collector wants something.
void observe_devices();
/// Call at exit, after the device model has shut down.
void flush_observations();

/// For a GPU's streams, whose handles are not the model's: gives the stream, or null. It is called with the lock.
inline const device::Stream* (*find_foreign_stream)(const void* handle) = nullptr;

/// Does nothing if `handle` is no stream.
void name_stream(const void* handle, std::string name);

}  // namespace wg::timeline
