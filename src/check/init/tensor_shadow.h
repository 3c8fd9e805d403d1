// The shadow of a block's tensor memory, for undefined values and for the numeric check's marks alike.
#pragma once

#include <vector>

#include "check/init/definedness.h"
#include "check/init/register_shadow.h"
#include "engine/simt/tensor_memory.h"

namespace wg::check {

/// A mask for each strip says which cells have a mark, so that whole areas are tested and cleared quickly.
class TensorShadow {
 public:
  void reset() { marked_.clear(); }

  /// Whether a cell that the access reads has a mark. One that it only adds to counts if it was never written.
  bool has_marks_for(const engine::TensorAccess& access) const;
  void clear(const engine::TensorArea& area);
  /// Marks all the bits, with no origin.
  void unwrite(const engine::TensorArea& area);

  engine::LaneMask unwritten_lanes(uint32_t quarter, uint32_t column) const {
    return marked_.empty() ? 0 : marked_[strip_of(quarter, column)].unwritten;
  }
  engine::Mark get(engine::TensorCell cell) const;
  void set(engine::TensorCell cell, engine::Mark mark);

 private:
  struct Masks {
    engine::LaneMask any = 0, unwritten = 0;
  };

  static size_t strip_of(uint32_t quarter, uint32_t column) {
    return quarter * engine::TensorMemory::kColumns + column;
  }
  void make_room() { marked_.resize(strip_of(engine::TensorMemory::kQuarters, 0)); }

  std::vector<Masks> marked_;        // empty while nothing has had a mark
  std::vector<engine::Mark> marks_;  // of the cells that have one and are not unwritten
};

/// What differs between the two checks.
struct TensorRules {
  RegisterShadow& registers;
  const FlatShadow* staged;  // null if none of it has a mark
  /// The origin of a value that is read from a cell which was never written.
  FunctionRef<Origin()> unwritten;
  FunctionRef<Origin(Origin)> computed;
};

/// Carries the marks through the access. Returns whether a register has got one.
bool follow_tensor_access(const engine::TensorAccess& access, TensorShadow& shadow, const TensorRules& rules);

}  // namespace wg::check
