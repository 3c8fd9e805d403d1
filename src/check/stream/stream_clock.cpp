#include "check/stream/stream_clock.h"

#include <algorithm>

namespace wg::check {

bool StreamClock::covers(const StreamClock& other) const {
  if (epoch_ != other.epoch_) return epoch_ > other.epoch_;
  for (uint32_t chain = 0; chain < other.chains(); ++chain) {
    if ((*this)[chain] < other.ticks_[chain]) return false;
  }
  return true;
}

void StreamClock::add(CommandStamp stamp) {
  if (stamp.epoch < epoch_) return;
  if (stamp.epoch > epoch_) *this = StreamClock(stamp.epoch);
  if (ticks_.size() <= stamp.chain) ticks_.resize(stamp.chain + 1);
  ticks_[stamp.chain] = std::max(ticks_[stamp.chain], stamp.tick);
}

void StreamClock::join(const StreamClock& other) {
  if (other.epoch_ < epoch_) return;
  if (other.epoch_ > epoch_) *this = StreamClock(other.epoch_);
  if (chains() < other.chains()) ticks_.resize(other.chains());
  for (uint32_t chain = 0; chain < other.chains(); ++chain)
    ticks_[chain] = std::max(ticks_[chain], other.ticks_[chain]);
}

void StreamClock::meet(const StreamClock& other) {
  if (other.epoch_ > epoch_) return;
  if (other.epoch_ < epoch_) *this = other;
  for (uint32_t chain = 0; chain < chains(); ++chain) ticks_[chain] = std::min(ticks_[chain], other[chain]);
}

CommandStamp Chains::append(StreamClock& clock, uint64_t ticks) {
  clock.join(StreamClock(tips_.epoch()));
  uint32_t chain = kHost + 1;
  while (clock[chain] != tips_[chain]) ++chain;
  const CommandStamp stamp{chain, tips_.epoch(), tips_[chain] + ticks};
  tips_.add(stamp);
  clock.add(stamp);
  return stamp;
}

}  // namespace wg::check
