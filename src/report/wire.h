// What passes between the command and the library in the program: options one way, records the other. Both ends are of
// one release. The text is comma-separated fields with %XX escapes, so it fits a line or a variable with no quoting.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "report/activity.h"
#include "report/finding.h"
#include "report/process.h"
#include "report/scope.h"
#include "support/run_options.h"

namespace wg::report {

/// The variables that hold an encoded RunOptions and Destination.
struct VariableNames {
  const char *options, *destination;
};
/// Each library has its own, so that a run on the CPU can be the GPU of a run inside it.
constexpr VariableNames kCpuVariables{"WARPGRIND_OPTIONS", "WARPGRIND_REPORT"};
constexpr VariableNames kGpuVariables{"WARPGRIND_GPU_OPTIONS", "WARPGRIND_GPU_REPORT"};
/// Set for a run on a GPU that needs the PTX of what is compiled at run time.
constexpr const char* kGpuPtxVariable = "WARPGRIND_GPU_PTX";

/// Where a process sends its records: to the spool of a waiting `warpgrind run`, or to a collector that it starts.
struct Destination {
  std::string spool;
  uint64_t token = 0;
  std::vector<std::string> collector;  // a command, used if `spool` is empty
  uint64_t scope = 0;                  // that the process starts in; 0 is none
};

/// A process made its first CUDA call.
struct Hello {
  Witness process;
  std::string program;
};

/// It ended normally, with all its checks done.
struct Goodbye {
  int pid = 0;
  std::optional<int> exit_code;
};

struct FirstFinding {
  uint64_t id = 0;
  Finding finding;
  uint64_t scope = 0;
  int pid = 0;
};

/// More of the FirstFinding with this id.
struct Repeat {
  uint64_t id = 0, count = 0, scope = 0;
};

struct ScopedGap {
  Gap gap;
  uint64_t scope = 0;
};

struct Note {
  std::string text;
};

struct Progress {
  std::string kernel;
  uint64_t blocks_done = 0, blocks = 0;
  std::string test;  // empty outside one
};

struct RanOnHost {
  std::string name;
  uint64_t count = 0;
};

struct Allowance {
  std::string rule;
  uint64_t count = 0;
};

struct Skipped {
  std::string what;
  bool chosen = false;  // the user asked for less than all
};

struct RanOnGpu {
  std::string name;
  int architecture = 0;
};

struct Captured {
  std::string draft;
};

/// Asks for what a scope holds. The Answer goes to a spool of the asker's own.
struct Question {
  uint64_t scope = 0;
  std::string spool;
  uint64_t token = 0;
  std::string test;  // that has just run
  int pid = 0;
};

struct Answer {
  std::vector<Remark> remarks;
};

struct Excuse {
  uint64_t scope = 0, id = 0;
};

using Record = std::variant<Hello, Goodbye, FirstFinding, Repeat, ScopedGap, Note, Progress, Question, Answer, Excuse,
                            RanOnHost, activity::Batch, Skipped, RanOnGpu, Captured, Allowance>;

std::string encode(const Record& record);
std::string encode(const RunOptions& options);
std::string encode(const Destination& destination);

/// Each returns false, and leaves its target unspecified, if the text is cut short or malformed.
bool decode(std::string_view text, Record& record);
bool decode(std::string_view text, RunOptions& options);
bool decode(std::string_view text, Destination& destination);

}  // namespace wg::report
