// Follows the launches of one context until they have run, and judges what they have done to memory.
#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <map>
#include <vector>

#include "device/model/stream.h"
#include "gpu/driver.h"
#include "gpu/pending_launch.h"
#include "gpu/sentinel.h"

namespace wg::gpu {

class Watch {
 public:
  /// What some sentinels in a row look at, and the launches just before them.
  struct Batch {
    /// Adds the brief launches to the others.
    std::vector<PendingLaunch>& all_launches();

    uint64_t number = 0;  // from 1, for those that have been open
    uint32_t first_serial = 0, last_serial = 0;
    uint32_t word = 0;  // of the sentinel, for its stream
    std::vector<PendingLaunch> launches;
    uint64_t first_brief = 0, brief_count = 0, brief_kernels = 0;  // see brief_launches.h
    std::vector<Canary> canaries;
    binary::HostStack stack;   // of the call that sent it
    check::StreamClock clock;  // all of this has run when they have
  };

  /// The batch that is still growing, after the latest work of one stream.
  struct Open {
    explicit operator bool() const { return batch.number != 0; }

    CUstream real = nullptr;
    std::shared_ptr<device::Stream> stream;
    Batch batch;
    std::vector<Slot*> slots;   // that count it as `unsent`
    check::CommandPtr stretch;  // see repeats.h
    uint64_t stretch_number = 0;
  };

  /// Gives the batch its serials. The result launches its sentinels, and is called without the lock.
  std::function<CUresult()> add(CUstream stream, uint64_t stream_id, Batch batch);

  /// Reports what the sentinels have found, and lets go of the launches that have run.
  void poll();
  bool idle() const { return pending_.empty() && !open; }
  /// `noticed` is the call that failed, and `launching` what that was about to add.
  void report_fault(CUresult result, binary::HostStack noticed, std::span<const PendingLaunch> launching);

  check::StreamClock done;  // what the sentinels and the host's waits have shown to have run
  Open open;
  std::vector<const device::Stream*> sending;  // the streams that some thread is now putting sentinels into
  std::chrono::steady_clock::time_point sent_at;
  std::vector<Slot*> uninspected;  // freed in a stream, and perhaps still in use in another

 private:
  void judge(const Sentinel::Hit& hit);

  Sentinel sentinel_;
  uint32_t serial_ = 0;
  std::map<uint64_t, std::deque<Batch>> pending_;  // by stream; none is empty
};

}  // namespace wg::gpu
