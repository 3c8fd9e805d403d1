#include "check/order/clock.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <vector>

namespace wg::check {

/// One block of memory: a leaf's entries follow it, by actor and the latest first. No lane stands twice.
struct Clock::Node {
  static Node* make(uint64_t prefix, uint64_t bit, uint32_t floor, std::span<const Entry> entries) {
    // Each thread takes a range of serial numbers at a time.
    constexpr uint64_t kRange = 1 << 20;
    static std::atomic<uint64_t> ranges = 1;
    thread_local uint64_t serial = 0;
    if (serial % kRange == 0) serial = ranges++ * kRange;
    auto* node = new (operator new(sizeof(Node) + entries.size_bytes()))
        Node{1, floor, static_cast<uint32_t>(entries.size()), serial++, prefix, bit};
    std::ranges::copy(entries, reinterpret_cast<Entry*>(node + 1));
    return node;
  }

  static Tree branch(uint64_t prefix, uint64_t bit, Tree low, Tree high) {
    Node* node = make(prefix, bit, 0, {});
    node->low = std::move(low);
    node->high = std::move(high);
    return Tree(node);
  }

  std::span<const Entry> entries() const { return {reinterpret_cast<const Entry*>(this + 1), entry_count}; }
  bool spans(uint64_t key) const { return (key & ~(2 * bit - 1)) == prefix; }

  std::atomic<uint32_t> references;
  uint32_t floor, entry_count;
  uint64_t serial;  // never used again
  uint64_t prefix;  // a leaf's block
  uint64_t bit;     // where the two sides part; 0 for a leaf
  Tree low, high;
};

void Clock::Tree::retain(Node* node) { node->references.fetch_add(1, std::memory_order_relaxed); }

void Clock::Tree::release(Node* node) {
  // Nobody can copy a reference that is the only one, so that needs no locked instruction.
  if (node->references.load(std::memory_order_acquire) != 1 && node->references.fetch_sub(1) != 1) return;
  node->~Node();
  operator delete(node);
}

namespace {

constexpr auto kComesFirst = [](const Clock::Entry& a, const Clock::Entry& b) {
  return (uint64_t{a.actor} << 32 | ~a.time) < (uint64_t{b.actor} << 32 | ~b.time);
};

/// Drops from sorted entries what the floor or a later entry implies, and returns those that are left.
std::span<Clock::Entry> normalise(std::span<Clock::Entry> entries, uint32_t floor) {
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
  return entries.first(kept);
}

std::vector<Clock::Entry>& spare_entries() {
  thread_local std::vector<Clock::Entry> entries;
  return entries;
}

}  // namespace

Clock::Clock(uint64_t block, uint32_t floor, std::span<const Entry> entries) {
  std::vector<Entry>& sorted = spare_entries();
  sorted.assign(entries.begin(), entries.end());
  std::ranges::sort(sorted, kComesFirst);
  root_ = Tree(Node::make(block, 0, floor, normalise(sorted, floor)));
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
  const std::span<const Entry> entries = leaf->entries();
  engine::LaneMask lanes = 0;
  for (auto entry = std::ranges::lower_bound(entries, actor, {}, &Entry::actor);
       entry != entries.end() && entry->actor == actor && entry->time > time; ++entry) {
    lanes |= entry->lanes;
  }
  return lanes;
}

Clock Clock::renamed(uint64_t from, uint64_t to) const {
  const Node* leaf = find(from);
  return leaf == nullptr ? Clock() : Clock(to, leaf->floor, leaf->entries());
}

struct Clock::Merged {
  const Node* node() const { return (kept != nullptr ? *kept : made).get(); }
  Tree take() && {
    if (kept != nullptr) return *kept;
    return std::move(made);
  }

