// Carries out enqueued work, beside the host. check/stream/stream_check.h explains the clocks, and what must stay true.
//
// There is one queue for each chain of the clocks, not for each stream. The task at the front of a queue is ready when
// all of its clock has run. One thread runs the ready tasks a slice at a time, so a kernel that spins on a flag lets
// the kernel or the host that sets the flag go on. A second thread runs the program's own host functions.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "check/stream/command.h"
#include "check/stream/stream_clock.h"
#include "device/model/context.h"
#include "device/model/work.h"

namespace wg::engine {
class Engine;
}

namespace wg::device {

class Task {
 public:
  enum class State : uint8_t { kDone, kRunning, kGaveWay, kStalled };
  /// Where it may run.
  enum class Affinity : uint8_t {
    kAnyThread,  // on the thread that enqueues it, if nothing else is pending
    kExecutorThread,
    kCallbackThread,  // it runs the program's code
  };
  /// Where the change that releases a stalled task must happen. The later ones have more ways to happen.
  /// A task that waits on kOtherProcess is only polled. It must notice by itself that the wait cannot end.
  enum class WaitsOn : uint8_t { kItself, kDeviceMemory, kHostMemory, kOtherProcess };

  explicit Task(Affinity affinity) : affinity(affinity) {}
  virtual ~Task() = default;

  /// Called with the lock before the first slice. Returns whether to run it: most are skipped in a failed context.
  virtual bool start();
  /// One slice of work, without the lock.
  virtual State run() { return State::kDone; }
  /// Called with the lock after the last slice.
  virtual void finish() {}

  virtual WaitsOn waits_on() const { return WaitsOn::kItself; }
  /// Reports that it waits for ever. It is then finished.
  virtual void declare_deadlock() {}

  const Affinity affinity;
  std::shared_ptr<Context> context;  // null if it belongs to none
  std::shared_ptr<check::Command> command;
  /// If it ends a lane of a reservation, it is not run while that exists.
  std::weak_ptr<const void> reservation;
  bool has_stalled = false;
  bool beside_others = false;  // during this slice, another task is half run

 private:
  friend class Executor;
  uint64_t turn_ = 0;
  uint64_t stalled_in_ = 0;  // the round in which it last stalled
  uint32_t chains_met_ = 0;  // how much of its clock is known to have run
  unsigned slices_ = 0;
  bool started_ = false;
};

/// Every method needs the device lock; those that wait release it meanwhile.
class Executor {
 public:
  Executor();
  ~Executor();

  /// Stamps the task's command, whose clock must hold `host_clock()`, and runs the task once all of that clock has.
  /// With a `lane`, it takes the next tick there, and comes after only what the reservation does.
  void enqueue(std::unique_ptr<Task> task, Lane* lane = nullptr);
  /// Numbers and stamps something that the host does itself, now.
  void stamp_host_action(check::Command& command);
  /// The same for something that goes on beside the host, until `learn` is given the command's clock.
  void stamp_lasting_action(check::Command& command);

  /// All that some host thread has waited for. Threads order each other by means that cannot be seen, so what one
  /// knows, all are taken to know. See other_threads.h.
  const check::StreamClock& host_clock() const { return host_clock_; }
  /// All of `clock` has run.
  void learn(const check::StreamClock& clock);

  bool has_run(const check::StreamClock& clock) const;
  /// Orders nothing: `learn` does.
  void wait_for(const check::StreamClock& clock);
  /// The host has asked whether `clock` has run, and it had not.
  void note_poll(const check::StreamClock& clock);
  /// Waits until no launch or copy can make progress, or for half a second. Returns whether it was the former.
  bool wait_until_quiet();
  /// Whether a stalled kernel watches memory that the host could write.
  bool serves_host() const;
  /// For how long all work has been stalled, if a host thread waits for some of it. Otherwise zero.
  std::chrono::steady_clock::duration awaited_in_vain_for() const;
  /// Waits if the host has run far ahead.
  void throttle();
  const check::StreamClock& enqueued() const { return chains_.tips(); }
  /// The sequence number of the latest.
  uint64_t commands() const { return sequence_; }
  /// Whether a task has started and not ended.
  bool is_midway() const { return half_run_ != 0; }
  bool idle() const { return pending_ == 0; }
  /// Whether all that is pending comes after `stamp`, or is that.
  bool all_pending_after(check::CommandStamp stamp) const;

  /// What every command that is pending, or has yet to be enqueued, comes after.
  check::StreamClock settled() const;
  /// Lets the listeners judge what has run, unless a launch that is half run could still explain it.
  void review();

  /// The host function that the calling thread is running, or null.
  static const check::Command* running_callback();

  /// Lets pending work end, as far as it can. Host functions no longer run: the program's objects are gone.
  void drain();

  engine::Engine& engine();
  /// Takes what kernels have printed. The result writes it, and must be called without the lock.
  std::function<void()> take_output();
  bool has_output() const { return !output.empty() || !error_output.empty(); }

  std::string output, error_output;
  uint64_t staged_bytes = 0;  // held by pending copies from pageable memory

 private:
  using Time = std::chrono::steady_clock::time_point;

  check::CommandStamp stamp(Task& task, Lane* lane);
  void serve();
  void serve_callbacks();
  Task* next_task();
  bool is_ready(Task& task) const;
  void give_slice(Task& task);
  /// Puts a task that is at the front of its queue behind all others.
  void send_back(Task& task);
  void retire(Task& task);
  void rest();
  Task* deadlocked_task();

  std::unique_ptr<engine::Engine> engine_;
  check::Chains chains_;
  std::vector<std::deque<std::unique_ptr<Task>>> queues_;  // by chain
  std::map<uint64_t, Task*> fronts_;                       // of the queues, by turn
  check::StreamClock done_, host_clock_;
  uint64_t sequence_ = 0, turns_ = 0;
  size_t pending_ = 0;
  size_t half_run_ = 0;  // tasks that have had a slice and want another
  uint64_t round_ = 1;   // a stalled task runs once a round
  bool busy_ = false, quiet_ = true, draining_ = false;
  bool has_thread_ = false, has_callback_thread_ = false;

  std::condition_variable_any work_arrived_, work_ended_, callback_due_;
  std::atomic<uint64_t> arrivals_ = 0, endings_ = 0;  // count the notifications of the first two
  std::vector<const check::StreamClock*> awaited_;
  int quiet_waiters_ = 0;
  check::StreamClock polled_;
  std::deque<Task*> callbacks_;
  std::chrono::microseconds callback_grace_;

  Time stalled_since_, last_poll_, last_census_;
  int blocked_censuses_ = 0;
  Task::WaitsOn stalled_on_ = Task::WaitsOn::kItself;  // of the tasks that were stalled at the last rest
};

/// The one of this process.
Executor& executor();

}  // namespace wg::device
