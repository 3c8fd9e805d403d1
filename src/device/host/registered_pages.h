// Protects registered memory that work has used, so that the host's accesses fault until it has waited for that work.
//
// Such memory has no second mapping for the engine and the copies. So its pages are closed only while no work is
// pending and no call is under way, and only those that lie wholly in the registered range.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>

#include "memory/allocation.h"

namespace wg::device {

/// The device lock guards it, except where noted.
class RegisteredPages {
 public:
  struct Range {
    memory::Address begin = 0, end = 0;
  };

  /// Whether it is registered, and has a whole page.
  static bool can_close(const memory::Allocation& allocation);

  /// Work uses these bytes. The pages must be open.
  void add(const memory::Allocation& allocation, memory::Address at, uint64_t bytes);
  void forget(const memory::Allocation& allocation);
  bool empty() const { return used_.empty(); }

  void close();
  void open();
  /// Empty unless the allocation has closed pages.
  Range closed_range(const memory::Allocation& allocation) const;

  // These need no lock.

  bool may_have_closed(memory::Address at) const { return at >= lowest_ && at < highest_; }
  bool is_closed() const { return closed_; }
  /// How many system calls are moving bytes, in any memory. Nothing is closed under them, since they would fail.
  static inline std::atomic<int> transfers = 0;

 private:
  struct Used {
    Range pages;
    uint64_t credit = 0;  // in pages; closing costs time for each, and stops when this is spent
    bool closed = false;
  };

  std::map<uint64_t, Used> used_;  // by the allocation's id
  std::atomic<memory::Address> lowest_ = UINT64_MAX, highest_ = 0;
  std::atomic<bool> closed_ = false;
};

}  // namespace wg::device
