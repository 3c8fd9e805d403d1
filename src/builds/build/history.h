// The time and peak memory of compiles in earlier builds, kept in the user's cache folder. Losing it costs only
// guesses.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>

#include "builds/build/job.h"

namespace wg::builds {

class History {
 public:
  History();

  /// Sets the job's key, and what is remembered of it. `signature` is Invocation::cost_signature.
  void recall(Job& job, std::string_view signature) const;
  void remember(const Job& job);
  /// Adds to what other builds have written meanwhile. Failure is silent.
  void save();

 private:
  struct Entry {
    uint64_t peak = 0, milliseconds = 0;
  };

  std::unordered_map<uint64_t, Entry> entries_;
  std::string unsaved_;
};

}  // namespace wg::builds
