// Which PTX stands for a fatbin. A GPU prefers machine code, so this is the PTX that comes nearest to that.
#pragma once

#include <string>
#include <vector>

#include "binary/fatbin.h"

namespace wg::device {

/// The entry of that kind which a GPU of this architecture would take, or null.
const binary::FatbinEntry* best_entry(const std::vector<binary::FatbinEntry>& entries, binary::FatbinEntry::Kind kind,
                                      int architecture);

struct PtxChoice {
  const binary::FatbinEntry* cubin = nullptr;  // what a GPU would run, if not PTX
  std::vector<std::string> of_cubin;           // the PTX that it was made from, if it holds that
  /// Null if `of_cubin` is to run, or if nothing can.
  const binary::FatbinEntry* entry = nullptr;
  /// PTX for a later GPU, if there is neither. It is a last resort, for code of which no other unit can run.
  const binary::FatbinEntry* later = nullptr;
};

/// Throws InputError.
PtxChoice choose_ptx(const std::vector<binary::FatbinEntry>& entries, int architecture);

/// Whether `a` is for a later GPU than `b`, or uses more of the same one.
bool is_later(const binary::FatbinEntry& a, const binary::FatbinEntry& b);

}  // namespace wg::device
