// One run of a compiler.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "builds/wrap/protocol.h"
#include "support/function_ref.h"

namespace wg::builds {

struct Attempt {
  Outcome outcome = Outcome::kFailed;
  int wait_status = 0;
  uint64_t cpu_microseconds = 0;
  uint64_t peak = 0;  // of the largest single process, in bytes
  // Held back, so that the build never sees an attempt that is then repeated.
  std::string out, err;
};

/// Runs `compile` in a child to its end, or until a signal comes from `signals` or anything from `supervisor`.
Attempt attempt_compile(FunctionRef<void()> compile, int signals, int supervisor);

/// Why a compiler ended so. Drivers turn the death of the tool that they started into an ordinary exit and a message.
Outcome classify_exit(int wait_status, std::string_view diagnostics);

}  // namespace wg::builds
