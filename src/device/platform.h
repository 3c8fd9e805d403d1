// The one model of a process's GPUs, behind the runtime API and the driver API alike.
//
// One lock guards all of it. Calls take it through Call::run and release it only to wait; the executor holds it
// between slices of work, not during them.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "device/architecture.h"
#include "device/handles.h"
#include "memory/address_space.h"
#include "report/sink.h"
#include "support/run_options.h"

namespace wg::check {
class KernelChecks;
class StreamCheck;
}  // namespace wg::check

namespace wg::device {

class Call;
class Capture;
class Context;
class Executor;
class HostWatch;
class MemoryPool;
class RegisteredSources;
struct GraphMemory;

struct Device {
  int ordinal = 0;
  std::shared_ptr<Context> primary;  // always there; a reset empties it
  bool primary_active = false;
  int primary_retains = 0;       // for the driver API to count
  bool runtime_retains = false;  // the runtime API holds the primary context too
  uint64_t used_bytes = 0;
  std::shared_ptr<MemoryPool> default_pool, current_pool, graph_pool;
};

/// A mutex that knows whether the calling thread holds it, which a fault handler must.
class PlatformLock {
 public:
  void lock();
  void unlock();
  static bool held();

 private:
  std::mutex mutex_;
};

/// Releases the lock for a scope.
class Unlocked {
 public:
  explicit Unlocked(PlatformLock& lock) : lock_(lock) { lock_.unlock(); }
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked() { lock_.lock(); }

 private:
  PlatformLock& lock_;
};

class Platform {
 public:
  /// Made by the first call, and never destroyed. Throws InputError if the options name no GPU that we know.
  static Platform& instance();
  /// Null before the first call, and in a child that was forked after it: such a child cannot use CUDA.
  static Platform* if_running();
  static bool forked();

  /// Called once, when the platform has been made.
  static inline void (*on_start)() = nullptr;

  /// Lets pending work end, and reports leaks. Call it after the program's own destructors.
  void shut_down(int exit_status);

  /// Throws kInvalidDevice.
  Device& device(int ordinal);
  /// Whether an error finding or a gap has been sent.
  bool has_reported_trouble() const;

  const RunOptions& options;
  const Architecture& architecture;
  report::Sink& sink;
  PlatformLock lock;
  memory::AddressSpace memory;
  Handles handles;
  std::vector<Device> devices;
  std::vector<std::shared_ptr<Context>> contexts;  // all that are not destroyed
  std::vector<std::shared_ptr<Capture>> captures;  // under way
  const std::unique_ptr<check::KernelChecks> kernel_checks;
  const std::unique_ptr<check::StreamCheck> stream_check;  // null if it is off
  const std::unique_ptr<Executor> executor;
  const std::unique_ptr<HostWatch> host_watch;
  const std::unique_ptr<RegisteredSources> registered_sources;
  std::map<memory::Address, GraphMemory*> graph_memory;
  std::vector<std::shared_ptr<const void>> unloaded;  // modules, kept until no pending copy can need their variables
  std::map<const char*, uint64_t> untold_routines;    // by name: calls that the report has yet to count
  bool has_captured = false;                          // for --capture; only the executor's thread uses it
  uint64_t launches = 0, graph_launches = 0, streams = 0;  // made so far

 private:
  Platform();
  ~Platform();
};

}  // namespace wg::device
