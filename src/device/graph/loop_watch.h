// Tells whether a WHILE node can still end.
//
// Now and then it gathers the pages that one iteration touches, and compares their contents before and after the next.
// If that one touched no others and changed nothing, every later one will do the same. The loop is then *stuck*, like a
// kernel that spins on a flag: only other work or the host can release it, and the executor finds out whether they do.
//
// A loop that keeps changing memory, or whose kernels read a clock, cannot be judged. It gets a note when it has run
// for long.
#pragma once

#include <cstdint>
#include <set>
#include <utility>

#include "device/graph/steps.h"

namespace wg::device {

/// Lets every LoopWatch hear what has been touched.
void watch_loops();

/// For one run of one loop.
class LoopWatch {
 public:
  LoopWatch(const Step& loop, uint64_t graph_launch);
  LoopWatch(const LoopWatch&) = delete;
  LoopWatch& operator=(const LoopWatch&) = delete;
  ~LoopWatch();

  /// Call it once before each decision, with the device lock.
  bool is_stuck();
  /// While it is stuck: whether its memory has changed. It needs no lock.
  bool is_released() const { return digest() != digest_; }
  bool reads_host_memory() const;

 private:
  friend class LoopListener;

  uint64_t digest() const;

  const uint64_t graph_launch_;
  /// An iteration depends on nothing but memory, and all its accesses are known. Only the stream check records them.
  bool repeats_;
  uint64_t iterations_ = 0;
  std::set<std::pair<uint64_t, Address>> pages_;  // each with the id of its allocation
  size_t known_pages_ = 0;
  uint64_t digest_ = 0;
};

}  // namespace wg::device
