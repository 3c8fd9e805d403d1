// What `ulimit` allows this process, and messages that name the limit behind a failure.
#pragma once

#include <csignal>
#include <cstdint>
#include <optional>
#include <string>

namespace wg {

/// The lower of `ulimit -v` and `ulimit -d` in bytes, if either is set.
std::optional<uint64_t> memory_limit();

/// " (under `ulimit -v 500000`)", for the limits that are set and could explain the errno `cause`. Often empty.
std::string limits_behind(int cause);

/// strerror, with those limits.
std::string error_text(int cause);

/// "this machine has run out of memory", with those limits.
std::string out_of_memory_text();

/// While it lives, a write by this thread past `ulimit -f` fails with EFBIG, where SIGXFSZ would end the process.
class SizeLimitAsError {
 public:
  SizeLimitAsError();
  SizeLimitAsError(const SizeLimitAsError&) = delete;
  SizeLimitAsError& operator=(const SizeLimitAsError&) = delete;
  ~SizeLimitAsError();

 private:
  sigset_t signal_{};
  bool blocked_here_ = false;
};

}  // namespace wg
