// Running one grid.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "engine/module.h"
#include "memory/address_space.h"
#include "report/sink.h"
#include "support/dim3.h"

namespace wg::engine {

class LaunchObserver;
class TextureTable;
class Tracer;
class WorkerPool;
struct Grid;

/// What the kernels of one device share. The device model owns it and keeps it current between launches.
struct Gpu {
  int ordinal = 0;
  int arch = 90;
  uint32_t sm_count = 132;
  uint64_t stack_bytes = 1024;          // cudaLimitStackSize
  uint64_t heap_bytes = 8 << 20;        // cudaLimitMallocHeapSize
  std::atomic<uint64_t> heap_used = 0;  // kept by the engine
  const TextureTable* textures = nullptr;
};

/// A launch that the device model has validated.
struct LaunchSpec {
  const Kernel* kernel = nullptr;
  Gpu* gpu = nullptr;
  uint64_t number = 0;  // from 1, within the process
  Dim3 grid, block;
  Dim3 cluster;  // (1,1,1) if there is none
  bool explicit_cluster = false;
  bool cooperative = false;
  uint32_t dynamic_shared = 0;
  uint64_t resident_blocks = 1;     // how many the real GPU would hold at once
  uint64_t sampled_clusters = 0;    // if not 0, only so many run: see Grid::cluster_for
  std::vector<uint8_t> parameters;  // laid out as KernelInfo::parameters says
  binary::HostStack stack;          // where it was launched
  Tracer* tracer = nullptr;
};

/// How a launch ended. Everything but kSuccess is a sticky error of the context, and has already been reported if the
/// check for it is on.
enum class Outcome : uint8_t {
  kSuccess,
  kAssertion,
  kTrap,
  kIllegalAddress,  // only with the memory check off: with it, the access is reported and skipped
  kMisalignedAddress,
  kIllegalInstruction,
  kStackOverflow,
  kDeadlock,
  kUnsupported,  // a gap has been sent to the sink
};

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
    kStalled,  // every thread waits or spins; only a write from outside the launch can release it
  };

  /// `observer` may be null.
  Launch(Engine& engine, LaunchSpec spec, std::unique_ptr<LaunchObserver> observer);
  ~Launch();

  /// Runs on the calling thread and the pool for one slice of work (some tens of milliseconds, counted in
  /// instructions). Call it again until it is done, running other streams' work in between. Calls must not overlap on
  /// one Engine.
  State run();

  /// After kStalled: whether some thread polls memory that the host can write directly.
  bool polls_host_memory() const;
  /// After kStalled: whether it polls global memory at all. If not, nothing outside can release it.
  bool polls_global_memory() const;
  /// After kStalled, when nothing can release it: reports who waits for what, and ends with Outcome::kDeadlock.
  void declare_deadlock();

  Outcome outcome() const;
  /// Takes the text of the printf calls so far, for the program's standard output.
  std::string take_output();
  /// Takes the messages of failed assertions, for the program's standard error.
  std::string take_error_output();
  const LaunchSpec& spec() const;

 private:
  std::unique_ptr<Grid> grid_;
};

}  // namespace wg::engine
