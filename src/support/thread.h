#pragma once

#include <pthread.h>

#include <functional>

namespace wg {

/// Starts a joinable thread of warpgrind's own in the user's program. Whatever `ulimit -s` is, its stack is of a usual
/// size; the program's signal handlers do not run on it, and its rounding mode is the default. Throws Unsupported,
/// naming the limit, if there can be no more threads.
pthread_t start_thread(const char* name, std::function<void()> body);

/// The system's number for the calling thread. glibc has gettid() only from release 2.30.
pid_t system_thread_id();

}  // namespace wg
