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
// So once a flag has passed between two kernels, their steps are played again with a vector clock for each cluster.
// Setting a flag leaves the cluster's clock at that word, and reading one joins it. Fences are the hand-offs' concern,
// and a cluster counts as one thread, so this too errs only towards more order.
//
// It must see every link of a chain. If the host, a copy or a launch with no steps takes part in a hand-off, it judges
// nothing until all work has ended.
#pragma once

#include <memory>
#include <vector>

#include "check/stream/race_report.h"
#include "support/function_ref.h"

namespace wg::check {

class FlagReplay {
 public:
  void add(std::shared_ptr<const Accessor> kernel, std::vector<Footprint::Step> steps);
  void note_hand_off(const Accessor& from, const Accessor& to);
  void give_up();
  /// All work has ended, and whatever comes later is after it.
  void clear() { *this = {}; }

  /// Calls `visit(race, allocation_id)` once for each pair of launches that race, and that has not been judged before.
  void find_races(FunctionRef<void(StreamRace, uint64_t)> visit);

  struct Launch {
    std::shared_ptr<const Accessor> kernel;
    std::vector<Footprint::Step> steps;
  };

 private:
  std::vector<Launch> launches_;
  size_t judged_ = 0, steps_ = 0;
  bool shares_flags_ = false, given_up_ = false;
};

}  // namespace wg::check
