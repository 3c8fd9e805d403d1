// Decides when the grids run that a kernel launches, and what each comes after (programming guide, "CUDA Dynamic
// Parallelism").
//
// A grid runs to its end, and only notes what it *requests* of its streams. Then its requests are carried out in the
// order in which they were made, and its tail launches last. Each child runs with all its descendants before the next
// begins. That is an order which a GPU may choose, since no grid can wait for a child.
//
// The grids take their turns in one lane of a reservation, so the stream check sees them as ordered among themselves,
// and compares each with the rest of the program. Races inside the family are the race check's (check/order/family.h),
// and the clocks here hold only what CUDA promises:
//
//   - a child comes after what its launching thread knew;
//   - it comes after the earlier grids of its stream, with their descendants, and after the events that the stream has
//     waited for;
//   - a tail launch comes after all of its parent, and all the parent's other launches but later tail launches.
//
// A chain of tail launches may go on for ever, as a loop on the host would. So a last tail launch takes its parent's
// place on the stack, and one that comes after the whole family begins a new one for the checks.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "check/order/family.h"
#include "device/code/child_kernels.h"
#include "device/model/work.h"
#include "device/queue/reservation.h"

namespace wg::device {

/// A stream of one grid.
struct GridStream {
  enum class Kind : uint8_t { kOfBlock, kOfThread, kNamed, kFireAndForget, kTail };

  Kind kind = Kind::kOfBlock;
  uint64_t id = 0;

  auto operator<=>(const GridStream&) const = default;
};

struct GridRequest {
  enum class Kind : uint8_t { kLaunch, kRecord, kWait };

  Kind kind = Kind::kLaunch;
  GridStream stream;
  check::Clock known;  // to the thread that made it
  uint64_t event = 0;
  KernelWork work;
};

/// Belongs to a launch by the host whose kernel calls the device runtime. The task of its current grid owns it.
class ChildGrids {
 public:
  ChildGrids(Submission& submission, const KernelWork& root);

  /// The place of the current grid.
  const std::shared_ptr<check::Kin>& kin() const { return kin_; }
  /// That grid has ended. Returns the next, which becomes the current one.
  std::optional<KernelWork> advance(std::vector<GridRequest> requests);

  /// Launches by kernels that have not completed, leaving out the current grid's own requests.
  struct Pending {
    uint64_t all = 0;
    uint64_t certain = 0;  // those that cannot have completed on a GPU either
  };
  Pending pending() const { return pending_; }
  /// Whether a grid has yet to start that a GPU could be running by now.
  bool holds_work_back() const { return pending_.all != pending_.certain; }

  const ChildKernels kernels;
  const binary::HostStack node_stack;
  Reservation reservation;
  check::StreamClock clock;  // with the latest grid

 private:
  /// A grid that has started, and has not completed.
  struct Parent {
    GridStream stream;       // of its own parent
    bool is_last = false;    // the rest of the family is before it
    bool holds_slot = true;  // it was launched by a kernel
    check::Clock start, all;
    std::vector<GridRequest> requests;  // the next is last
    std::map<GridStream, check::Clock> streams;
    std::map<uint64_t, check::Clock> events;
  };

  KernelWork start(GridRequest request);
  void complete();

  std::vector<Parent> stack_;
  std::shared_ptr<check::Kin> kin_;
  Pending pending_;
};

}  // namespace wg::device
