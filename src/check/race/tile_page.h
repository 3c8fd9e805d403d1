// The history of a page of shared memory, for as long as it is used as tiles are: in whole pieces of 16 bytes, and with
// each access plainly ordered after those that it conflicts with.
//
// That is all that most pages of a pipeline ever see. They then need no cells, but only a few records, each with a mask
// of its pieces. At the first other access, the records go into the cells of history.h, where the page stays.
#pragma once

#include <cstdint>
#include <vector>

#include "check/race/history.h"
#include "support/function_ref.h"

namespace wg::check {

class TilePage {
 public:
  static constexpr uint32_t kBytes = 512, kPieceBytes = 16;
  /// Bit p stands for piece p of the page.
  using Pieces = uint32_t;

  struct Entry {
    Entry(const Record& record, Pieces pieces) : record(record), pieces(pieces) {}

    Record record;
    Pieces pieces;
    /// The warps that have been found to come after it, and those that need no further proxy fence for it.
    uint32_t known_to = 0, fenced_for = 0;
  };

  void reset();
  bool has_room() const { return !in_cells_ && reads_.size() < kMostReads; }
  bool in_cells() const { return in_cells_; }

  /// Whether `is_ordered` holds for each entry that conflicts with such an access.
  template <class IsOrdered>
  bool allows(bool writes, Pieces pieces, IsOrdered is_ordered) {
    for (std::vector<Entry>* entries = &writes_;; entries = &reads_) {
      for (Entry& entry : *entries) {
        if ((entry.pieces & pieces) != 0 && !is_ordered(entry)) return false;
      }
      if (!writes || entries == &reads_) return true;
    }
  }
  void add_read(const Record& read, Pieces pieces);
  void add_write(const Record& write, Pieces pieces);

  /// Gives up the entries, in an order in which each piece's are from the oldest on.
  void move_to_cells(FunctionRef<void(const Entry&)> enter);

 private:
  static constexpr size_t kMostReads = 256;

  /// For each piece: the last reads before its last write, that write, and the reads since. A store that races with the
  /// write may store the same value, and then only the earlier reads would tell.
  std::vector<Entry> earlier_, writes_, reads_;
  bool in_cells_ = false;
};

}  // namespace wg::check
