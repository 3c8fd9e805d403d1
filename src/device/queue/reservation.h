// A place in a stream for work that is chosen only when earlier work has run: the body of a conditional node, or the
// grids that a kernel launches.
//
// The host goes on enqueuing meanwhile, and the clocks of that later work must hold commands that do not exist yet. A
// clock holds every earlier tick of a chain. So a reservation skips a long run of ticks on a few chains, its *lanes*,
// and ends each with a marker:
//
//   lane 0:  | if? | scale | while? | scale | while? | ...unused ticks... | marker | the stream's next kernel
//
// Later work comes after the markers, and so after whatever gets the skipped ticks. The markers wait for as long as the
// reservation exists. Its commands are then like any others to the executor, the checks and the timeline.
#pragma once

#include <memory>
#include <vector>

#include "device/model/call.h"
#include "device/model/host_thread.h"
#include "device/model/work.h"
#include "support/function_ref.h"

namespace wg::device {

/// Its owner must be a pending task, or have one. Every method needs the device lock.
class Reservation {
 public:
  /// Afterwards, the submission comes after all that the reservation will hold.
  Reservation(Submission& submission, size_t lanes);

  /// Lets `add` enqueue work after `clock`, which then holds that work too. It must hold the lane's earlier work.
  void submit(size_t lane, check::StreamClock& clock, binary::HostStack node_stack, FunctionRef<void(Submission&)> add);
  /// Runs `body` as a late part of the call that made the reservation.
  void resume_call(FunctionRef<void(Call&)> body);

  /// What all of its work comes after.
  const check::StreamClock start;
  const uint64_t graph_launch;

 private:
  const EntryPoint entry_;
  const binary::HostStack stack_;
  const std::shared_ptr<Stream> stream_;
  HostThread thread_;  // stands for the caller, which may have ended
  std::vector<Lane> lanes_;
  const std::shared_ptr<const void> token_ = std::make_shared<char>();
};

}  // namespace wg::device
