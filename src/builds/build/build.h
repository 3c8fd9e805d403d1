// `warpgrind build`: runs a build with every compile admitted by memory, measured and, on request, given PTX.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "builds/build/job.h"
#include "builds/build/options.h"
#include "builds/explain/explain.h"

namespace wg::builds {

struct BuildWarning {
  std::string id;  // docs/reference/build.md lists them
  std::string message;
};

struct BuildResult {
  int wait_status = 0;
  bool interrupted = false;
  double seconds = 0;
  int slots = 0;
  uint64_t budget = 0;  // at the start
  uint64_t peak = 0;    // of all compiles together
  std::deque<Job> jobs;
  std::vector<BuildWarning> warnings;

  /// If the build failed: the compile at fault, as an index into `jobs`, or -1 if it failed elsewhere.
  int culprit = -1;
  Explanation explanation;
};

/// `helpers` is the folder of the hook and the wrapper. Progress goes to standard error. Takes over this process's
/// signals and environment. Throws Unsupported if the helpers are missing.
BuildResult run_build(const BuildOptions& options, const std::string& helpers);

/// The closing report: time and memory, then warnings, and last of all why the build failed.
std::string render_text(const BuildResult& result, bool color);
std::string render_json(const BuildResult& result, const BuildOptions& options);

}  // namespace wg::builds
