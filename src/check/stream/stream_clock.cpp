#include "check/stream/stream_clock.h"

#include <algorithm>

namespace wg::check {

size_t StreamClock::place_of(uint32_t chain) const {
  // A clock that knows every chain, or all but the host's, needs no search.
  const size_t guess = entries_.empty() ? 0 : chain - entries_.front().chain;
  if (guess < entries_.size() && entries_[guess].chain == chain) return guess;
  return std::ranges::lower_bound(entries_, chain, {}, &Entry::chain) - entries_.begin();
}

bool StreamClock::covers(const StreamClock& other) const {
  if (epoch_ != other.epoch_) return epoch_ > other.epoch_;
  // The latest chains are the likeliest to be missing.
  return std::all_of(other.entries_.rbegin(), other.entries_.rend(),
                     [&](Entry entry) { return (*this)[entry.chain] >= entry.tick; });
}

void StreamClock::add(CommandStamp stamp) {
  if (stamp.epoch < epoch_) return;
  if (stamp.epoch > epoch_) *this = StreamClock(stamp.epoch);
  const auto entry = entries_.begin() + static_cast<ptrdiff_t>(place_of(stamp.chain));
  if (entry != entries_.end() && entry->chain == stamp.chain) {
    entry->tick = std::max(entry->tick, stamp.tick);
  } else {
    entries_.insert(entry, {stamp.chain, stamp.tick});
  }
}

void StreamClock::join(const StreamClock& other) {
  if (other.epoch_ < epoch_ || &other == this) return;
  if (other.epoch_ > epoch_ || entries_.empty()) {
    *this = other;
    return;
  }
  std::vector<Entry> missing;
  for (const Entry entry : other.entries_) {
    const size_t place = place_of(entry.chain);
    if (place == entries_.size()) {
      entries_.push_back(entry);
    } else if (entries_[place].chain == entry.chain) {
      entries_[place].tick = std::max(entries_[place].tick, entry.tick);
    } else {
      missing.push_back(entry);
    }
  }
  if (missing.empty()) return;
  const auto added = entries_.insert(entries_.end(), missing.begin(), missing.end());
  std::ranges::inplace_merge(entries_, added, {}, &Entry::chain);
}

void StreamClock::meet(const StreamClock& other) {
  if (other.epoch_ > epoch_) return;
  if (other.epoch_ < epoch_) *this = other;
  for (Entry& entry : entries_) entry.tick = std::min(entry.tick, other[entry.chain]);
  std::erase_if(entries_, [](Entry entry) { return entry.tick == 0; });
}

CommandStamp Chains::append(StreamClock& clock, uint64_t ticks) {
  clock.join(StreamClock(tips_.epoch()));
  const auto is_tip = [&](StreamClock::Entry entry) {
    return entry.chain != kHost && entry.tick == tips_[entry.chain];
  };
  const auto continued = std::ranges::find_if(clock.entries(), is_tip);
  const uint32_t chain =
      continued != clock.entries().end() ? continued->chain : static_cast<uint32_t>(kHost + 1 + tips_.entries().size());
  const CommandStamp stamp{chain, tips_.epoch(), tips_[chain] + ticks};
  tips_.add(stamp);
  clock.add(stamp);
  return stamp;
}

}  // namespace wg::check
