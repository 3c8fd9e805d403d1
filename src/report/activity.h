// What a process did, as opposed to what it did wrong: the records behind --timeline, --launches and --coverage.
// Nothing here says how the work was carried out, so any back end can write them.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "report/finding.h"

namespace wg::report::activity {

/// Nanoseconds of CLOCK_MONOTONIC, which all processes share.
using Time = int64_t;
/// Unique among the things of one type in a process. 0 is none.
using Id = uint64_t;

/// What the collector asks for.
struct Wanted {
  bool timeline = false, launches = false, coverage = false;
};

/// Comes before all else of a process that sends operations.
struct Process {
  std::string program;
  bool gpu_times = false;  // its streams' work was timed on a GPU
};

struct Lane {
  enum class Kind : uint8_t { kThread, kLegacyStream, kPerThreadStream, kBlockingStream, kNonBlockingStream };

  Id id = 0;
  Kind kind = Kind::kThread;
  uint64_t number = 0;  // a thread's id in the system, or a stream's number as findings give it
  int device = 0;
};

/// The program's own name for a lane. It may come before the lane.
struct LaneName {
  Id lane = 0;
  std::string name;
};

struct HostStack {
  Id id = 0;
  Stack frames;
};

struct Kernel {
  Id id = 0;
  std::string name;    // demangled
  std::string binary;  // empty if the code was loaded from memory
  Frame source;
};

struct Detail {
  std::string name, value;
};

struct Operation {
  enum class Kind : uint8_t {
    // On a stream.
    kKernel,
    kRoutine,
    kCopy,
    kFill,
    kValue,
    kMemory,
    kHostFunction,
    // On a host thread.
    kCall,
    kWait,
    kAccess,
    kRange,
    kMark,
  };

  Id id = 0;
  Kind kind = Kind::kCall;
  Id lane = 0;
  std::string name;  // empty for a kernel
  Id kernel = 0;
  LaunchShape launch;  // of a kernel
  Id call = 0;         // the operation that enqueued it
  Id stack = 0;
  Id node_stack = 0;            // for a node of a graph: where it was added or captured
  Time start = 0, end = 0;      // 0 until Started and Ended tell
  std::vector<Detail> details;  // for a kernel, its arguments
};

struct Started {
  Id operation = 0;
  Time at = 0;
};

/// Without a start, the operation was skipped.
struct Ended {
  Id operation = 0;
  Time at = 0;
};

/// `to` waits for `from`, and neither the order within a stream nor another Order implies that.
struct Order {
  enum class Reason : uint8_t { kEvent, kDefaultStream, kGraph, kHostWait, kOther };

  Id from = 0, to = 0;
  Reason reason = Reason::kOther;
  Id call = 0;  // for an event: the call that waits for it
};

struct Race {
  Id one = 0, other = 0;
  uint64_t finding = 0;  // its identity_of
};

/// The source lines of one device function, by basic block: a run of instructions that a thread passes whole.
struct Code {
  static constexpr uint32_t kNone = UINT32_MAX;

  struct Place {
    uint32_t file = 0, line = 0;
    uint32_t inlined_at = kNone;  // an earlier place
  };

  Id id = 0;         // 0 for code that has no counters
  std::string name;  // mangled
  std::vector<std::string> files;
  std::vector<Place> places;                  // the function starts at the first
  std::vector<std::vector<uint32_t>> blocks;  // the places of each; every call runs the first
};

/// More threads that have passed each basic block.
struct Counts {
  Id code = 0;
  std::vector<uint64_t> threads;
};

/// The files that a kernel in `binary` was compiled from. Sent whatever is wanted.
struct KernelSources {
  std::string binary;
  std::vector<std::string> files;
};

using Item = std::variant<Process, Lane, LaneName, HostStack, Kernel, Operation, Started, Ended, Order, Race, Code,
                          Counts, KernelSources>;

/// Items arrive in the order in which they were sent.
struct Batch {
  int pid = 0;
  std::vector<Item> items;
};

// The program's end. Both record that the process used CUDA.
Wanted wanted();
void send(std::vector<Item> items);

/// The number by which the collector knows a finding.
uint64_t identity_of(const Finding& finding);

}  // namespace wg::report::activity
