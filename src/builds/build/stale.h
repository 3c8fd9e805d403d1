// Keeps a build from reusing what was compiled under another flavor, or from sources that have been edited since.
//
// make, ninja and setuptools cannot see the flags that the wrapper adds, and many a build does not know which headers a
// source includes. But all three rebuild a file that is older than its sources. So such a file is dated back by exactly
// 2^30 seconds. Nothing is deleted, and the shift can be recognised and undone to the nanosecond, even after a crash.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_set>

#include "builds/build/options.h"
#include "builds/provenance/edits.h"

namespace wg::builds {

class StaleFiles {
 public:
  explicit StaleFiles(const BuildOptions& options);

  /// Dates back the objects, libraries and executables below `folder` that are out of date, and restores the others.
  /// Returns how many had the wrong flavor. Skips what it has seen, and Python environments.
  size_t sweep(const std::string& folder);
  /// Whether a sweep gave up on a tree for its size.
  bool gave_up() const { return gave_up_; }

  /// Whether `path` holds device code of another flavor than this build's.
  bool is_stale(const std::string& path) const;

  /// Restores the dates of the files that the build did not replace, and returns those of the wrong flavor. Dates back
  /// every object that has no machine code, `fresh_objects` included, so that a build outside warpgrind does not use
  /// it.
  Words finish(const Words& fresh_objects);

 private:
  void examine(const std::string& path);

  const BuildOptions& options_;
  int64_t started_;
  std::unordered_set<std::string> swept_;
  EditCheck edits_;
  Words stale_, outdated_, without_machine_code_;
  bool gave_up_ = false;
};

}  // namespace wg::builds