  const Tree* kept = nullptr;
  Tree made;
};

/// At a barrier of the whole grid, every block joins nearly the same two trees, which differ in all their leaves. So a
/// thread remembers the large pairs of which one has turned out to know all that the other does.
class Clock::Merger {
 public:
  Merged merge(const Tree& a, const Tree& b) {
    const Node *x = a.get(), *y = b.get();
    if (x == y) return {&a};
    if (x->bit < y->bit) return merge(b, a);
    const bool aligned = x->bit == y->bit && x->prefix == y->prefix;
    if (aligned && x->bit == 0) return merge_leaves(a, b);
    if (!aligned && (x->bit == y->bit || !x->spans(y->prefix))) {
      const uint64_t bit = std::bit_floor(x->prefix ^ y->prefix);
      const bool a_is_low = (x->prefix & bit) == 0;
      return {.made = Node::branch(x->prefix & ~(2 * bit - 1), bit, a_is_low ? a : b, a_is_low ? b : a)};
    }
    if (!aligned) {
      const bool goes_high = (y->prefix & x->bit) != 0;
      return joined(a, nullptr, goes_high ? Merged{&x->low} : merge(x->low, b),
                    goes_high ? merge(x->high, b) : Merged{&x->high});
    }
    Cover& cover = covers()[(x->serial ^ y->serial) * 0x9e3779b97f4a7c15 >> (64 - kLogCovers)];
    if (cover == Cover{x->serial, y->serial}) return {&a};
    if (cover == Cover{y->serial, x->serial}) return {&b};
    const uint64_t before = leaves_;
    Merged merged = joined(a, &b, merge(x->low, y->low), merge(x->high, y->high));
    if (merged.kept != nullptr && leaves_ - before >= kWorthRemembering)
      cover = merged.kept == &a ? Cover{x->serial, y->serial} : Cover{y->serial, x->serial};
    return merged;
  }

 private:
  /// The first of these nodes covers the second.
  using Cover = std::pair<uint64_t, uint64_t>;
  static constexpr unsigned kLogCovers = 11;
  static constexpr uint64_t kWorthRemembering = 4;

  static std::vector<Cover>& covers() {
    thread_local std::vector<Cover> all(1U << kLogCovers);
    return all;
  }

  /// Everybody picks the same one of two equal nodes, so that copies die out and later joins find them shared.
  static Merged one_of(const Tree& a, bool is_a, const Tree& b, bool is_b) {
    return {is_a && (!is_b || a.get()->serial < b.get()->serial) ? &a : &b};
  }

  /// A node like `a` with these two sides. `b` is null unless it is in the same place.
  static Merged joined(const Tree& a, const Tree* b, Merged low, Merged high) {
    const auto has_sides = [&](const Tree& tree) {
      return tree.get()->low.get() == low.node() && tree.get()->high.get() == high.node();
    };
    const bool is_a = has_sides(a), is_b = b != nullptr && has_sides(*b);
    if (is_a || is_b) return one_of(a, is_a, is_b ? *b : a, is_b);
    return {.made = Node::branch(a.get()->prefix, a.get()->bit, std::move(low).take(), std::move(high).take())};
  }

  Merged merge_leaves(const Tree& a, const Tree& b) {
    ++leaves_;
    const Node *x = a.get(), *y = b.get();
    const uint32_t floor = std::max(x->floor, y->floor);
    std::vector<Entry>& room = spare_entries();
    room.resize(std::max<size_t>(room.size(), x->entry_count + y->entry_count));
    const Entry* const end = std::ranges::merge(x->entries(), y->entries(), room.data(), kComesFirst).out;
    const std::span<const Entry> entries = normalise({room.data(), static_cast<size_t>(end - room.data())}, floor);
    const bool is_a = floor == x->floor && std::ranges::equal(entries, x->entries());
    const bool is_b = floor == y->floor && std::ranges::equal(entries, y->entries());
    if (is_a || is_b) return one_of(a, is_a, b, is_b);
    return {.made = Tree(Node::make(x->prefix, 0, floor, entries))};
  }

  uint64_t leaves_ = 0;  // that have been merged
};

void Clock::merge(const Clock& other) {
  Merged merged = root_ ? Merger().merge(root_, other.root_) : Merged{&other.root_};
  if (merged.kept != &root_) root_ = std::move(merged).take();
}

}  // namespace wg::check
