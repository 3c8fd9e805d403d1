// Which PTX stands for a fatbin. A GPU prefers machine code, so this is the PTX that comes nearest to that.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "binary/fatbin.h"

namespace wg::device {

/// The entry of that kind which a GPU of this architecture would take, or null.
const binary::FatbinEntry* best_entry(const std::vector<binary::FatbinEntry>& entries, binary::FatbinEntry::Kind kind,
                                      int architecture);

/// It points into itself, so it may be moved but not copied.
struct PtxChoice {
  std::vector<binary::FatbinEntry> entries;
  const binary::FatbinEntry* cubin = nullptr;  // what a GPU would run, if not PTX
  std::vector<std::string> of_cubin;           // the PTX that it was made from, if it holds that
  /// Null if `of_cubin` is to run, or if nothing can.
  const binary::FatbinEntry* entry = nullptr;
  bool is_for_later_gpu = false;

  bool can_run() const { return entry != nullptr || !of_cubin.empty(); }
};

/// One for each fatbin. PTX for a later GPU is a last resort, which is taken if `may_use_later` and if none of the
/// fatbins can run otherwise. Throws InputError.
std::vector<PtxChoice> choose_ptx(std::span<const binary::Bytes> fatbins, int architecture, bool may_use_later);

/// The later GPU on which most of the fatbins have code. Nothing if one of them has code for `usual`, or none has for
/// a later GPU. Throws InputError.
std::optional<int> later_gpu_for(std::span<const binary::Bytes> fatbins, int usual);

}  // namespace wg::device
