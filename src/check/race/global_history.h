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
    RecordId add(const Record& record) {
      if (next_ % kChunkRecords == 0) next_ = records_->add_chunk();
      records_->at(next_) = record;
      return next_++;
    }

   private:
    GlobalRecords* records_;
    RecordId next_ = 0;
  };

  size_t size() const { return slabs_.size() * kChunkRecords; }

 private:
  static constexpr RecordId kChunkRecords = Slab::kBytes / sizeof(Record);

  Record& at(RecordId id) const { return chunks_[id / kChunkRecords][id % kChunkRecords]; }
  RecordId add_chunk();

  std::mutex mutex_;
  std::vector<Slab> slabs_;  // the first holds `chunks_`
  Record** chunks_ = nullptr;
};

class GlobalHistory {
 public:
  static constexpr uint32_t kPageBytes = 4096;

  /// Plain reads cannot race while nothing else has touched their page, and most pages are only ever read. So they
  /// are just listed, until another kind of access comes or the list is full, and only then entered into the cells.
  struct alignas(32) Page {
    static constexpr uint16_t kLongestList = 255;

    CellPage cells;
    RecordId listed = 0;  // the newest; in a listed record, `skip` holds its first byte and its end in the page
    uint16_t listed_count = 0;
    SpinLock lock;

    bool can_list() const { return cells.cells == nullptr && listed_count < kLongestList; }
    void list(Record read, uint32_t first, uint32_t end, GlobalRecords::Cursor& store) {
      read.next = listed;
      read.skip = first << 16 | end;
      listed = store.add(read);
      ++listed_count;
    }
    /// Empties the list, and calls `visit(read, first, end)` for each from the oldest on.
    template <class Visit>
    void take_listed(const GlobalRecords::Cursor& store, Visit visit) {
      std::array<RecordId, kLongestList> ids;
      size_t count = 0;
      for (; listed != 0; listed = store[listed].next) ids[count++] = listed;
      listed_count = 0;
      while (count != 0) {
        Record read = store[ids[--count]];
        const RecordId bytes = read.skip;
        read.next = read.skip = 0;
        visit(read, bytes >> 16, bytes & 0xffff);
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
    /// The page's cells, which then start at both offsets.
    CellPage& split(Page& page, uint32_t first, uint32_t end) {
      page.cells.split_at(first, end, [this](size_t count) {
        return static_cast<RecordId*>(arena_.allocate(count * sizeof(RecordId)));
      });
      return page.cells;
    }

   private:
    friend GlobalHistory;

    PageGroup& find_group(const memory::Allocation& allocation, uint64_t number, uint64_t key);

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
