// Finds races between launches, copies, fills, frees and the host, on the bytes that they really touched.
//
// The model
//
// Whatever a stream does, and whatever the host does to CUDA's memory itself, is a *command* (command.h). CUDA promises
// an order between two commands only through these rules, from the "Asynchronous Concurrent Execution" chapter of the
// programming guide and the runtime manual's "API synchronization behavior":
//
//   - a command comes after the earlier ones of its stream, and a graph's node after its dependencies;
//   - after cudaStreamWaitEvent, it comes after all that came before the event's last record;
//   - the legacy default stream and the blocking streams of its context wait for each other;
//   - whatever the host has waited for comes before all that it does or enqueues later.
//
// Each command carries a vector clock (stream_clock.h) of all that these rules put before it. device/queue/submit.h
// computes that clock when the command is enqueued, from the calls alone. Two commands race if neither's clock holds
// the other, and they share a byte that one of them writes.
//
// An example
//
//   fill<<<grid, block, 0, a>>>(x);    // command 1, clock {1}
//   cudaEventRecord(filled, a);        // the event keeps {1}
//   scale<<<grid, block, 0, a>>>(x);   // command 2, clock {1, 2}
//   cudaStreamWaitEvent(b, filled);    // b's next command will come after {1}
//   cudaMemcpyAsync(y, x, n, kind, b); // command 3, clock {1, 3}
//
// The copy is ordered after `fill`. It lacks `scale`, which lacks it too, and `scale` writes bytes that it reads. That
// is a race, and the report points at the wait, because it is probably the one that was meant to prevent it.
//
// What must stay true
//
//  1. The verdict never depends on what happened to run first here. The executor (device/queue/executor.h) runs a
//     command once its whole clock has run, so every order that it picks is one that a GPU could pick. But the check
//     looks only at clocks. When warpgrind waits for its own reasons it calls Executor::wait_for, which orders nothing;
//     only a wait that CUDA promises to the program may call Executor::learn.
//  2. A clock never holds more than CUDA promises. Too much hides a race; on a real GPU it also lets freed memory be
//     used again too early.
//  3. Commands are told to the check as they end, each after all that its clock holds.
//  4. Order that is only likely never enters a clock. Kernels can order each other, and the host, through flags in
//     memory. Such an edge is a *hand-off* (hand_offs.h), which excuses races and does nothing else.
//  5. A launch that is half run has not yet said which flags it uses. So a race is first only *possible*, and is
//     reported between launches if no hand-off has explained it by then.
//  6. A command is forgotten only once it is *settled*: every command that is pending or still to come is after it.
//     So memory grows with the work that is in flight, not with the length of the run.
//
// Where things are
//
// early_starts.h checks programmatic dependent launches, and flag_replay.h kernels that pass several flags or span
// GPUs. history.h keeps which commands have touched which bytes, reaches.h does the same for a real GPU, where a
// kernel's bytes cannot be seen, and race_report.h puts a race into words. The check knows nothing of the device model:
// device/host/stream_listener.cpp feeds it from the model's events. A new kind of work therefore needs no change here.
// It takes its clock from `next_submission`, and tells the listeners which bytes it has `touched`.
//
// What it can miss
//
// Where flag_replay.h gives up, any flag that passes between two commands is taken to order all the accesses that come
// before and after some flag. And all host threads are taken to know what any one has waited for;
// device/queue/other_threads.h makes up for that. Both can hide a race, and neither invents one.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "check/common/footprint.h"
#include "check/stream/early_starts.h"
#include "check/stream/flag_replay.h"
#include "check/stream/hand_offs.h"
#include "check/stream/history.h"
#include "check/stream/race_report.h"
#include "check/stream/reaches.h"
#include "memory/address_space.h"
#include "report/sink.h"

namespace wg::check {

/// Not thread-safe. Commands are told to it as they end, in any order that respects their clocks.
class StreamCheck {
 public:
  /// What the host could do on a page without racing with a command that has run.
  enum class Freedom : uint8_t { kNone, kRead, kAll };

  StreamCheck(memory::AddressSpace& memory, report::Sink& sink) : memory_(memory), sink_(sink) {}

