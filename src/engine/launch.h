// Running one grid.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "engine/module.h"
#include "engine/simt/launch_spec.h"
#include "memory/address_space.h"
#include "report/sink.h"

namespace wg::engine {

class LaunchObserver;
class LaunchRunner;
class WorkerPool;

using LaunchObservers = std::vector<std::shared_ptr<LaunchObserver>>;

/// The worker threads. One launch runs on them at a time.
class Engine {
 public:
  /// `jobs` counts the thread that calls Launch::run; 0 is one for each core. The others start when first needed.
  Engine(memory::AddressSpace& memory, report::Sink& sink, int jobs, uint64_t seed);
  ~Engine();

  memory::AddressSpace& memory;
  report::Sink& sink;
  const uint64_t seed;
  const std::unique_ptr<WorkerPool> pool;
  uint64_t cycles = 0;  // the GPU's clock when the last launch ended
};

class Launch {
 public:
  enum class State : uint8_t {
    kDone,
    kRunning,  // its time slice is over, and it is making progress
    kGaveWay,  // the same, and other work should go next
    kStalled,  // every thread waits or spins; only a write from outside the launch can release it
  };

  /// The observers hear of each event in their order.
  Launch(Engine& engine, LaunchSpec spec, LaunchObservers observers = {});
  ~Launch();

  /// Runs on the calling thread and the pool for one slice of work (some tens of milliseconds, counted in
  /// instructions). Call it again until it is done, running other streams' work in between. Calls must not overlap on
  /// one Engine.
  ///
  /// With `beside_others`, the first few fences and releases each end a slice. Otherwise a launch could set a flag
  /// twice before the one that waits for it has looked, and the second setting would order what the first does not.
  State run(bool beside_others = false);

  /// After kStalled: whether some thread polls memory that the host can write directly.
  bool polls_host_memory() const;
  /// After kStalled: whether it polls global memory at all. If not, nothing outside can release it.
  bool polls_global_memory() const;
  /// After kStalled: the allocations that it polls, and that other processes can write.
  std::vector<const memory::Allocation*> polled_shared_memory() const;
  /// After kStalled, when nothing can release it: reports who waits for what, and ends with Outcome::kDeadlock.
  void declare_deadlock();

  /// Ends it where it is, with Outcome::kUnsupported. What has been found so far is reported.
  void abandon();

  /// So far, counting each step of a warp as one for every lane.
  uint64_t work() const;
  Outcome outcome() const;
  /// Takes the text of the printf calls so far, for the program's standard output.
  std::string take_output();
  /// Takes the messages of failed assertions, for the program's standard error.
  std::string take_error_output();
  const LaunchSpec& spec() const;

 private:
  std::unique_ptr<LaunchRunner> runner_;
};

}  // namespace wg::engine
