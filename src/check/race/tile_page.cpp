#include "check/race/tile_page.h"

namespace wg::check {
namespace {

void remove_pieces(std::vector<TilePage::Entry>& entries, TilePage::Pieces pieces) {
  if (pieces == UINT32_MAX) return entries.clear();
  for (TilePage::Entry& entry : entries) entry.pieces &= ~pieces;
  std::erase_if(entries, [](const TilePage::Entry& entry) { return entry.pieces == 0; });
}

}  // namespace

void TilePage::reset() {
  for (std::vector<Entry>* entries : {&earlier_, &writes_, &reads_}) entries->clear();
  in_cells_ = false;
}

[[gnu::flatten]] void TilePage::add_read(const Record& read, Pieces pieces) {
  // A warp's reads of one tile come close together.
  constexpr ptrdiff_t kRecent = 4;
  for (auto older = reads_.end(); older != reads_.begin() && reads_.end() - older < kRecent;) {
    if (!(--older)->record.repeats(read)) continue;
    if (older->record.time == read.time && older->record.site == read.site) {
      older->pieces |= pieces;
      return;
    }
    older->pieces &= ~pieces;
    if (older->pieces == 0) older = reads_.erase(older);
  }
  reads_.emplace_back(read, pieces);
}

[[gnu::flatten]] void TilePage::add_write(const Record& write, Pieces pieces) {
  // Only a store whose value can be compared lets a racing one pass.
  Pieces replaced = write.valued ? 0 : pieces;
  for (const Entry& read : reads_) replaced |= read.pieces & pieces;
  remove_pieces(earlier_, replaced);
  for (const Entry& read : reads_) {
    if (write.valued && (read.pieces & pieces) != 0) earlier_.emplace_back(read.record, read.pieces & pieces);
  }
  remove_pieces(reads_, pieces);
  remove_pieces(writes_, pieces);
  writes_.emplace_back(write, pieces).record.covers = true;
}

void TilePage::move_to_cells(FunctionRef<void(const Entry&)> enter) {
  for (const std::vector<Entry>* entries : {&earlier_, &writes_, &reads_}) {
    for (const Entry& entry : *entries) enter(entry);
  }
  reset();
  in_cells_ = true;
}

}  // namespace wg::check
