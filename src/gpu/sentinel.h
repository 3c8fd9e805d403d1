// A small kernel that follows launches in their stream. It looks at canaries, and then tells the host, through pinned
// memory that outlives a fault, how far the stream has come.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "gpu/buffer.h"
#include "gpu/driver.h"

namespace wg::gpu {

class Sentinel {
 public:
  static constexpr size_t kMostCanaries = 128;  // of one launch

  /// A canary that had been overwritten. It has been mended since.
  struct Hit {
    uint32_t serial = 0;
    uint32_t index = 0;
    uint32_t offset = 0;  // of its first wrong byte
  };

  using Range = uint64_t;
  static Range range_of(const Canary& canary) { return canary.at << 16 | canary.bytes; }

  /// In the current context.
  Sentinel();

  /// A word that tells of one stream's progress, for serials from `first` on. Throws Unsupported.
  uint32_t take_word(uint32_t first);
  /// Its last sentinel has run.
  void give_back(uint32_t word) { free_words_.push_back(word); }

  /// Serials rise within a stream. It changes nothing here, so it needs no lock.
  CUresult launch(CUstream stream, uint32_t word, uint32_t serial, std::span<const Range> given) const;
  /// If so, its hits are there to take.
  bool has_run(uint32_t word, uint32_t serial) const;
  std::vector<Hit> take_hits();

 private:
  struct Board;

  CUfunction function_ = nullptr;
  Board* board_ = nullptr;
  uint32_t used_words_ = 0;
  std::vector<uint32_t> free_words_;
};

}  // namespace wg::gpu
