// Which launches --kernel and the launch range ask for.
#pragma once

#include <regex.h>

#include <cstdint>
#include <string>

#include "engine/module.h"
#include "support/run_options.h"

namespace wg::check {

class LaunchFilter {
 public:
  /// Throws InputError.
  explicit LaunchFilter(const RunOptions& options);

  bool matches(const engine::KernelInfo& kernel) const;
  /// Counts a launch of a kernel that matches. Returns whether the range includes it.
  bool admits_next();

  /// The shortest name by which --kernel finds the kernel when it stands between ^ and $.
  static std::string short_name(const engine::KernelInfo& kernel);

 private:
  class Pattern {
   public:
    explicit Pattern(const std::string& pattern);
    Pattern(const Pattern&) = delete;
    Pattern& operator=(const Pattern&) = delete;
    ~Pattern();

    bool matches(const engine::KernelInfo& kernel, bool if_absent) const;

   private:
    bool present_;
    regex_t compiled_{};
  };

  Pattern included_, excluded_;
  uint64_t skip_, count_, matching_ = 0;
};

}  // namespace wg::check
