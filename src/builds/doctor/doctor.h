// `warpgrind doctor`: a survey of the machine, which asks the installed tools, and then checks that only read it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "builds/doctor/survey.h"

namespace wg::builds {

struct DoctorOptions {
  std::string python;  // empty: python3 or python on PATH
  std::string architectures;
  uint64_t disk = 5 * kGiB;  // what the build should have free
  std::string root;          // stands for / in the fixed places of toolkits and drivers, /proc, /sys and /dev
};

struct Diagnosis {
  Survey survey;
  TrialCompile trial;
  std::vector<Problem> problems;  // errors first

  size_t count(Problem::Severity severity) const;
};

/// Writes only to a temporary folder, which it removes. Throws InputError if `options.python` does not run.
Diagnosis diagnose(const DoctorOptions& options);

std::string render_text(const Diagnosis& diagnosis);
std::string render_json(const Diagnosis& diagnosis);

}  // namespace wg::builds
