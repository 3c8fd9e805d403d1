// The order that flags in memory give, beside that of the clocks.
//
// When one command writes a flag that another reads, all that came before the writer is handed over. Of a kernel's own
// accesses, only those are handed over that a flag followed, and only those receive that followed the reading of one.
// Footprint::Phase says which these are. A kernel's write reaches another device only if some flag that leads there
// from its own device was set by a launch with a fence of system scope.
#pragma once

#include <cstdint>
#include <vector>

#include "check/stream/history.h"

namespace wg::check {

/// Why a flag that passes between two commands does not order two of their accesses.
enum class FlagFault : uint8_t {
  kNone,
  kUnfenced,
  kAfterSetting,
  kBeforeReading,
  kOtherFlag,
  kOtherLane,
  // These arise only between devices.
  kNoSystemRelease,
  kNoSystemAcquire,
  kNarrowFlag,  // the two accesses are to the flag itself, and one of them lacks system scope
  kLostSignal,  // one of them clears the flag, and the other raises it
};

class HandOffs {
 public:
  /// Some accesses of a command. By default, those that take part in every hand-off.
  struct End {
    const Command* command = nullptr;
    Footprint::Phase phase{};
  };

  /// Whatever comes after `acquirer`, and was enqueued after `sequence`, also comes after all of `released`.
  void add(CommandStamp acquirer, uint64_t sequence, const StreamClock& released);
  /// The same for a flag that `writer` sets.
  void add(CommandStamp acquirer, uint64_t sequence, const Accessor& writer);

  /// In either direction, by clocks or by flags.
  bool ordered(End one, End other) const;
  FlagFault fault_between(End one, End other) const;

  /// Drops those that tell no more than `settled`.
  void settle(const StreamClock& settled);
  /// A host that only ever polls flags never settles anything. The oldest hand-offs then become one that all acquire.
  void limit();

 private:
  struct Known {
    StreamClock whole;     // every access of these commands
    StreamClock partly;    // these too, and the released accesses of some more
    uint64_t flushed = 0;  // bit d: a flag from device d followed a fence of system scope

    void join(const Known& other);
  };

  struct HandOff {
    CommandStamp acquirer;
    uint64_t sequence = 0;
    Known released;
  };

  void merge(HandOff fresh);
  Known known_to(End end) const;
  bool precedes(End from, End to) const;

  std::vector<HandOff> all_;
};

}  // namespace wg::check
