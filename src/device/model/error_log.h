// The driver's error log, as far as callbacks see it: one message for each failed call, saying why.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace wg::device::error_log {

using Callback = void (*)(void* data, int level, char* message, size_t length);

/// Returns a handle, which is never 0.
uint64_t subscribe(Callback callback, void* data);
/// Returns false if there is no such handle.
bool unsubscribe(uint64_t handle);
/// Calls the program, so it must not be called under the device lock.
void publish(std::string message);

}  // namespace wg::device::error_log
