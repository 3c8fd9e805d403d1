#pragma once

#include <sys/types.h>

#include <span>

namespace wg::device {

/// Whether every other thread of this process sleeps, with no time limit, until one of them wakes it. False if /proc
/// does not say.
bool other_threads_are_blocked();

/// The names of warpgrind's own threads. The engine's workers share the first.
inline constexpr const char *kExecutorThreadName = "warpgrind", *kCallbackThreadName = "cuda-callbacks";

struct ProgramThreads {
  int count = 0;
  int busy = 0;      // they compute
  int sleeping = 0;  // they will go on when their time is up, whatever other threads do
};

/// What the program's own threads are doing, but for those that are `left_out`.
ProgramThreads program_threads(std::span<const pid_t> left_out);

}  // namespace wg::device
