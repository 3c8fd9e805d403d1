#include "device/host/life_cycle.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <functional>
#include <mutex>

#include "device/code/lazy_loading.h"
#include "device/code/library.h"
#include "device/code/ptx_choice.h"
#include "device/graph/loop_watch.h"
#include "device/host/host_watch.h"
#include "device/host/memory_listener.h"
#include "device/host/private_pools.h"
#include "device/host/registered_sources.h"
#include "device/host/sharing_listener.h"
#include "device/host/stream_listener.h"
#include "device/memory/kernel_checks.h"
#include "device/memory/leaks.h"
#include "device/memory/shared_region.h"
#include "device/model/devices.h"
#include "device/model/lock.h"
#include "device/model/process_life.h"
#include "device/model/run.h"
#include "device/model/status.h"
#include "device/queue/executor.h"
#include "device/queue/module_loads.h"
#include "device/queue/routine_task.h"
#include "support/arch.h"

namespace wg::device {
namespace {

thread_local bool locked_for_fork = false;

void prepare_for_fork() {
  // Handlers run newest first, and our lock is taken before those of the stack table and the sink, which must exist.
  binary::HostStack::capture();
  pthread_atfork(
      [] {
        locked_for_fork = is_running() && !DeviceLock::held();
        if (locked_for_fork) device_lock().lock();
      },
      [] {
        if (locked_for_fork) device_lock().unlock();
      },
      [] {
        const bool was_running = is_running();
        mark_forked_child();
        if (was_running) host_watch().stop();
      });
}

/// A program that has no code for the default GPU runs as the one that it was built for.
void choose_architecture() try {
  if (run_options().arch_is_given || run_options().on_gpu || registered_wrappers == nullptr) return;
  std::vector<binary::Bytes> fatbins;
  for (const void* wrapper : registered_wrappers()) {
    Code code;
    code.add_wrapper(wrapper);
    // The units of a linked one include NVIDIA's libraries, which have code for every GPU.
    fatbins.push_back(code.linked.empty() ? code.fatbins.front() : code.linked);
  }
  const int usual = Arch::parse(run_options().arch).value_or(Arch{}).number;
  const std::optional<int> later = later_gpu_for(fatbins, usual);
  if (!later) return;
  prefer_architecture(*later);
  if (posed_architecture().number != *later) return;
  run_sink().ran_on_gpu({}, *later);
  run_sink().note(
      fmt::format("the program has no device code for sm_{}, so it ran as sm_{}; --arch chooses another GPU", usual,
                  Arch::fullest(*later).text()));
} catch (const InputError&) {
  return;  // loading the damaged code reports it
}

/// Each part makes its state on first use. That must not be left to a signal handler, or to a thread beside a fork.
void make_parts() {
  posed_architecture();
  kernel_checks();
  create_devices();
  executor();
  HostGuard::installed = &host_watch();
  Library::memory_is_idle = [] { return executor().idle() && host_watch().idle(); };
}

void subscribe_checks() {
  if (!run_options().checks.stream) return;
  check::StreamCheck& stream_check = subscribe_stream_check();
  if (run_options().on_gpu) return;  // the memory is the driver's, and copies do not run here
  watch_lazy_loading();
  watch_module_loads();
  watch_loops();
  host_watch().check_with(stream_check);
  subscribe(host_watch());
  subscribe(*new RegisteredSources(stream_check));
}

}  // namespace

void start() {
  static std::atomic<bool> started = false;
  if (started.load(std::memory_order_acquire)) return;
  const StartLock lock;
  if (started) return;
  choose_architecture();
  make_parts();
  subscribe_checks();
  subscribe(private_pools());  // after the stream check, which takes each footprint's contents
  if (!run_options().on_gpu) subscribe_memory_listener();
  if (!run_options().on_gpu) subscribe_sharing_listener();
  mark_running();
  prepare_for_fork();
  if (on_start != nullptr) on_start();
  started = true;
}

void shut_down(int exit_status) {
  if (DeviceLock::held()) return;  // a signal handler has called exit in the middle of a call
  begin_exit();
  std::unique_lock guard(device_lock());
  executor().drain();
  SharedRegion::leave_all();
  host_watch().stop();
  report_routine_counts();
  const bool failed =
      std::ranges::any_of(all_contexts(), [](const auto& each) { return each->failure != Status::kSuccess; });
  // A program that gives up after an error skips its clean-up, and those leaks would bury the cause.
  if (!failed && !executor().is_midway() && (exit_status == 0 || !has_reported_trouble()))
    report_leaks(nullptr, "the program exits");
  const std::function<void()> print = executor().take_output();
  guard.unlock();
  print();
}

}  // namespace wg::device
