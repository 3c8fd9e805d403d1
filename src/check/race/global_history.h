// The race shadow of global memory, which all workers of a launch share.
#pragma once

#include <array>
#include <cstdint>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "check/race/history.h"
#include "support/slabs.h"
#include "support/spin_lock.h"

namespace wg::check {

/// Records that stay where they are while other workers add more.
class GlobalRecords {
 public:
  /// One worker's way to add.
  class Cursor {
   public:
    explicit Cursor(GlobalRecords& records) : records_(&records) {}

    static bool holds(RecordId id) { return id != 0; }
    const Record& operator[](RecordId id) const { return records_->at(id); }
    /// Where the next record will go. One that is made there needs no copy, which would wait for all its fields.
    Record& draft() {
      if (next_ == end_) [[unlikely]] {
        next_ = records_->add_chunk();
        end_ = next_ + kChunkRecords;
      }
      return records_->at(next_);
    }
    RecordId keep_draft() { return next_++; }
    RecordId add(const Record& record) {
      draft() = record;
      return keep_draft();
    }

   private:
    GlobalRecords* records_;
    RecordId next_ = 0, end_ = 0;
  };

  size_t size() const { return slabs_.size() * kChunkRecords; }

 private:
  static constexpr RecordId kChunkRecords = Slab::kBytes / sizeof(Record);

  Record& at(RecordId id) const { return chunks_[id / kChunkRecords][id % kChunkRecords]; }
  [[gnu::noinline]] RecordId add_chunk();

  std::mutex mutex_;
  std::vector<Slab> slabs_;  // the first holds `chunks_`
  Record** chunks_ = nullptr;
};

/// Where a scattered access is the first at its bytes, their cell only marks a lane of one record for the whole access.
/// The lane gets a record of its own if another access comes there.
namespace lane_marks {

constexpr RecordId kFlag = 1U << 31, kMostRecords = kFlag / engine::kWarpSize;

constexpr RecordId make(RecordId whole, unsigned lane) { return kFlag | whole * engine::kWarpSize | lane; }
constexpr bool is_one(RecordId cell) { return (cell & kFlag) != 0; }

inline void replace_with_records(std::span<RecordId> cells, GlobalRecords::Cursor& store) {
  for (RecordId& cell : cells) {
    if (!is_one(cell)) continue;
    (store.draft() = store[(cell - kFlag) / engine::kWarpSize]).lanes = engine::lane_bit(cell % engine::kWarpSize);
    cell = store.keep_draft();
  }
}

}  // namespace lane_marks

class GlobalHistory {
 public:
  static constexpr uint32_t kPageBytes = 4096;

  /// Most pages are only read, or each thread has elements of its own in them. Plain accesses that clearly cannot race
  /// are just listed, until another comes or the list is full, and only then entered into the cells.
  struct alignas(16) Page {
    static constexpr uint16_t kLongestList = 255;
    static constexpr uint32_t kLineBytes = kPageBytes / 64;

    CellPage cells;
    /// The newest. In a listed record, `skip` holds its first byte and its end in the page, and `sealed` says that all
    /// older ones lie in earlier lines.
    RecordId listed = 0;
    uint16_t listed_count = 0;
    SpinLock lock;
    enum class Marks : uint8_t { kNone, kSome, kOver } marks = Marks::kNone;  // of lane_marks; kOver takes no more
    /// A bit for each line: it has been touched, written, and touched by accesses that do not repeat each other.
    uint64_t touched = 0, written = 0, crowded = 0;

