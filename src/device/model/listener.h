// The one way in which checks and tools follow the device model.
//
// The parts of the model say what happens, and do not know who listens. The subscribers are the stream check, the two
// watchers of the host's own accesses (all in host/), the timeline and the debugger. One that does not override an
// event ignores it.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "check/common/footprint.h"
#include "check/stream/history.h"
#include "check/stream/reaches.h"
#include "device/model/stream.h"
#include "device/model/work.h"

namespace wg::engine {
struct KernelInfo;
}

namespace wg::device {

/// A launch on a real GPU.
struct ForeignLaunch {
  uint64_t kernel_id;
  const engine::KernelInfo& kernel;
  const std::string& binary;
  std::span<const uint8_t> parameters;
};

/// The bytes that a copy, a fill, a routine, or a write of a value or a wait for one has used.
struct Touched {
  std::vector<check::MemorySpan> spans;  // what it read comes first, for a copy
  bool changed_nothing = false;          // it wrote what was there already
  bool carried_out = false;              // false if some of its memory was freed or out of bounds
};

/// Each event but `ran_slice` comes with the device lock held.
class Listener {
 public:
  virtual ~Listener() = default;

  // The host.

  virtual void call_began() {}
  /// The stack is empty unless the call had a use for it.
  virtual void call_ended(Call& /*call*/, binary::HostStack /*stack*/) {}
  /// The call has seen that all of the clock has run.
  virtual void host_waited(Call& /*call*/, const check::StreamClock& /*clock*/) {}
  /// The host is about to be ordered after the clock, by a call or by a host function.
  virtual void host_will_learn(const check::StreamClock& /*clock*/) {}
  /// It now is, and this is all that it knows.
  virtual void host_learned(const check::StreamClock& /*host*/) {}
  /// It has freed or accessed memory itself, in no stream.
  virtual void host_acted(const check::Command& /*command*/) {}

  // Work, just before it takes its place. If it becomes a command, that is the next to be `enqueued`.

  virtual void describe(Submission& /*submission*/, const KernelWork& /*work*/) {}
  virtual void describe(Submission& /*submission*/, const ForeignLaunch& /*work*/) {}
  virtual void describe(Submission& /*submission*/, const CopyWork& /*work*/) {}
  virtual void describe(Submission& /*submission*/, const FillWork& /*work*/) {}
  virtual void describe(Submission& /*submission*/, const RoutineWork& /*work*/) {}
  virtual void describe(Submission& /*submission*/, const RecordWork& /*work*/) {}
  virtual void describe(Submission& /*submission*/, const WaitWork& /*work*/) {}

  // The life of a command, in this order. One that is skipped after a fault is only `enqueued` and `ended`.

  virtual void enqueued(const check::Command& /*command*/) {}
  virtual void started(const check::Command& /*command*/) {}
  virtual void ran_slice(const LoadedKernel& /*kernel*/) {}
  /// The footprint is null if the launch was not checked. The stream check, which hears last, takes its contents.
  /// `stalled`: it waited until something outside released it.
  virtual void kernel_ran(const check::CommandPtr& /*command*/, check::Footprint* /*footprint*/, bool /*stalled*/) {}
  virtual void touched(const check::CommandPtr& /*command*/, const Touched& /*what*/) {}
  /// In place of those two on a real GPU, where only the ranges and pointers that a call names are known.
  virtual void named(const check::CommandPtr& /*command*/, std::span<const check::Reach> /*reaches*/) {}
  virtual void ended(const check::Command& /*command*/) {}
  /// When it really ran on a GPU, in nanoseconds of CLOCK_MONOTONIC.
  virtual void timed(const check::Command& /*command*/, int64_t /*start*/, int64_t /*end*/) {}

  // Order that no clock holds, and its lack.

  /// The command may have waited for all of the clock, by means that cannot be seen.
  virtual void may_have_waited(const check::Command& /*command*/, const check::StreamClock& /*released*/) {}
  /// The host may have seen, by a flag, that the command has run.
  virtual void host_may_have_seen(const check::Command& /*command*/) {}
  /// No launch is half run, so no flag can turn up any more that orders what has been told so far.
  virtual void between_launches() {}
  /// The stream check is about to report this race.
  virtual void raced(const check::Command& /*one*/, const check::Command& /*other*/,
                     const report::Finding& /*finding*/) {}

  // Memory and code.

  /// By a call that is in no stream, or for a __managed__ variable.
  virtual void allocated(const memory::Allocation& /*allocation*/) {}
  /// No command may use it that is not ordered after this one.
  virtual void allocated_in_stream(const check::CommandPtr& /*command*/, const memory::Allocation& /*allocation*/) {}
  /// Just before the memory goes.
  virtual void freed(const check::CommandPtr& /*command*/, const memory::Allocation& /*allocation*/) {}
  virtual void loaded(const std::vector<std::string>& /*ptx_units*/) {}
};

/// For good, and only while the model starts. The newest subscriber hears of each event first.
void subscribe(Listener& listener);
const std::vector<Listener*>& listeners();

template <class Event, class... Arguments>
void notify(Event event, Arguments&&... arguments) {
  for (Listener* listener : listeners()) (listener->*event)(arguments...);
}

template <class Kind>
void announce(Submission& submission, const Kind& work) {
  for (Listener* listener : listeners()) listener->describe(submission, work);
}

}  // namespace wg::device
