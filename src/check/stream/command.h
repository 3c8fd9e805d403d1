// The things that the stream check orders. stream_check.h explains the model.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "binary/host_stack.h"
#include "check/stream/stream_clock.h"
#include "report/finding.h"

namespace wg::engine {
struct Launcher;
}

namespace wg::check {

/// What a report says of a stream.
struct StreamLabel {
  enum class Kind : uint8_t { kLegacy, kPerThread, kBlocking, kNonBlocking };

  Kind kind = Kind::kLegacy;
  uint64_t id = 0;      // unique in the process
  uint64_t number = 0;  // of a created stream, from 1; for a per-thread one, its thread's
  int device = 0;
  binary::HostStack made;
};

/// The last cudaStreamWaitEvent before a command. If the command races, this is often the wait that was meant.
struct EventWait {
  binary::HostStack stack;
  binary::HostStack recorded_at;                   // empty if the event had not been recorded
  std::shared_ptr<const StreamLabel> recorded_on;  // null likewise
};

/// Why a command may be on another stream than was meant.
struct StreamAdvice {
  std::string why, help;
  std::string label;  // for `stack`, which may be empty
  binary::HostStack stack;
};

/// A kernel that is in a later kernel's clock, and yet may still run when that one starts. See early_starts.h.
struct Overlap {
  CommandStamp primary;
  StreamClock ended;       // what the later kernel waits for all the same
  bool tolerated = false;  // the manual allows the overlap, but an H200 was not seen to make use of it
};

/// One piece of work in a stream, or one thing that the host does to memory itself.
struct Command {
  enum class Kind : uint8_t {
    kKernel,
    kRoutine,
    kCopy,
    kFill,
    kValue,
    kDecision,  // a conditional node reads its handle
    kAllocate,
    kFree,
    kHostFunction,
    kHostAccess,
    kMarker
  };

  Kind kind = Kind::kMarker;
  const char* call = "";  // the API call that enqueued it
  binary::HostStack stack;
  std::shared_ptr<const StreamLabel> stream;  // null for what the host does itself
  std::shared_ptr<const EventWait> last_wait;
  uint64_t sequence = 0;  // in the order of the host's calls
  int thread = 0;         // the number of the host thread that enqueued it
  CommandStamp stamp;
  StreamClock clock;  // with `stamp`

  uint64_t graph_launch = 0;     // which launch of a graph it is a node of; 0 if none
  binary::HostStack node_stack;  // where the node was added or captured
  bool returns_early = false;    // the call looks synchronous, but does not wait for it
  bool tolerated = false;        // working programs race with it, so that is only a warning
  bool noticed_late = false;     // a write by the host, somewhere in its bytes and at some time before `stack`

  /// The first and last addresses of operands in which it touches only some elements.
  std::vector<std::pair<uint64_t, uint64_t>> indexed;
  std::shared_ptr<const StreamAdvice> advice;

  std::string kernel;  // demangled
  std::optional<report::LaunchShape> launch;
  std::shared_ptr<const engine::Launcher> launcher;  // if a kernel has launched it
  std::vector<Overlap> overlaps;
  bool triggers_at_start = false;  // each block lets the dependents start as it begins
};

using CommandPtr = std::shared_ptr<const Command>;

}  // namespace wg::check
