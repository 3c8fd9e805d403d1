// Hands open files to other processes of the same user, over a local socket that has no path.
#pragma once

#include <cstdint>
#include <functional>

#include "support/file_descriptor.h"

namespace wg {

/// Answers on a thread of its own, for as long as the process lasts. Returns the service's random number. Throws
/// Unsupported.
uint64_t serve_descriptors(std::function<FileDescriptor(uint64_t key)> find);

/// None if the service has ended, or has nothing for the key.
FileDescriptor ask_for_descriptor(uint64_t service, uint64_t key);

}  // namespace wg
