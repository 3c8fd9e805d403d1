// The race shadow: for every byte, the accesses that a later one may have to be ordered with.
//
// A cell holds the number of the newest access to its bytes, and each access links to the history that it found there.
// One record serves all the bytes of a warp's access that had the same history, so a coalesced or shaped access costs
// one record, and a page's cells are as wide as its accesses allow: 128 bytes at first, single bytes if need be.
// Nothing is evicted; `compact` drops only what a newer record implies.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "check/order/block_order.h"
#include "check/race/shapes.h"
#include "engine/simt/events.h"

namespace wg::check {

using RecordId = uint32_t;  // 0: no history

struct Record {
  /// A `pattern` below the first of these is the log2 of a lane's bytes, each lane's following those of the one before.
  /// With kNotLinear, all lanes touch all bytes. From the second on, it counts the shapes of shapes.h.
  static constexpr uint32_t kNotLinear = 15, kFirstShape = 16;

  uint32_t block, time;
  engine::Site site;
  LaneMask lanes;
  RecordId next;
  RecordId skip;                       // the newest record behind it that is not compatible with it
  uint32_t base : Shape::kOffsetBits;  // unless it is kNotLinear, the low bits of the first lane's offset
  uint32_t pattern : 32 - Shape::kOffsetBits;
  Actor actor;
  engine::Scope scope : 4;
  engine::Trait trait : 4;
  engine::Use use : 2;
  bool strong : 1;
  bool wide : 1;      // strong, at a scope that includes everybody who can reach the memory
  bool covers : 1;    // everything behind it happened before it
  bool sealed : 1;    // with the compatible ones behind it, it already conflicts with whatever one more like it would
  bool differed : 1;  // it raced with a write of another value
  bool valued : 1;    // a plain store of registers, whose value can be compared

  Stamp stamp() const { return {block, time, actor}; }
  bool reads() const { return use == engine::Use::kRead; }

  bool is_shaped() const { return pattern >= kFirstShape; }

  /// The lanes that touch the byte at `offset`, unless it is shaped.
  LaneMask lanes_at(uint32_t offset) const {
    if (pattern == kNotLinear) return lanes;
    return engine::lane_bit(engine::first_lane(lanes) + (((offset - base) & Shape::kOffsetMask) >> pattern));
  }

  /// Compatible accesses never race with each other, so a walk can jump over a whole run of them.
  bool is_compatible(const Record& other) const {
    if (strong != other.strong || wide != other.wide) return false;
    return strong ? wide || block == other.block : reads() && other.reads();
  }

  /// The same lanes do the same to the same bytes.
  bool repeats(const Record& other) const {
    return actor == other.actor && block == other.block && lanes == other.lanes && use == other.use &&
           base == other.base && pattern == other.pattern && strong == other.strong && scope == other.scope &&
           trait == other.trait;
  }

  template <class Store>
  void link_to(RecordId older, const Store& store) {
    next = older;
    skip = store.holds(older) && is_compatible(store[older]) ? store[older].skip : older;
  }
};
static_assert(sizeof(Record) == 32 && Record::kFirstShape + ShapeTable::kMost <= 1U << (32 - Shape::kOffsetBits));

struct CellPage {
  static constexpr uint8_t kWidestShift = 7;

  RecordId* cells = nullptr;
  uint16_t bytes = 0;
  uint8_t shift = kWidestShift;

  size_t count(uint8_t at_shift) const { return (size_t{bytes} + (size_t{1} << at_shift) - 1) >> at_shift; }
  std::span<RecordId> all() const { return {cells, cells == nullptr ? 0 : count(shift)}; }

  /// Makes sure that cells start at both offsets. `allocate(n)` gives room for n cells.
  template <class Allocate>
  void split_at(uint32_t first, uint32_t end, Allocate allocate) {
    if (cells == nullptr || ((first | end) & ((1U << shift) - 1)) != 0) [[unlikely]]
      refine(static_cast<uint8_t>(std::countr_zero(first | (end == bytes ? 0 : end) | 1U << shift)), allocate);
  }

  template <class Allocate>
  [[gnu::noinline]] void refine(uint8_t needed, Allocate allocate) {
    if (cells != nullptr && needed == shift) return;
    RecordId* finer = allocate(count(needed));
    for (size_t i = 0; i < count(needed); ++i) finer[i] = cells == nullptr ? 0 : cells[i >> (shift - needed)];
    cells = finer;
    shift = needed;
  }
};

/// Copies the histories that are still needed from one store into another.
template <class From, class To>
class Compactor {
 public:
  Compactor(const From& from, To& to) : from_(from), to_(to) {}

  void move(const CellPage& page) {
    RecordId old_head = 0, new_head = 0;
    for (RecordId& cell : page.all()) {
      if (cell != old_head) new_head = move(old_head = cell);
      cell = new_head;
    }
  }

 private:
  /// How far back a record is compared with newer ones. A block's warps take turns, so repeats lie close together.
  static constexpr size_t kWindow = 128;

  RecordId move(RecordId head) {
    if (!from_.holds(head)) return 0;
    // The commonest, and not worth a table unless its cells lie apart.
    if (from_[head].next == 0 && !from_[head].is_shaped()) return to_.add(from_[head]);
    const auto [known, added] = heads_.try_emplace(head);
    if (!added) return known->second;
    kept_.clear();
    for (RecordId id = head; from_.holds(id); id = from_[id].next) {
      const Record& record = from_[id];
      const auto newer = std::span(kept_).last(std::min(kept_.size(), kWindow));
      if (std::ranges::none_of(newer, [&](RecordId other) { return from_[other].repeats(record); }))
        kept_.push_back(id);
      // An atomic does not race with another, which must still be compared with what lies behind it.
      if (!record.covers || record.strong) continue;
      // Whoever races with this write may write the same value, and then only the read before it would tell.
      if (from_.holds(record.next) && from_[record.next].reads()) kept_.push_back(record.next);
      break;
    }
    RecordId tail = 0;
    for (auto id = kept_.rbegin(); id != kept_.rend(); ++id) {
      RecordId& copy = copies_[uint64_t{*id} << 32 | tail];
      if (copy == 0) {
        Record record = from_[*id];
        record.link_to(tail, to_);
        copy = to_.add(record);
      }
      tail = copy;
    }
    return known->second = tail;
  }

  const From& from_;
  To& to_;
  std::vector<RecordId> kept_;
  std::unordered_map<RecordId, RecordId> heads_;
  std::unordered_map<uint64_t, RecordId> copies_;  // by the old record and its new tail, so that tails stay shared
};

}  // namespace wg::check
