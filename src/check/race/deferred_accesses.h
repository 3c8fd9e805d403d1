// A cheap proof that a block's shared-memory accesses since its last barrier cannot race.
//
// Most phases of most kernels only read, or give each word to one thread. Their accesses are just listed, and the next
// barrier drops the list. At the first access that the proof does not cover, the list is entered into the exact
// history.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "engine/simt/events.h"

namespace wg::check {

class DeferredAccesses {
 public:
  struct alignas(32) Listed {
    std::array<uint32_t, engine::kWarpSize> offsets;
    engine::MemoryOp op;
    engine::Site site;
    uint32_t time, warp;
    engine::LaneMask lanes;
    bool contiguous, valued;
  };

  void resize(uint32_t bytes) { words_.resize(bytes / 4 + engine::kWarpSize); }
  void clear();
  std::span<const Listed> listed() const { return {listed_.data(), count_}; }

  /// Lists an access of a warp's own lanes, if it cannot race with any on the list, or with itself.
  bool add(const engine::Access& access, engine::Site site, uint32_t warp, uint32_t time);

 private:
  std::vector<Listed> listed_;
  size_t count_ = 0;
  size_t claimed_ = 0;  // those before it are in `words_`; while all are reads or all are strong, none needs to be
  /// For each word: the phase in which it was last touched, whether it was written or had several readers, and the
  /// thread.
  std::vector<uint32_t> words_;
  uint32_t phase_ = 1;
};

}  // namespace wg::check
