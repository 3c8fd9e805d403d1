#include "timeline/frontier.h"

#include <algorithm>
#include <utility>

namespace wg::timeline {
namespace {

/// For a host that never waits. An arrow from further back is lost.
constexpr size_t kLongestChain = 1 << 18;

}  // namespace

void Frontier::add(Entry entry) {
  if (std::exchange(epoch_, entry.stamp.epoch) != entry.stamp.epoch) chains_.clear();
  if (chains_.size() <= entry.stamp.chain) chains_.resize(entry.stamp.chain + 1);
  std::deque<Entry>& chain = chains_[entry.stamp.chain];
  if (chain.size() == kLongestChain) chain.pop_front();
  chain.push_back(std::move(entry));
}

std::vector<const Frontier::Entry*> Frontier::last_in(const check::StreamClock& clock,
                                                      const check::StreamClock& known) const {
  std::vector<const Entry*> newest;
  for (const std::deque<Entry>& chain : chains_) {
    const auto end = std::ranges::partition_point(chain, [&](const Entry& entry) { return clock.covers(entry.stamp); });
    if (end != chain.begin() && !known.covers(end[-1].stamp)) newest.push_back(&end[-1]);
  }
  std::ranges::sort(newest, std::greater(), &Entry::id);
  std::vector<const Entry*> last;
  check::StreamClock implied(epoch_);
  for (const Entry* entry : newest) {
    if (implied.covers(entry->stamp)) continue;
    implied.join(entry->clock);
    last.push_back(entry);
  }
  return last;
}

void Frontier::forget(const check::StreamClock& clock) {
  for (std::deque<Entry>& chain : chains_) {
    while (!chain.empty() && clock.covers(chain.front().stamp)) chain.pop_front();
  }
}

}  // namespace wg::timeline
