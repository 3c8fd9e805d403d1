// The global memory that a launch has overwritten, as it was when the launch began.
#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <map>
#include <vector>

#include "check/init/definedness.h"
#include "memory/allocation.h"

namespace wg::check {

/// Its owner keeps the allocations in place.
class UndoLog {
 public:
  /// Call it before the bytes or their definedness change.
  void save(memory::Allocation& allocation, uint64_t offset, uint64_t bytes);
  /// Leaves the bytes between them alone, which the host may have changed.
  void restore() const;

 private:
  static constexpr uint64_t kPageBytes = Definedness::kPageBytes;

  struct Page {
    std::vector<uint8_t> bytes;
    std::bitset<kPageBytes> overwritten;
    bool unwritten = false;
    std::vector<Undefined> words;  // empty if it was wholly defined or unwritten
  };
  using Key = std::pair<memory::Allocation*, uint64_t>;

  Page& page_at(memory::Allocation& allocation, uint64_t start);

  std::map<Key, Page> pages_;
  std::pair<const Key, Page>* recent_ = nullptr;
};

}  // namespace wg::check
