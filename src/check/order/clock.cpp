#include "check/order/clock.h"

#include <algorithm>
#include <bit>

namespace wg::check {

struct Clock::Node {
  uint64_t prefix = 0;  // a leaf's block
  uint64_t bit = 0;     // where the two sides part; 0 for a leaf
  Tree low, high;
  uint32_t floor = 0;
  std::vector<Entry> entries;  // by actor, latest first; no lane stands twice

  bool spans(uint64_t key) const { return (key & ~(2 * bit - 1)) == prefix; }
};

namespace {

bool comes_first(const Clock::Entry& a, const Clock::Entry& b) {
  return a.actor != b.actor ? a.actor < b.actor : a.time > b.time;
}

/// Drops from sorted entries what the floor or a later entry implies.
void normalise(std::vector<Clock::Entry>& entries, uint32_t floor) {
  size_t kept = 0;
  engine::LaneMask seen = 0;
  for (Clock::Entry entry : entries) {
    const bool same_actor = kept != 0 && entries[kept - 1].actor == entry.actor;
    if (!same_actor) seen = 0;
    entry.lanes &= ~seen;
    if (entry.lanes == 0 || entry.time <= (entry.actor < engine::kWarpSize ? floor : 0)) continue;
    seen |= entry.lanes;
    if (same_actor && entries[kept - 1].time == entry.time) {
      entries[kept - 1].lanes |= entry.lanes;
    } else {
      entries[kept++] = entry;
    }
  }
  entries.resize(kept);
}

}  // namespace

Clock::Clock(uint64_t block, uint32_t floor, std::vector<Entry> entries) {
  std::ranges::sort(entries, comes_first);
  normalise(entries, floor);
  root_ = std::make_shared<Node>(Node{.prefix = block, .floor = floor, .entries = std::move(entries)});
}

const Clock::Node* Clock::find(uint64_t block) const {
  const Node* node = root_.get();
  while (node != nullptr && node->bit != 0) node = ((block & node->bit) != 0 ? node->high : node->low).get();
  return node != nullptr && node->prefix == block ? node : nullptr;
}

engine::LaneMask Clock::find_lanes(uint64_t block, Actor actor, uint32_t time) const {
  const Node* leaf = find(block);
  if (leaf == nullptr) return 0;
  if ((actor < engine::kWarpSize && time < leaf->floor) || leaf->floor == kEnded) return engine::kAllLanes;
  engine::LaneMask lanes = 0;
  for (auto entry = std::ranges::lower_bound(leaf->entries, actor, {}, &Entry::actor);
       entry != leaf->entries.end() && entry->actor == actor && entry->time > time; ++entry) {
    lanes |= entry->lanes;
  }
  return lanes;
}

Clock Clock::renamed(uint64_t from, uint64_t to) const {
  const Node* leaf = find(from);
  return leaf == nullptr ? Clock() : Clock(to, leaf->floor, leaf->entries);
}

Clock::Tree Clock::merge_leaves(const Tree& a, const Tree& b) {
  thread_local std::vector<Entry> entries;
  const uint32_t floor = std::max(a->floor, b->floor);
  entries.resize(a->entries.size() + b->entries.size());
  std::ranges::merge(a->entries, b->entries, entries.begin(), comes_first);
  normalise(entries, floor);
  const bool is_a = floor == a->floor && entries == a->entries;
  const bool is_b = floor == b->floor && entries == b->entries;
  // Everybody picks the same one of two equal nodes, so that copies die out and later joins find them shared.
  if (is_a && is_b) return std::min(a, b);
  if (is_a || is_b) return is_a ? a : b;
  return std::make_shared<Node>(Node{.prefix = a->prefix, .floor = floor, .entries = entries});
}

Clock::Tree Clock::merge(const Tree& a, const Tree& b) {
  if (!a || a == b) return b;
  if (a->bit < b->bit) return merge(b, a);
  const bool aligned = a->bit == b->bit && a->prefix == b->prefix;
  if (aligned && a->bit == 0) return merge_leaves(a, b);
  if (!aligned && (a->bit == b->bit || !a->spans(b->prefix))) {
    const uint64_t bit = std::bit_floor(a->prefix ^ b->prefix);
    const bool a_is_low = (a->prefix & bit) == 0;
    return std::make_shared<Node>(Node{a->prefix & ~(2 * bit - 1), bit, a_is_low ? a : b, a_is_low ? b : a});
  }
  const bool goes_high = (b->prefix & a->bit) != 0;
  Tree low = aligned ? merge(a->low, b->low) : goes_high ? a->low : merge(a->low, b);
  Tree high = aligned ? merge(a->high, b->high) : goes_high ? merge(a->high, b) : a->high;
  const bool is_a = low == a->low && high == a->high;
  const bool is_b = aligned && low == b->low && high == b->high;
  if (is_a && is_b) return std::min(a, b);
  if (is_a || is_b) return is_a ? a : b;
  return std::make_shared<Node>(Node{a->prefix, a->bit, std::move(low), std::move(high)});
}

}  // namespace wg::check
