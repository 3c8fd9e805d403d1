#include "device/platform.h"

#include <fmt/core.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <thread>

#include "check/kernel_checks.h"
#include "check/stream/stream_check.h"
#include "device/allocations.h"
#include "device/context.h"
#include "device/debugger_hooks.h"
#include "device/executor.h"
#include "device/host_watch.h"
#include "device/leaks.h"
#include "device/process_life.h"
#include "device/registered_sources.h"
#include "report/channel.h"
#include "support/error.h"
#include "support/printable.h"

namespace wg::device {
namespace {

constexpr int kMostDevices = 64;  // an allocation has a bit for each

thread_local bool holds_lock = false;
std::atomic<Platform*> running = nullptr;
bool is_forked_child = false;
thread_local bool locked_for_fork = false;

/// Passes everything on, and remembers whether the run has gone wrong.
class WatchfulSink final : public report::Sink {
 public:
  void finding(report::Finding finding) override {
    if (finding.severity == report::Severity::kError) troubled = true;
    if (DebuggerHooks::installed != nullptr) DebuggerHooks::installed->found(finding);
    next_.finding(std::move(finding));
  }
  void gap(report::Gap gap) override {
    troubled = true;
    next_.gap(std::move(gap));
  }
  void note(std::string text) override { next_.note(std::move(text)); }
  void ran_on_host(const std::string& name, uint64_t count) override { next_.ran_on_host(name, count); }
  void skipped(std::string what) override { next_.skipped(std::move(what)); }
  void ran_on_gpu(std::string name, int architecture) override { next_.ran_on_gpu(std::move(name), architecture); }
  void captured(std::string draft) override { next_.captured(std::move(draft)); }
  void add_stats(const report::Stats& delta) override { next_.add_stats(delta); }
  void progress(const std::string& kernel, uint64_t blocks_done, uint64_t blocks) override {
    next_.progress(kernel, blocks_done, blocks);
  }

  std::atomic<bool> troubled = false;

 private:
  report::Sink& next_ = report::process_sink();
};

const Architecture& chosen_architecture(const RunOptions& options) {
  const Architecture* architecture = find_architecture(options.arch);
  if (architecture == nullptr) throw InputError(fmt::format("`{}` is no GPU that warpgrind can pose as", options.arch));
  if (options.devices < 1 || options.devices > kMostDevices) {
    throw InputError(fmt::format("there can be 1 to {} devices", kMostDevices));
  }
  return *architecture;
}

void prepare_for_fork() {
  // Handlers run newest first, and our lock is taken before those of the stack table and the sink, which must exist.
  binary::HostStack::capture();
  pthread_atfork(
      [] {
        locked_for_fork = running != nullptr && !PlatformLock::held();
        if (locked_for_fork) running.load()->lock.lock();
      },
      [] {
        if (locked_for_fork) running.load()->lock.unlock();
      },
      [] {
        if (Platform* platform = running.exchange(nullptr)) platform->host_watch->stop();
        is_forked_child = true;
      });
}

}  // namespace

void PlatformLock::lock() {
  // It is mostly held for a microsecond, and sleeping takes ten.
  constexpr int kTries = 8;
  int tries = 0;
  while (tries < kTries && !mutex_.try_lock()) {
    std::this_thread::yield();
    ++tries;
  }
  if (tries == kTries) mutex_.lock();
  holds_lock = true;
}

void PlatformLock::unlock() {
  holds_lock = false;
  mutex_.unlock();
}

bool PlatformLock::held() { return holds_lock; }

Platform::Platform()
    : options(report::process_options()),
      architecture(chosen_architecture(options)),
      sink(*new WatchfulSink),
      devices(options.on_gpu ? kMostDevices : options.devices),
      kernel_checks(std::make_unique<check::KernelChecks>(options, memory, sink)),
      stream_check(options.checks.stream ? std::make_unique<check::StreamCheck>(memory, sink) : nullptr),
      executor(std::make_unique<Executor>(*this)),
      host_watch(std::make_unique<HostWatch>(*this)),
      registered_sources(std::make_unique<RegisteredSources>(*this)) {
  for (int ordinal = 0; Device& device : devices) {
    device.ordinal = ordinal++;
    device.primary = share(create_context(*this, device, 0));
    device.default_pool = device.current_pool = share(handles.make<MemoryPool>(device.ordinal));
    device.graph_pool = std::make_shared<MemoryPool>(device.ordinal);
  }
}

Platform::~Platform() = default;

Platform& Platform::instance() {
  static std::atomic<Platform*> started = nullptr;
  if (Platform* platform = started.load(std::memory_order_acquire)) return *platform;
  const StartLock lock;
  if (started == nullptr) {
    running = new Platform;
    prepare_for_fork();
    if (on_start != nullptr) on_start();
    started = running.load();
  }
  return *started;
}

Platform* Platform::if_running() { return running; }

bool Platform::forked() { return is_forked_child; }

bool Platform::has_reported_trouble() const { return static_cast<WatchfulSink&>(sink).troubled; }

Device& Platform::device(int ordinal) {
  if (ordinal >= 0 && ordinal < static_cast<int>(devices.size())) return devices[ordinal];
  throw Error(Status::kInvalidDevice,
              fmt::format("there is no device {}, only {}", ordinal, counted(devices.size(), "device")),
              ordinal > 0 && ordinal < kMostDevices ? fmt::format("run with --devices {}", ordinal + 1) : "");
}

void Platform::shut_down(int exit_status) {
  if (PlatformLock::held()) return;  // a signal handler has called exit in the middle of a call
  begin_exit();
  std::unique_lock guard(lock);
  executor->drain();
  host_watch->stop();
  for (const auto& [name, count] : std::exchange(untold_routines, {})) {
    if (count != 0) sink.ran_on_host(name, count);
  }
  const bool failed = std::ranges::any_of(contexts, [](const auto& each) { return each->failure != Status::kSuccess; });
  // A program that gives up after an error skips its clean-up, and those leaks would bury the cause.
  if (!failed && !executor->is_midway() && (exit_status == 0 || !has_reported_trouble()))
    report_leaks(*this, nullptr, "the program exits");
  const std::function<void()> print = executor->take_output();
  guard.unlock();
  print();
}

}  // namespace wg::device
