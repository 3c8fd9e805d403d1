// One launch with all that it needs, as plain data: what a capture holds, and what a deep check runs.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "memory/allocation.h"
#include "report/finding.h"
#include "support/dim3.h"

namespace wg::snapshot {

struct ByteRange {
  uint64_t offset = 0, bytes = 0;
};

struct Event {
  std::string call;
  report::Stack stack;
};

/// An allocation that the launch can reach.
struct Buffer {
  memory::Kind kind = memory::Kind::kDevice;
  memory::Address base = 0;
  uint64_t size = 0;
  bool live = true;
  std::string symbol;          // for a variable of the launch's module: its name in the PTX
  bool reinitialised = false;  // the variable held a GPU's addresses of code, so its initializer gives its value
  Event made, freed;
  std::vector<ByteRange> undefined;  // ascending
  uint64_t id = 0;                   // in its process, if it may be followed from launch to launch; not saved
  std::shared_ptr<uint8_t> bytes;    // from new_bytes; null if it is not live

  bool is_hosts() const {
    return kind == memory::Kind::kManaged || kind == memory::Kind::kPinned || kind == memory::Kind::kRegistered;
  }
  /// Zeroed room for its contents, aligned as the engine wants them.
  std::shared_ptr<uint8_t> new_bytes() const;
};

struct Snapshot {
  std::string program, gpu;  // where it was taken; `gpu` is empty for the engine
  int architecture = 90;
  uint32_t sm_count = 132;
  uint64_t stack_bytes = 1024, heap_bytes = 8 << 20;

  std::shared_ptr<const std::vector<std::string>> ptx;  // the units of the module
  std::string kernel;                                   // as in the PTX
  report::LaunchShape shape;
  Dim3 cluster;
  bool explicit_cluster = false, cooperative = false;
  uint64_t resident_blocks = 1;
  uint64_t sample_blocks = 0;  // how many to run unless the user says; 0: all
  std::vector<uint8_t> parameters;
  report::Stack stack;

  std::vector<Buffer> buffers;  // ascending, and apart

  /// By path. The program lists those of the device code, and the collector fills in their text.
  std::map<std::string, std::string> sources;
};

/// With contents of its own.
Snapshot copy_of(const Snapshot& snapshot);

}  // namespace wg::snapshot
