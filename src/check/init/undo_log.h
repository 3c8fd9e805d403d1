// The global memory that a launch has overwritten, as it was when the launch began.
#pragma once

#include <array>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "check/common/footprint.h"
#include "check/init/definedness.h"
#include "engine/simt/events.h"
#include "memory/allocation.h"

namespace wg::check {

/// Its owner keeps the allocations in place.
class UndoLog {
 public:
  /// Call it before the bytes or their definedness change.
  void save(memory::Allocation& allocation, uint64_t offset, uint64_t bytes);
  /// The same for all of a write to global memory.
  void save(const engine::Access& access);
  /// Leaves the bytes between them alone, which the host may have changed.
  void restore() const;

 private:
  static constexpr uint64_t kPageBytes = Definedness::kPageBytes;

  struct Page {
    memory::Allocation* allocation = nullptr;
    uint64_t start = 0;
    std::vector<uint8_t> bytes;
    Footprint::PageBits overwritten{};
    bool unwritten = false;
    std::vector<Undefined> words;  // empty if it was wholly defined or unwritten
  };
  static_assert(kPageBytes == Footprint::kPageBytes);

  Page& page_at(memory::Allocation& allocation, uint64_t start);

  std::unordered_map<memory::Address, Page> pages_;  // by the address of the first byte
};

}  // namespace wg::check
