// Host writes to registered memory that a pending copy reads.
//
// Only some of that memory can be protected, and only at times: see registered_pages.h. So the source of each
// asynchronous copy is also hashed when the copy runs, and again when the host waits for it or copies from it anew.
#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "check/stream/stream_check.h"
#include "device/model/listener.h"
#include "device/model/work.h"

namespace wg::device {

class RegisteredSources final : public Listener {
 public:
  explicit RegisteredSources(check::StreamCheck& stream_check) : stream_check_(stream_check) {}

  void describe(Submission& submission, const CopyWork& work) override;
  void enqueued(const check::Command& command) override;
  void touched(const check::CommandPtr& command, const Touched& what) override;
  void kernel_ran(const check::CommandPtr& command, check::Footprint* footprint, bool stalled) override;
  void ended(const check::Command& command) override { copies_.erase(command.sequence); }
  void freed(const check::CommandPtr& /*command*/, const memory::Allocation& allocation) override {
    drop(allocation.id);
  }
  void host_will_learn(const check::StreamClock& clock) override;
  void raced(const check::Command& one, const check::Command& other, const report::Finding& finding) override;

 private:
  struct Source {
    check::MemorySpan span;
    check::CommandStamp copy;
    uint64_t hash = 0;
    bool reported = false;
  };

  void verify(const Source& source);

  /// The device writes to the allocation, or it is unregistered, so a change no longer points to the host.
  void drop(uint64_t allocation_id);

  check::StreamCheck& stream_check_;
  bool expects_copy_ = false;  // the copy that is being enqueued reads registered memory
  std::set<uint64_t> copies_;  // the sequence numbers of such copies, until they have run
  std::vector<Source> sources_;
};

}  // namespace wg::device
