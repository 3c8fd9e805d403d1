// The race shadow of one block's shared memory.
#pragma once

#include <memory>
#include <vector>

#include "check/race/deferred_accesses.h"
#include "check/race/history.h"
#include "check/race/tile_page.h"

namespace wg::check {

class SharedHistory {
 public:
  /// Small, so that one byte-wide flag does not split the cells of the arrays around it.
  static constexpr uint32_t kPageBytes = TilePage::kBytes;

  /// A vector of records whose numbers only ever grow, so that forgetting them all leaves the cells alone.
  struct Store {
    RecordId base = 0;
    std::vector<Record> records;

    bool holds(RecordId id) const { return id > base; }
    const Record& operator[](RecordId id) const { return records[id - base - 1]; }
    RecordId add(const Record& record) {
      records.push_back(record);
      return base + static_cast<RecordId>(records.size());
    }
  };

  /// If it `has_tiles`, its pages start as those of tile_page.h, and it must not be told to forget.
  void reset(uint32_t bytes, bool has_tiles);
  /// Everything so far is ordered before everything to come.
  void forget();
  void compact_if_large();

  /// The page that begins at `start`, with cells that start at the two other offsets.
  CellPage& page_for(uint32_t start, uint32_t first, uint32_t end) {
    if (!tiles_.empty() && !tile(start / kPageBytes).in_cells()) [[unlikely]]
      move_to_cells(start / kPageBytes);
    return split(start / kPageBytes, first - start, end - start);
  }
  TilePage& tile(uint32_t page) { return tiles_[page]; }

  Store store;
  DeferredAccesses deferred;

 private:
  static constexpr size_t kSmallest = 1 << 15;

  CellPage& split(uint32_t page, uint32_t first, uint32_t end) {
    pages_[page].split_at(first, end, [this](size_t count) { return cell_storage_.emplace_back(count).data(); });
    return pages_[page];
  }
  void move_to_cells(uint32_t page);

  std::vector<CellPage> pages_;
  std::vector<TilePage> tiles_;
  std::vector<std::vector<RecordId>> cell_storage_;
  size_t compact_at_ = kSmallest;
};

}  // namespace wg::check
