// Finds ranks that wait for each other, across communicators.
//
// A process is stuck if all its device work waits, a thread of its own waits for that work, and no thread computes or
// sleeps. It then says on its card, a file that the other ranks can read, what it waits in and for whom. If all the
// processes that it waits for are stuck too, and all that those wait for, and stay so, nothing can release them.
//
// A rank that waits outside CUDA, as for a socket, is never called stuck.
#pragma once

#include <optional>
#include <vector>

#include "preload/libraries/nccl/world.h"
#include "report/finding.h"
#include "support/function_ref.h"

namespace wg::preload::libraries::nccl {

RemoteFile own_card();

/// An operation that other ranks may keep waiting. Only the executor's thread uses these.
class Waiter {
 public:
  Waiter();
  Waiter(const Waiter&) = delete;
  Waiter& operator=(const Waiter&) = delete;

  /// The cards of those ranks.
  virtual std::vector<RemoteFile> awaited() const = 0;
  virtual report::Site site() const = 0;
  /// A deadlock has been reported.
  virtual void give_up() = 0;

 protected:
  ~Waiter();
};

/// Call it while an operation waits. If there is a deadlock, it reports that and makes every Waiter give up.
void look_for_deadlock();

}  // namespace wg::preload::libraries::nccl
