// Follows the launches of one context until they have run, and judges what they have done to memory.
#pragma once

#include <deque>
#include <map>
#include <vector>

#include "gpu/sentinel.h"
#include "gpu/suspect.h"
#include "gpu/visit.h"

namespace wg::gpu {

class Watch {
 public:
  explicit Watch(device::Platform& platform) : platform_(platform) {}

  /// Call it when the launches, of one call, are in the stream. `clock` holds them. `traps` are freed bytes that they
  /// must not have written.
  void follow(Visit& visit, const GpuStream& stream, std::vector<Suspect> launches, const order::Clock& clock,
              std::vector<Canary> traps);

  // A kernel may reach a buffer that its arguments do not name, so each is looked at once more when it is freed.
  /// Nothing may be using the buffers.
  void inspect_now(Visit& visit, GpuContext& context, const std::vector<BufferPtr>& buffers);
  /// It has been freed in the stream.
  void inspect_later(Visit& visit, const GpuStream& stream, const BufferPtr& buffer);
  std::vector<BufferPtr> take_uninspected() { return std::exchange(uninspected_, {}); }

  /// Reports what the sentinels have found, and lets go of the launches that have run.
  void poll();
  bool idle() const { return pending_.empty(); }
  /// `noticed` is the call that failed.
  void report_fault(CUresult result, binary::HostStack noticed);

 private:
  /// What some sentinels in a row look at, and the launches just before them.
  struct Batch {
    uint32_t first_serial = 0, last_serial = 0;
    std::vector<Suspect> launches;
    std::vector<Canary> canaries;
    binary::HostStack stack;  // of the call that sent it
  };

  void send(Visit& visit, CUstream stream, uint64_t stream_id, Batch batch);
  void judge(const Sentinel::Hit& hit);

  device::Platform& platform_;
  Sentinel sentinel_;
  uint32_t serial_ = 0;
  std::map<uint64_t, std::deque<Batch>> pending_;  // by stream; none is empty
  std::vector<BufferPtr> uninspected_;
};

}  // namespace wg::gpu