  /// A launch begins to run.
  void kernel_started(const Command& command) { began_[command.sequence] = told_; }
  /// After `kernel_ran`, or without it if the launch was not checked.
  void kernel_ended(const Command& command) { began_.erase(command.sequence); }
  /// `waited`: it stalled until something outside released it. `host` is all that the host knows by now.
  void kernel_ran(const CommandPtr& command, Footprint footprint, bool waited, const StreamClock& host);
  /// A copy, a fill, a write of a value or a wait for one, or an access by the host. Returns whether it may race.
  bool ran(const CommandPtr& command, std::vector<MemorySpan> spans, bool changed_nothing = false);
  /// A command on a real GPU, of which only these are known. A run has either these or the two above.
  void named(const CommandPtr& command, std::span<const Reach> reaches);
  void allocated(const CommandPtr& command, const memory::Allocation& allocation);
  void freed(const CommandPtr& command, const memory::Allocation& allocation);

  /// The command may have waited for all of `released`, by means that cannot be seen.
  void assume_waited(const Command& command, const StreamClock& released);

  /// The host may have seen, by a flag, that the command has run.
  void assume_host_saw(const Command& command);

  /// The host's accesses to the allocation go unseen from now on, so it may read any flag that kernels have set there.
  void lose_sight_of(uint64_t allocation_id);

  Freedom freedom(const Command& access, uint64_t allocation_id, memory::Address page);

  /// Sends the races found so far. Call it only while no launch is half run: a flag of its may yet explain them.
  void report();
  /// Every command still to be told comes after all of `clock`.
  void settle(const StreamClock& clock);
  /// Whether every command told so far is in `clock`.
  bool all_before(const StreamClock& clock) const { return clock.covers(seen_); }

  /// If set, it is told each race, just before the sink.
  std::function<void(const Command&, const Command&, const report::Finding&)> on_race;
  /// Whether all of the host's accesses to the allocation were seen since the command was enqueued. Unset means no.
  std::function<bool(const memory::Allocation&, const Command&)> saw_host;

 private:
  struct Accesses {
    std::shared_ptr<const Accessor> accessor;
    Footprint footprint;
    std::vector<MemorySpan> spans;

    size_t weight() const;
    std::vector<Mark> marks();
  };

  struct PossibleRace {
    CommandPtr one, other;
    Footprint::Phase one_phase, other_phase;
    report::Finding finding;
  };

  struct Lifetime {
    std::shared_ptr<const Accessor> allocation, free;
    bool judged = false;  // its accesses have been compared with its free, and may be forgotten
  };

  bool may_run_beside_others(const Command& command) const;
  bool take(Accesses accesses);
  void remember(std::vector<Mark> marks);
  void index_backlog();
  void find_hand_offs(const std::vector<Mark>& marks);
  bool find_races(const std::vector<Mark>& marks);
  void assume_unseen_flags(const Accessor& kernel, const Footprint& footprint, const StreamClock& host);
  void check_lifetimes(const Accesses& accesses);
  void add_possible_race(RaceSide one, RaceSide other, uint64_t allocation_id, memory::Address at,
                         FlagFault fault = FlagFault::kNone);
  const memory::Allocation* find_allocation(uint64_t id, memory::Address at) const;
  void send(const Command& one, const Command& other, report::Finding finding);
  bool ordered(const Command& one, const Command& other) const { return hand_offs_.ordered({&one}, {&other}); }

  memory::AddressSpace& memory_;
  report::Sink& sink_;

  History history_;
  Reaches reaches_;
  std::deque<Accesses> backlog_;  // ordered after all that came before them, and not yet in the history
  size_t backlog_weight_ = 0;
  StreamClock seen_, settled_;
  std::unordered_map<uint64_t, Lifetime> lifetimes_;
  std::deque<std::pair<CommandStamp, uint64_t>> lifetime_ends_;
  uint64_t told_ = 0;
  std::unordered_map<uint64_t, uint64_t> began_;  // `told_` at the start of each running launch, by its sequence
  EarlyStarts early_starts_;
  HandOffs hand_offs_;
  FlagReplay flag_replay_;
  std::vector<PossibleRace> possible_races_;
};

}  // namespace wg::check
