// How the timeline, on the floor above, follows calls and work.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "check/stream/operation.h"
#include "device/status.h"

namespace wg::engine {
struct KernelInfo;
}

namespace wg::device {

class Call;
struct CopyWork;
struct FillWork;
struct KernelWork;
struct LibraryWork;
struct LoadedKernel;
struct RecordWork;
struct Slot;
struct WaitWork;

/// A launch on a real GPU.
struct ForeignLaunch {
  uint64_t kernel_id;
  const engine::KernelInfo& kernel;
  const std::string& binary;
  std::span<const uint8_t> parameters;
};

/// Each method but `ran_slice` is called with the platform's lock.
class ActivityObserver {
 public:
  /// Null unless the run asks for a timeline, a list of launches or coverage.
  static inline ActivityObserver* installed = nullptr;

  virtual ~ActivityObserver() = default;

  virtual void call_began() = 0;
  /// `stack` is empty unless the call had a use for it.
  virtual void call_ended(Call& call, binary::HostStack stack) = 0;
  /// The call has seen that all of `clock` has run.
  virtual void host_waited(Call& call, const order::Clock& clock) = 0;
  virtual void host_acted(const check::Operation& operation) = 0;

  // Just before the work takes its place.
  virtual void describe(Slot& slot, const KernelWork& work) = 0;
  virtual void describe(Slot& slot, const ForeignLaunch& work) = 0;
  virtual void describe(Slot& slot, const CopyWork& work) = 0;
  virtual void describe(Slot& slot, const FillWork& work) = 0;
  virtual void describe(Slot& slot, const LibraryWork& work) = 0;
  virtual void describe(Slot& slot, const RecordWork& work) = 0;
  virtual void describe(Slot& slot, const WaitWork& work) = 0;

  virtual void enqueued(const check::Operation& operation) = 0;
  virtual void started(const check::Operation& operation) = 0;
  virtual void ended(const check::Operation& operation) = 0;
  /// When it really ran on a GPU, in nanoseconds of CLOCK_MONOTONIC.
  virtual void timed(const check::Operation& operation, int64_t start, int64_t end) = 0;

  virtual void loaded(const std::vector<std::string>& units) = 0;
  virtual void ran_slice(const LoadedKernel& kernel) = 0;
};

template <class Work>
void tell_observer(Slot& slot, const Work& work) {
  if (ActivityObserver::installed != nullptr) ActivityObserver::installed->describe(slot, work);
}

}  // namespace wg::device
