// What the program has said of the launches that it is about to make.
#pragma once

#include <atomic>
#include <memory>

#include "check/common/intent.h"

namespace wg::device {

/// For the calling thread. Its `expects_overflow` is ignored.
check::Intent& thread_intent();
/// For the whole process, since a backward pass runs on threads of its own.
inline std::atomic<bool> expects_overflow = false;

/// A copy for a launch that is made now, or null if nothing has been said.
std::shared_ptr<const check::Intent> current_intent();

}  // namespace wg::device
