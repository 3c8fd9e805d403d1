// The clocks that the stream check reasons with also drive execution: a task is ready when all of its clock has run.
// The oldest ready task goes first, so a run is repeatable; one that stalls or runs long goes to the back, since it may
// be waiting for another stream or for the host.
#include "device/queue/executor.h"

#include <fmt/core.h>
#include <pthread.h>

#include <algorithm>
#include <cstdio>
#include <thread>

#include "device/memory/imports.h"
#include "device/model/devices.h"
#include "device/model/host_thread.h"
#include "device/model/listener.h"
#include "device/model/lock.h"
#include "device/model/run.h"
#include "device/queue/blocked_threads.h"
#include "engine/launch.h"
#include "support/error.h"
#include "support/thread.h"

namespace wg::device {
namespace {

using namespace std::chrono_literals;
using Steady = std::chrono::steady_clock;

constexpr unsigned kSlicesPerTurn = 16;
constexpr size_t kMostIdleChains = 4;
constexpr size_t kMostPending = 4096;
constexpr uint64_t kMostStagedBytes = uint64_t{256} << 20;

// Once a host function has started, the host may know of it by a mutex of its own, and races go unseen. So it starts
// when the host waits for it, or after this long. A program that never waits through CUDA wears the delay away.
constexpr auto kCallbackGrace = 100ms;

constexpr auto kCensusInterval = 20ms;
constexpr int kCensusesForDeadlock = 5;
// How long the host may wait for a stalled kernel while a thread of its own could still release it.
constexpr auto kPatienceForDeviceFlag = 10s, kPatienceForHostFlag = 60s;
constexpr auto kPatienceAtExit = 30s, kSilenceAtExit = 2s;

thread_local const check::Command* current_callback = nullptr;

/// Watches for a change, without the lock, for about as long as going to sleep and being woken would take.
void linger(const std::atomic<uint64_t>& counter) {
  const uint64_t before = counter;
  const Unlocked unlocked;
  const Steady::time_point end = Steady::now() + 40us;
  while (counter == before && Steady::now() < end) std::this_thread::yield();
}

bool start(Task& task) {
  if (task.command->kind != check::Command::Kind::kMarker) end_orphaned_imports();
  if (!task.start()) return false;
  notify(&Listener::started, *task.command);
  return true;
}

}  // namespace

bool Task::start() { return !context || context->failure == Status::kSuccess; }

Executor& executor() {
  static auto* const instance = new Executor;
  return *instance;
}

Executor::Executor() : callback_grace_(run_options().checks.stream ? kCallbackGrace : 0ms) {}

Executor::~Executor() = default;

engine::Engine& Executor::engine() {
  if (!engine_) {
    engine_ = std::make_unique<engine::Engine>(address_space(), run_sink(), run_options().jobs, run_options().seed);
  }
  return *engine_;
}

std::function<void()> Executor::take_output() {
  return [out = std::exchange(output, {}), error = std::exchange(error_output, {})] {
    std::fwrite(out.data(), 1, out.size(), stdout);
    std::fwrite(error.data(), 1, error.size(), stderr);
  };
}

const check::Command* Executor::running_callback() { return current_callback; }

check::CommandStamp Executor::stamp(Task& task, Lane* lane) {
  check::StreamClock& clock = task.command->clock;
  if (lane == nullptr) return chains_.append(clock, task.reservation.expired() ? 1 : Lane::kTicks);
  if (lane->latest.tick + 1 == lane->end) throw Unsupported("one node or launch has led to over 2^32 commands");
  ++lane->latest.tick;
  clock.add(lane->latest);
  return lane->latest;
}

void Executor::enqueue(std::unique_ptr<Task> task, Lane* lane) {
  const bool at_once = task->affinity == Task::Affinity::kAnyThread && pending_ == 0;
  if (!at_once && !has_thread_) {
    pthread_detach(start_thread(kExecutorThreadName, [this] { serve(); }));
    has_thread_ = true;
  }
  if (task->affinity == Task::Affinity::kCallbackThread && !has_callback_thread_) {
    pthread_detach(start_thread(kCallbackThreadName, [this] { serve_callbacks(); }));
    has_callback_thread_ = true;
  }
  check::Command& command = *task->command;
  command.sequence = ++sequence_;
  command.stamp = stamp(*task, lane);
  notify(&Listener::enqueued, command);
  task->turn_ = ++turns_;
  if (queues_.size() <= command.stamp.chain) queues_.resize(command.stamp.chain + 1);
  auto& queue = queues_[command.stamp.chain];
  const auto tick_of = [](const std::unique_ptr<Task>& each) { return each->command->stamp.tick; };
  const auto place = lane == nullptr ? queue.end() : std::ranges::upper_bound(queue, command.stamp.tick, {}, tick_of);
  if (place == queue.begin()) {
    if (!queue.empty()) fronts_.erase(queue.front()->turn_);
    fronts_.emplace_hint(fronts_.end(), task->turn_, task.get());
  }
  Task& queued = **queue.insert(place, std::move(task));
  ++pending_;
  stalled_since_ = {};
  if (at_once) {
    // The lock is kept, so that the caller's view of the streams stays whole.
    if (start(queued)) {
      queued.run();
      queued.finish();
    }
    retire(queued);
  } else {
    quiet_ = false;
    ++arrivals_;
    if (!busy_) work_arrived_.notify_one();
  }
}

void Executor::stamp_host_action(check::Command& command) {
  command.sequence = ++sequence_;
  if (current_callback != nullptr) command.stream = current_callback->stream;
  command.stamp = {check::Chains::kHost, host_clock_.epoch(), host_clock_[check::Chains::kHost] + 1};
  host_clock_.add(command.stamp);
  done_.add(command.stamp);
  command.clock = host_clock_;
  notify(&Listener::host_acted, command);
}

void Executor::stamp_lasting_action(check::Command& command) {
  command.sequence = ++sequence_;
  command.clock = host_clock_;
  command.stamp = chains_.append(command.clock);
  done_.add(command.stamp);
  notify(&Listener::host_acted, command);
}

void Executor::learn(const check::StreamClock& clock) {
  notify(&Listener::host_will_learn, clock);
  host_clock_.join(clock);
  if (pending_ == 0 && queues_.size() > kMostIdleChains && host_clock_.covers(chains_.tips())) {
    done_ = host_clock_ = chains_.begin_epoch();
    queues_.clear();
  }
  notify(&Listener::host_learned, host_clock_);
}

check::StreamClock Executor::settled() const {
  check::StreamClock settled = host_clock_;
  for (const auto& [turn, task] : fronts_) settled.meet(task->command->clock);
  return settled;
}

bool Executor::has_run(const check::StreamClock& clock) const { return done_.covers(clock); }

bool Executor::all_pending_after(check::CommandStamp stamp) const {
  return std::ranges::all_of(fronts_, [&](const auto& front) { return front.second->command->clock.covers(stamp); });
}

void Executor::wait_for(const check::StreamClock& clock) {
  if (has_run(clock)) return;
  awaited_.push_back(&clock);
  if (!callbacks_.empty()) callback_due_.notify_one();
  linger(endings_);
  work_ended_.wait(device_lock(), [&] { return has_run(clock); });
  std::erase(awaited_, &clock);
  blocked_censuses_ = 0;
}

void Executor::note_poll(const check::StreamClock& clock) {
  polled_.join(clock);
  last_poll_ = Steady::now();
  if (!callbacks_.empty()) callback_due_.notify_one();
}

bool Executor::wait_until_quiet() {
  ++quiet_waiters_;
  const bool quiet = work_ended_.wait_for(device_lock(), 500ms, [&] { return quiet_ || pending_ == 0; });
  --quiet_waiters_;
  return quiet;
}

bool Executor::serves_host() const { return half_run_ != 0 && stalled_on_ == Task::WaitsOn::kHostMemory; }

Steady::duration Executor::awaited_in_vain_for() const {
  const bool is_in_vain = !awaited_.empty() && callbacks_.empty() && stalled_since_ != Time{};
  return is_in_vain ? Steady::now() - stalled_since_ : Steady::duration();
}

void Executor::throttle() {
  if (pending_ < kMostPending && staged_bytes < kMostStagedBytes) return;
  ++quiet_waiters_;
  work_ended_.wait(device_lock(),
                   [&] { return quiet_ || (pending_ < kMostPending / 2 && staged_bytes < kMostStagedBytes / 2); });
  --quiet_waiters_;
}

bool Executor::is_ready(Task& task) const {
  const check::Command& command = *task.command;
  const auto entries = command.clock.entries();
  for (uint32_t& met = task.chains_met_; met < entries.size(); ++met) {
    const auto [chain, tick] = entries[met];
    if (chain != command.stamp.chain && done_[chain] < tick) return false;
  }
  return true;
}

Task* Executor::next_task() {
  for (const auto& [turn, task] : fronts_) {
    if (task->stalled_in_ == round_ || (task->affinity == Task::Affinity::kCallbackThread && task->started_)) continue;
    if (task->reservation.expired() && is_ready(*task)) return task;
  }
  return nullptr;
}

void Executor::serve() {
  const std::scoped_lock lock(device_lock());
  while (true) {
    Task* task = next_task();
    if (task == nullptr) {
      rest();
    } else if (task->affinity == Task::Affinity::kCallbackThread) {
      task->started_ = true;
      callbacks_.push_back(task);
      callback_due_.notify_one();
    } else {
      give_slice(*task);
    }
  }
}

void Executor::give_slice(Task& task) {
  if (!task.started_) {
    if (!start(task)) return retire(task);
    task.started_ = true;
    ++half_run_;
  }
  busy_ = true;
  task.beside_others = half_run_ > 1;
  Task::State state = Task::State::kDone;
  {
    const Unlocked unlocked;
    state = task.run();
  }
  busy_ = false;
  const bool abandoned = task.context && task.context->failure != Status::kSuccess;
  if (state == Task::State::kDone || abandoned) {
    task.finish();
    --half_run_;
    retire(task);
  } else if (state == Task::State::kStalled) {
    task.has_stalled = true;
    task.stalled_in_ = round_;
    send_back(task);
  } else {
    task.stalled_in_ = 0;
    ++round_;
    quiet_ = false;
    stalled_since_ = {};
    if (++task.slices_ % kSlicesPerTurn == 0 || state == Task::State::kGaveWay) send_back(task);
  }
}

void Executor::send_back(Task& task) {
  fronts_.erase(std::exchange(task.turn_, ++turns_));
  fronts_.emplace_hint(fronts_.end(), task.turn_, &task);
}

void Executor::retire(Task& task) {
  const check::CommandStamp stamp = task.command->stamp;
  notify(&Listener::ended, *task.command);
  auto& queue = queues_[stamp.chain];
  const std::unique_ptr<Task> ended = std::move(queue.front());
  queue.pop_front();
  fronts_.erase(ended->turn_);
  if (!queue.empty()) {
    // A kernel that this one has released must see its flags before the next launch here overwrites them.
    if (half_run_ != 0) queue.front()->turn_ = ++turns_;
    fronts_.emplace(queue.front()->turn_, queue.front().get());
  }
  done_.add(stamp);
  --pending_;
  ++round_;
  stalled_since_ = {};
  if (pending_ != 0) quiet_ = false;
  review();
  const bool room = quiet_waiters_ != 0 && (pending_ == 0 || pending_ == kMostPending / 2 - 1 || staged_bytes != 0);
  if (room || std::ranges::any_of(awaited_, [&](const check::StreamClock* clock) { return has_run(*clock); })) {
    ++endings_;
    work_ended_.notify_all();
  }
}

void Executor::review() {
  if (half_run_ == 0) notify(&Listener::between_launches);
}

void Executor::rest() {
  quiet_ = true;
  if (quiet_waiters_ != 0) work_ended_.notify_all();
  if (half_run_ == 0) {
    const uint64_t arrivals = arrivals_;
    linger(arrivals_);
    if (arrivals_ == arrivals) work_arrived_.wait(device_lock());
    return;
  }

  const Time now = Steady::now();
  if (stalled_since_ == Time{}) {
    stalled_since_ = last_census_ = now;
    blocked_censuses_ = 0;
  }
  if (Task* task = deadlocked_task()) {
    task->declare_deadlock();
    task->finish();
    --half_run_;
    return retire(*task);
  }
  work_arrived_.wait_for(device_lock(), std::clamp<Steady::duration>((now - stalled_since_) / 4, 20us, 5ms));
  ++round_;
}

Task* Executor::deadlocked_task() {
  Task* oldest = nullptr;
  Task::WaitsOn best = Task::WaitsOn::kItself;
  for (const auto& [turn, front] : fronts_) {
    Task& task = *front;
    if (task.stalled_in_ != round_) continue;
    if (task.waits_on() == Task::WaitsOn::kItself) return &task;
    best = std::max(best, task.waits_on());
    if (oldest == nullptr || task.command->sequence < oldest->command->sequence) oldest = &task;
  }
  stalled_on_ = best;
  const Time now = Steady::now();
  if (best == Task::WaitsOn::kOtherProcess || now - last_census_ < kCensusInterval) return nullptr;
  last_census_ = now;
  // At exit, a kernel that serves the host has merely been left behind.
  if (draining_) return best == Task::WaitsOn::kHostMemory ? nullptr : oldest;

  blocked_censuses_ = other_threads_are_blocked() ? blocked_censuses_ + 1 : 0;
  if (blocked_censuses_ >= kCensusesForDeadlock) return oldest;
  const bool host_waits = !awaited_.empty() || now - last_poll_ < 1s;
  const auto patience = best == Task::WaitsOn::kHostMemory ? kPatienceForHostFlag : kPatienceForDeviceFlag;
  if (!host_waits || now - stalled_since_ < patience) return nullptr;
  run_sink().note(fmt::format(
      "a host thread was still running, but did nothing in {} seconds to release the waiting kernel, so that was taken "
      "for a deadlock",
      patience.count()));
  return oldest;
}

void Executor::serve_callbacks() {
  HostThread::current().runs_callbacks = true;
  const std::scoped_lock lock(device_lock());
  while (true) {
    callback_due_.wait(device_lock(), [&] { return !callbacks_.empty(); });
    Task& task = *callbacks_.front();
    const check::CommandStamp stamp = task.command->stamp;
    const bool wanted = callback_due_.wait_for(device_lock(), callback_grace_, [&] {
      return draining_ || polled_.covers(stamp) ||
             std::ranges::any_of(awaited_, [&](const check::StreamClock* clock) { return clock->covers(stamp); });
    });
    if (!wanted) callback_grace_ /= 2;
    if (!draining_ && start(task)) {
      check::StreamClock before = task.command->clock;
      before.remove(stamp);
      learn(before);
      const std::function<void()> print = take_output();
      current_callback = task.command.get();
      {
        const Unlocked unlocked;
        print();
        task.run();
      }
      current_callback = nullptr;
      task.finish();
      host_clock_.add(stamp);
    }
    callbacks_.pop_front();
    retire(task);
    ++arrivals_;
    work_arrived_.notify_one();
  }
}

void Executor::drain() {
  draining_ = true;
  callback_due_.notify_one();
  const Time began = Steady::now();
  const check::StreamClock everything = chains_.tips();
  awaited_.push_back(&everything);
  // It stays quiet if a kernel waits for the host, or a host function blocks.
  for (int quiet_spells = 0; !idle() && Steady::now() < began + kPatienceAtExit && quiet_spells < 10;) {
    work_ended_.wait_for(device_lock(), kCensusInterval);
    quiet_spells = quiet_ ? quiet_spells + 1 : 0;
    if (idle() || Steady::now() < began + kSilenceAtExit) continue;
    run_sink().note(fmt::format("the program is exiting with work still pending, which gets {} seconds to end",
                                kPatienceAtExit.count()));
  }
  std::erase(awaited_, &everything);

  const auto left_behind = [&](const Task& task, std::string_view state) {
    const check::Command& command = *task.command;
    run_sink().gap({.message = fmt::format("the program exited while `{}` {}",
                                           command.kernel.empty() ? command.call : command.kernel, state),
                    .stack = command.stack.frames(),
                    .help = "call cudaDeviceSynchronize before the program ends"});
  };
  const Task* oldest_waiting = nullptr;
  for (const auto& queue : queues_) {
    for (const std::unique_ptr<Task>& task : queue) {
      if (task->affinity == Task::Affinity::kCallbackThread) continue;
      if (task->started_ || (!task->reservation.expired() && !is_midway())) {
        left_behind(*task, "was still running");
      } else if (!task->command->kernel.empty() &&
                 (oldest_waiting == nullptr || task->command->sequence < oldest_waiting->command->sequence)) {
        oldest_waiting = task.get();
      }
    }
  }
  if (oldest_waiting != nullptr && !is_midway()) left_behind(*oldest_waiting, "had yet to start");
}

}  // namespace wg::device
