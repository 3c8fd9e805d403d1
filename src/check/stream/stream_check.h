// Finds races between launches, copies, fills, frees and the host, on the bytes that they really touched.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "check/footprint.h"
#include "check/stream/history.h"
#include "check/stream/race_report.h"
#include "check/stream/reaches.h"
#include "memory/address_space.h"
#include "report/sink.h"

namespace wg::check {

/// Not thread-safe. Operations are told to it as they end, in any order that respects their clocks.
class StreamCheck {
 public:
  using OperationPtr = std::shared_ptr<const Operation>;

  /// What the host could do on a page without racing with an operation that has run.
  enum class Freedom : uint8_t { kNone, kRead, kAll };

  StreamCheck(memory::AddressSpace& memory, report::Sink& sink) : memory_(memory), sink_(sink) {}

  /// `waited`: it stalled until something outside released it. `host` is all that the host knows by now.
  void kernel_ran(const OperationPtr& operation, Footprint footprint, bool waited, const order::Clock& host);
  /// A copy, a fill, a write of a value or a wait for one, or an access by the host. Returns whether it may race.
  bool ran(const OperationPtr& operation, std::vector<MemorySpan> spans, bool changed_nothing = false);
  /// An operation on a real GPU, of which only these are known. A run has either these or the two above.
  void named(const OperationPtr& operation, std::span<const Reach> reaches);
  void allocated(const OperationPtr& operation, const memory::Allocation& allocation);
  void freed(const OperationPtr& operation, const memory::Allocation& allocation);

  /// The operation may have waited for all of `released`, by means that cannot be seen.
  void assume_waited(const Operation& operation, order::Clock released);

  /// The host may have seen, by a flag, that the operation has run.
  void assume_host_saw(const Operation& operation);

  Freedom freedom(const Operation& access, uint64_t allocation_id, memory::Address page);

  /// Sends the races found so far. Call it only while no launch is half run: a flag of its may yet explain them.
  void report();
  /// Every operation still to be told comes after all of `clock`.
  void settle(const order::Clock& clock);
  /// Whether every operation told so far is in `clock`.
  bool all_before(const order::Clock& clock) const { return clock.covers(seen_); }

  /// If set, it is told each race, just before the sink.
  std::function<void(const Operation&, const Operation&, const report::Finding&)> on_race;

 private:
  struct Told {
    std::shared_ptr<const Accessor> accessor;
    Footprint footprint;
    std::vector<MemorySpan> spans;

    size_t weight() const;
    std::vector<Mark> marks();
  };

  /// Whatever comes after `acquirer`, and was enqueued after `sequence`, also comes after `released`.
  struct HandOff {
    order::Stamp acquirer;
    uint64_t sequence = 0;
    order::Clock released;
    order::Stamp unfenced;  // the kernel that set the flag, if it did not release its own writes
  };

  struct Suspect {
    OperationPtr one, other;
    report::Finding finding;
  };

  struct Lifetime {
    std::shared_ptr<const Accessor> allocation, free;
    bool judged = false;  // its accesses have been compared with its free, and may be forgotten
  };

  bool take(Told told);
  void remember(std::vector<Mark> marks);
  void index_backlog();
  void find_hand_offs(const std::vector<Mark>& marks);
  bool find_races(const std::vector<Mark>& marks);
  void check_early_start(const Told& told);
  void check_lifetimes(const Told& told);
  void suspect(RaceSide one, RaceSide other, uint64_t allocation_id, memory::Address at);
  const memory::Allocation* find_allocation(uint64_t id, memory::Address at) const;
  void send(const Operation& one, const Operation& other, report::Finding finding);
  void hand_off(const Accessor& from, order::Stamp to, uint64_t sequence);
  order::Clock known_to(const Operation& operation) const;
  bool ordered(const Operation& one, const Operation& other) const;

  memory::AddressSpace& memory_;
  report::Sink& sink_;

  History history_;
  Reaches reaches_;
  std::deque<Told> backlog_;  // ordered after all that came before them, and not yet in the history
  size_t backlog_weight_ = 0;
  order::Clock seen_, settled_;
  std::unordered_map<uint64_t, Lifetime> lifetimes_;
  std::deque<std::pair<order::Stamp, uint64_t>> lifetime_ends_;
  /// By stream: its last operation, if that is a kernel that lets the next one start early.
  std::unordered_map<uint64_t, Told> primaries_;
  std::vector<HandOff> hand_offs_;
  std::vector<Suspect> suspects_;
};

}  // namespace wg::check
