#include "check/race/shared_history.h"

namespace wg::check {

void SharedHistory::reset(uint32_t bytes, bool has_tiles) {
  pages_.resize((bytes + kPageBytes - 1) / kPageBytes, {.bytes = kPageBytes});
  tiles_.resize(has_tiles ? pages_.size() : 0);
  for (TilePage& tile : tiles_) tile.reset();
  deferred.resize(has_tiles ? 0 : bytes);
  forget();
}

void SharedHistory::move_to_cells(uint32_t page) {
  tiles_[page].move_to_cells([&](const TilePage::Entry& entry) {
    Record record = entry.record;
    RecordId old_head = 0, new_head = 0;
    const CellPage& cells = split(page, 0, TilePage::kPieceBytes);
    const size_t each = TilePage::kPieceBytes >> cells.shift;
    for (const unsigned piece : engine::lanes_of(entry.pieces)) {
      RecordId* const first = cells.cells + piece * each;
      const RecordId head = store.holds(*first) ? *first : 0;
      if (new_head == 0 || head != old_head) {
        record.link_to(old_head = head, store);
        new_head = store.add(record);
      }
      std::fill_n(first, each, new_head);
    }
  });
}

void SharedHistory::forget() {
  store.base += static_cast<RecordId>(store.records.size());
  store.records.clear();
  deferred.clear();
  if (store.base < UINT32_MAX / 2) return;
  store.base = 0;
  for (const CellPage& page : pages_) std::ranges::fill(page.all(), 0);
}

void SharedHistory::compact_if_large() {
  if (store.records.size() < compact_at_) return;
  Store smaller;
  smaller.records.reserve(compact_at_);
  Compactor compactor(store, smaller);
  for (const CellPage& page : pages_) compactor.move(page);
  store = std::move(smaller);
  compact_at_ = std::max(kSmallest, 8 * store.records.size());
}

}  // namespace wg::check
