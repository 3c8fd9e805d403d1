// Judges kernels that share flags by which flag each of them had read, and when.
//
// A hand-off (hand_offs.h) knows only whether an access came before or after its warp's flags. That excuses too much
// when kernels pass several flags, or one flag many times:
//
//     for (int round = 1; round <= 2; ++round) {
//       peer->value = ...;       // the second round overwrites what the peer may still be reading
//       meet_peer(round);
//       use(mine->value);
//     }
//
// So once a flag has passed between two kernels, their steps are played again with vector clocks for each warp.
// Setting a flag leaves the warp's clocks at that word, and reading one joins them. Barriers do the same within a
// cluster. A warp mostly counts as one thread, and any barrier as the whole cluster's, so this too errs only towards
// more order. The exception is that a flag speaks only for the writes of the lanes that set it, and for those before
// the warp's latest __syncwarp(), barrier or flag.
//
// On one device, fences are the hand-offs' concern. Between devices, a write must also be released and acquired at
// system scope (PTX ISA, "Scope" and "Release and Acquire Patterns"). A warp therefore has three clocks:
//
//   seen      all that any chain of flags puts before it. That is enough for a write to come after a read.
//   flushed   the part of it that some warp of the writer's device has since released at system scope.
//   visible   the part that its ordinary reads are sure to find. A flag from another device adds nothing to this one,
//             until an acquire of system scope adds all that is flushed.
//
// The end of a launch releases, and the start of one acquires, so flags with no fences do hand over earlier launches.
//
// Between devices, the accesses to the flags themselves are judged too. Each must have system scope, although a flag
// that is only polled arrives without it and is a mere warning. And nothing may clear a flag that the other device is
// raising.
//
// It must see every link of a chain. If the host, a copy or a launch with no steps takes part in a hand-off, it judges
// nothing until all work has ended. When it has no room for more launches, it starts afresh at the next moment at
// which none is half run, since no chain between later launches can pass through the earlier ones.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "check/stream/race_report.h"
#include "support/function_ref.h"

namespace wg::check {

class FlagReplay {
 public:
  void add(std::shared_ptr<const Accessor> kernel, std::vector<Footprint::Step> steps);
  /// A command that is enqueued on a stream and has no steps. Its accesses are judged by what it comes after, as far as
  /// there is room for them.
  void add_bystander(const std::shared_ptr<const Accessor>& command, const Footprint& footprint,
                     std::span<const MemorySpan> spans);
  void note_hand_off(const Accessor& from, const Accessor& to);
  void give_up();
  /// All work has ended, and whatever comes later is after it.
  void clear() { *this = {}; }

  /// Calls `visit(race, allocation_id)` once for each pair of launches that race, and that has not been judged before.
  /// No launch may be half run.
  void find_races(FunctionRef<void(StreamRace, uint64_t)> visit);
  /// Whether it has had to pass over launches since then, for lack of room.
  bool is_overrun() const { return is_overrun_; }

  struct Launch {
    std::shared_ptr<const Accessor> kernel;
    std::vector<Footprint::Step> steps;
    bool is_bystander = false;
  };

 private:
  void judge(FunctionRef<void(StreamRace, uint64_t)> visit);
  void start_afresh();

  std::vector<Launch> launches_;
  size_t judged_ = 0, steps_ = 0, bystanders_ = 0, bystander_steps_ = 0;
  uint64_t latest_end_ = 0, fresh_from_ = 0;  // as Accessor::ended counts
  bool shares_flags_ = false, given_up_ = false, is_overrun_ = false;
};

}  // namespace wg::check
