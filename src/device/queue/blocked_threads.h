#pragma once

namespace wg::device {

/// Whether every other thread of this process sleeps, with no time limit, until one of them wakes it. False if /proc
/// does not say.
bool other_threads_are_blocked();

}  // namespace wg::device
