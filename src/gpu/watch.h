// Follows the launches of one context until they have run, and judges what they have done to memory.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <vector>

#include "gpu/driver.h"
#include "gpu/pending_launch.h"
#include "gpu/sentinel.h"

namespace wg::gpu {

class Watch {
 public:
  /// What some sentinels in a row look at, and the launches just before them.
  struct Batch {
    uint32_t first_serial = 0, last_serial = 0;
    std::vector<PendingLaunch> launches;
    std::vector<Canary> canaries;
    binary::HostStack stack;  // of the call that sent it
  };

  /// Gives the batch its serials. The result launches its sentinels, and is called without the lock.
  std::function<CUresult()> add(CUstream stream, uint64_t stream_id, Batch batch);

  /// Reports what the sentinels have found, and lets go of the launches that have run.
  void poll();
  bool idle() const { return pending_.empty(); }
  /// `noticed` is the call that failed.
  void report_fault(CUresult result, binary::HostStack noticed);

  std::vector<BufferPtr> uninspected;  // freed in a stream, with canaries that no sentinel has looked at since

 private:
  void judge(const Sentinel::Hit& hit);

  Sentinel sentinel_;
  uint32_t serial_ = 0;
  std::map<uint64_t, std::deque<Batch>> pending_;  // by stream; none is empty
};

}  // namespace wg::gpu