    /// The record's bytes in the page lie from `first` to `end`. If it is shaped, its lanes are evenly spaced, with
    /// `gap` bytes between them.
    [[gnu::always_inline]] bool try_to_list(const Record& record, uint32_t first, uint32_t end,
                                            GlobalRecords::Cursor& store, uint32_t gap = 0) {
      if (cells.cells != nullptr || listed_count == kLongestList || record.strong) return false;
      const uint64_t lines = (uint64_t{2} << (end - 1) / kLineBytes) - (uint64_t{1} << first / kLineBytes);
      const RecordId bytes = first << 16 | end;
      if (((record.reads() ? written : touched) & lines) == 0) {
        crowded |= touched & lines;
      } else if (const Record& newest = store[listed];
                 (crowded & lines) != 0 || newest.skip != bytes || !has_same_owners(record, newest, 0)) {
        if (!conflicts_only_with_itself(record, first, end, store, gap)) return false;
        crowded |= touched & lines;
      }
      list(record, first, end, store).sealed = touched >> first / kLineBytes == 0;
      touched |= lines;
      if (!record.reads()) written |= lines;
      return true;
    }
    Record& list(const Record& record, uint32_t first, uint32_t end, GlobalRecords::Cursor& store) {
      Record& draft = store.draft();
      __builtin_prefetch(&draft + 16);
      if (&draft != &record) draft = record;
      draft.next = listed;
      draft.skip = first << 16 | end;
      listed = store.keep_draft();
      ++listed_count;
      return draft;
    }
    /// Whether a byte that both touch belongs to one thread, and the same in both.
    static bool has_same_owners(const Record& record, const Record& older, uint32_t gap) {
      const bool is_private = record.pattern != Record::kNotLinear || std::has_single_bit(record.lanes);
      return older.actor == record.actor && older.block == record.block && older.lanes == record.lanes &&
             older.pattern == record.pattern && ((record.base - older.base + gap) & Shape::kOffsetMask) <= 2 * gap &&
             is_private && record.actor < engine::kWarpSize && record.trait != engine::Trait::kReadOnly;
    }
    [[gnu::noinline]] bool conflicts_only_with_itself(const Record& record, uint32_t first, uint32_t end,
                                                      const GlobalRecords::Cursor& store, uint32_t gap) const;
    [[gnu::noinline]] void end_marks(GlobalRecords::Cursor& store);
    /// Empties the list, and calls `visit(record, first, end)` for each from the oldest on.
    template <class Visit>
    void take_listed(const GlobalRecords::Cursor& store, Visit visit) {
      std::array<RecordId, kLongestList> ids;
      size_t count = 0;
      for (; listed != 0; listed = store[listed].next) ids[count++] = listed;
      listed_count = 0;
      while (count != 0) {
        Record record = store[ids[--count]];
        const RecordId bytes = record.skip;
        record.next = record.skip = 0;
        record.sealed = false;
        visit(record, bytes >> 16, bytes & 0xffff);
      }
    }
  };

  /// Neighbours are looked up together.
  static constexpr size_t kGroupPages = 16;
  using PageGroup = std::array<Page, kGroupPages>;

  /// One worker's view.
  class Access {
   public:
    explicit Access(GlobalHistory& history) : history_(history), store(*history.records_) {}

    Page& page(const memory::Allocation& allocation, uint64_t index) {
      // 2^24 groups are a terabyte.
      const uint64_t key = allocation.id << 24 | index / kGroupPages;
      auto& [known, group] = recent_[(index / kGroupPages + allocation.id * 89) % recent_.size()];
      if (known != key) [[unlikely]] {
        group = &find_group(allocation, index / kGroupPages, key);
        known = key;
      }
      return (*group)[index % kGroupPages];
    }
    /// The page's cells, which then start at both offsets and hold only records.
    CellPage& split(Page& page, uint32_t first, uint32_t end) {
      if (page.marks == Page::Marks::kSome) [[unlikely]]
        page.end_marks(store);
      return split_keeping_marks(page, first, end);
    }
    CellPage& split_keeping_marks(Page& page, uint32_t first, uint32_t end) {
      page.cells.split_at(first, end, [this](size_t count) {
        return static_cast<RecordId*>(arena_.allocate(count * sizeof(RecordId)));
      });
      return page.cells;
    }

   private:
    friend GlobalHistory;

    [[gnu::noinline]] PageGroup& find_group(const memory::Allocation& allocation, uint64_t number, uint64_t key);

    GlobalHistory& history_;
    SlabArena arena_;
    std::array<std::pair<uint64_t, PageGroup*>, 256> recent_{};

   public:
    GlobalRecords::Cursor store;
  };

  ShapeTable shapes;  // those of shared memory too

  /// Returns whether it did. No worker may be running.
  bool compact_if_large(std::span<const std::unique_ptr<Access>> workers);

 private:
  static constexpr size_t kShards = 16;
  static constexpr size_t kSmallest = 1 << 22;

  struct alignas(64) Shard {
    SpinLock lock;
    std::unordered_map<uint64_t, PageGroup*> groups;
  };

  Shard& shard_of(uint64_t key) { return shards_[key * 0x9e3779b97f4a7c15 >> 60]; }

  std::array<Shard, kShards> shards_;
  std::unique_ptr<GlobalRecords> records_ = std::make_unique<GlobalRecords>();
  size_t compact_at_ = kSmallest;
};

}  // namespace wg::check
