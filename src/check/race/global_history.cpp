#include "check/race/global_history.h"

#include <new>

#include "support/error.h"

namespace wg::check {

RecordId GlobalRecords::add_chunk() {
  const std::lock_guard lock(mutex_);
  if (slabs_.empty()) chunks_ = static_cast<Record**>(slabs_.emplace_back().data());
  if (slabs_.size() > (lane_marks::kFlag - 1) / kChunkRecords)
    throw Unsupported("the race check has more than 2^31 accesses on record");
  slabs_.emplace_back();
  chunks_[slabs_.size() - 1] = static_cast<Record*>(slabs_.back().data());
  return static_cast<RecordId>(slabs_.size() - 1) * kChunkRecords;
}

void GlobalHistory::Page::end_marks(GlobalRecords::Cursor& store) {
  lane_marks::replace_with_records(cells.all(), store);
  marks = Marks::kOver;
}

bool GlobalHistory::Page::conflicts_only_with_itself(const Record& record, uint32_t first, uint32_t end,
                                                     const GlobalRecords::Cursor& store, uint32_t gap) const {
  // The cells are quicker than a longer search.
  constexpr uint16_t kLongestSearch = 32;
  uint16_t steps = 0;
  for (RecordId id = listed; id != 0;) {
    if (++steps > kLongestSearch) return false;
    const Record& older = store[id];
    const bool overlaps = older.skip >> 16 < end && (older.skip & 0xffff) > first;
    if (overlaps && !(record.reads() && older.reads()) && !has_same_owners(record, older, gap)) return false;
    if (older.sealed && (older.skip >> 16) / kLineBytes <= first / kLineBytes) break;
    id = older.next;
  }
  return true;
}

GlobalHistory::PageGroup& GlobalHistory::Access::find_group(const memory::Allocation& allocation, uint64_t number,
                                                            uint64_t key) {
  Shard& shard = history_.shard_of(key);
  const std::lock_guard lock(shard.lock);
  PageGroup*& group = shard.groups[key];
  if (group != nullptr) return *group;
  group = new (arena_.allocate(sizeof(PageGroup))) PageGroup{};
  uint64_t left = allocation.size - number * kGroupPages * kPageBytes;
  for (Page& page : *group) left -= page.cells.bytes = static_cast<uint16_t>(std::min<uint64_t>(kPageBytes, left));
  return *group;
}

bool GlobalHistory::compact_if_large(std::span<const std::unique_ptr<Access>> workers) {
  if (records_->size() < compact_at_) return false;
  auto smaller = std::make_unique<GlobalRecords>();
  GlobalRecords::Cursor from(*records_);
  GlobalRecords::Cursor to(*smaller);
  // Records are seldom shared between pages, and a compactor for each keeps its tables in the cache.
  for (const Shard& shard : shards_) {
    for (const auto& [key, group] : shard.groups) {
      if (group == nullptr) continue;  // there was no memory for it
      for (Page& page : *group) {
        if (page.marks == Page::Marks::kSome) page.end_marks(from);
        if (page.cells.cells != nullptr) Compactor(from, to).move(page.cells);
        page.take_listed(
            from, [&](const Record& record, uint32_t first, uint32_t end) { page.list(record, first, end, to); });
      }
    }
  }
  const bool paid = 2 * smaller->size() < records_->size();
  compact_at_ = std::max(kSmallest, (paid ? 4 : 8) * smaller->size());
  records_ = std::move(smaller);
  for (const auto& worker : workers) worker->store = GlobalRecords::Cursor(*records_);
  return true;
}

}  // namespace wg::check
