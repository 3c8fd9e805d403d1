// Vector clocks for the order of commands that the host enqueues.
//
// A clock has an entry for each chain, and a chain is any chain of commands that are ordered one after the other.
// Chains are not tied to streams: a command continues whichever chain it is already ordered after. So clocks grow with
// the work that is concurrent at one time, not with the streams and graph branches that a program has ever made.
// Whenever all work is known to have ended, a new epoch can begin, which comes after all of it and has no chains yet.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace wg::check {

/// A place on a chain. Ticks count from 1, so every clock covers the default stamp.
struct CommandStamp {
  uint32_t chain = 0;
  uint32_t epoch = 0;
  uint64_t tick = 0;

  friend bool operator==(CommandStamp, CommandStamp) = default;
};

/// A set of commands that holds, with each, all that came before it.
class StreamClock {
 public:
  StreamClock() = default;
  /// All of the earlier epochs, and nothing of this one.
  explicit StreamClock(uint32_t epoch) : epoch_(epoch) {}

  uint32_t epoch() const { return epoch_; }
  uint64_t operator[](uint32_t chain) const { return chain < ticks_.size() ? ticks_[chain] : 0; }
  uint32_t chains() const { return static_cast<uint32_t>(ticks_.size()); }

  bool covers(CommandStamp stamp) const {
    return epoch_ != stamp.epoch ? epoch_ > stamp.epoch : (*this)[stamp.chain] >= stamp.tick;
  }
  bool covers(const StreamClock& other) const;

  void add(CommandStamp stamp);
  /// Takes out the newest stamp of a chain, after which nothing in the clock may come.
  void remove(CommandStamp stamp) { ticks_[stamp.chain] = stamp.tick - 1; }
  void join(const StreamClock& other);
  /// Keeps only what `other` covers too.
  void meet(const StreamClock& other);

 private:
  uint32_t epoch_ = 0;
  std::vector<uint64_t> ticks_;
};

/// Hands out stamps.
class Chains {
 public:
  /// The chain of what the host does itself. `append` never continues it.
  static constexpr uint32_t kHost = 0;

  /// A stamp for a new command that comes after all of `clock`, to which it is added. It lies `ticks` after its
  /// chain's last.
  CommandStamp append(StreamClock& clock, uint64_t ticks = 1);

  /// Every later command will come after all earlier ones. Returns the clock that says just that.
  StreamClock begin_epoch() { return tips_ = StreamClock(tips_.epoch() + 1); }

  /// Every stamp that `append` has handed out.
  const StreamClock& tips() const { return tips_; }

 private:
  StreamClock tips_;
};

}  // namespace wg::check
