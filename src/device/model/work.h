// What a stream or a graph node can be asked to do, as plain values.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <variant>
#include <vector>

#include "binary/host_stack.h"
#include "check/stream/stream_clock.h"
#include "device/model/handles.h"
#include "device/model/status.h"
#include "memory/allocation.h"
#include "support/dim3.h"

namespace wg::check {
struct Intent;
}

namespace wg::engine {
struct Launcher;
}

namespace wg::device {

// Work holds these only by pointer, for the parts above that define them.
class Call;
class Condition;
class Context;
class Event;
class Function;
class Graph;

class Stream;
struct LoadedKernel;
struct GraphMemory;
struct Routine;

using memory::Address;

/// The bytes of a cudaLaunchAttributeValue or CUlaunchAttributeValue, by the id that both APIs give it.
using AttributeValue = std::array<uint8_t, 64>;
using LaunchAttributes = std::map<int, AttributeValue>;

struct LaunchConfig {
  Dim3 grid, block;
  uint64_t dynamic_shared = 0;
  bool cooperative = false;
  LaunchAttributes attributes;
};

/// Made by prepare_launch.
struct KernelWork {
  std::shared_ptr<Function> function;
  std::shared_ptr<const LoadedKernel> kernel;
  std::shared_ptr<Context> context;
  LaunchConfig config;  // as the program gave it
  Dim3 grid, block, cluster;
  bool explicit_cluster = false;
  uint64_t resident_blocks = 1;
  std::vector<uint8_t> parameters;
  std::shared_ptr<const check::Intent> intent;
  std::shared_ptr<const engine::Launcher> launcher;  // if a kernel has launched it
};

/// The size of a box of bytes.
struct Extent {
  uint64_t width = 0, height = 1, depth = 1;

  bool empty() const { return width == 0 || height == 0 || depth == 0; }
};

/// Where a box of bytes lies.
struct Place {
  /// What the call says the memory is.
  enum class Side : uint8_t { kAny, kHost, kDevice };

  Address base = 0;
  Side side = Side::kAny;
  uint64_t pitch = 0;       // bytes from one row to the next; unused for a single row
  uint64_t slice_rows = 0;  // rows from one slice to the next; unused for a single slice
  uint64_t x = 0, y = 0, z = 0;
  Handle array = nullptr;  // the CUDA array whose storage this is, for the calls that read a node's parameters back

  Address first() const { return base + x + pitch * (y + slice_rows * z); }
};

struct CopyWork {
  Place to, from;
  Extent extent;
};

struct FillWork {
  Place to;
  Extent extent;  // its width is in bytes
  uint32_t value = 0;
  uint32_t element_bytes = 1;  // 1, 2 or 4
};

/// A function of the program. It runs on a thread of its own.
struct HostWork {
  void (*function)(void*) = nullptr;
  void* data = nullptr;
  /// If set, it runs in place of `function`, even after the context has failed, and is told the context's status.
  std::function<void(Status)> callback;
};

/// A write of a word, or a wait for one, by the stream itself. Both hand over what came before, like a flag.
struct ValueWork {
  enum class Action : uint8_t { kWrite, kWaitAtLeast, kWaitEqual, kWaitAnd, kWaitNor };

  Action action = Action::kWrite;
  Address at = 0;
  uint64_t value = 0;
  uint32_t bytes = 4;  // or 8
};

struct RecordWork {
  std::shared_ptr<Event> event;
};

struct WaitWork {
  std::shared_ptr<Event> event;
};

/// Only in graphs: the addresses are fixed when the node is made.
struct AllocateWork {
  std::shared_ptr<GraphMemory> memory;
};

struct FreeWork {
  Address at = 0;
};

struct ChildWork {
  std::shared_ptr<Graph> graph;
};

/// Only in graphs.
struct ConditionalWork {
  /// The numbers of CUgraphConditionalNodeType.
  enum class Kind : uint8_t { kIf, kWhile, kSwitch };

  Kind kind = Kind::kIf;
  std::shared_ptr<Condition> condition;
  std::vector<Handle> bodies;  // the program reads this array in its node
};

/// See memory/routine.h.
struct RoutineWork {
  std::shared_ptr<const Routine> routine;
};

/// Takes its place in the order, and does nothing.
struct EmptyWork {};

using Work = std::variant<EmptyWork, KernelWork, CopyWork, FillWork, HostWork, ValueWork, RecordWork, WaitWork,
                          AllocateWork, FreeWork, ChildWork, RoutineWork, ConditionalWork>;

/// Ticks of one chain that have been set aside. See queue/reservation.h.
struct Lane {
  /// So many commands take more than a day, and a chain has room for as many reservations.
  static constexpr uint64_t kTicks = uint64_t{1} << 32;

  check::CommandStamp latest;
  uint64_t end = 0;
};

/// The place in the order of one piece of work, while it is being enqueued.
struct Submission {
  Call& call;
  Stream& stream;
  check::StreamClock clock;  // what the work comes after; once it is enqueued, with the work
  uint64_t graph_launch = 0;
  binary::HostStack node_stack;
  Lane* lane = nullptr;        // where it gets its stamp, if that is in a reservation
  bool returns_early = false;  // the call looks synchronous, but is not
  bool tolerated = false;      // a race with later work is only a warning
  bool host_waits = false;     // the call returns only when the work has run
  bool stages = false;         // a copy takes its pageable source at once
};

/// How many have been made so far. Reports name a launch by its number.
inline uint64_t launches_made = 0, graph_launches_made = 0;

}  // namespace wg::device
