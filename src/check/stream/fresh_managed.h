// Warns when a kernel reads managed memory that nobody has written.
//
// The host's writes to managed memory are not seen, so the init check takes all of it as defined. But Linux gives a
// page memory only when someone first touches it. A page that has none when a launch first comes to it is therefore
// unwritten, but for what the launch itself writes there. A page that anyone touched earlier counts as written.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <vector>

#include "check/common/launch_findings.h"
#include "check/common/spans.h"

namespace wg::check {

/// One for a launch. Thread-safe.
class FreshManaged {
 public:
  /// 64 pages of an allocation, as they were when the launch first came to them.
  struct Chunk {
    uint64_t untouched = 0;                      // a bit for each page
    std::vector<std::atomic<uint64_t>> written;  // a bit for each byte; empty if no page is untouched
  };
  using Key = std::pair<uint64_t, uint64_t>;  // the allocation's id, and the chunk's index
  /// Each worker has its own.
  using Cache = std::array<std::pair<Key, Chunk*>, 16>;

  explicit FreshManaged(LaunchFindings& findings) : findings_(findings) {}

  /// Variables start with their initialisers.
  static bool follows(const memory::Allocation& allocation) {
    return allocation.kind == memory::Kind::kManaged && allocation.name.empty() && allocation.protectable();
  }

  /// Call it before the data moves. A warp that has `heard` a flag may read what others have written meanwhile.
  void access(const engine::Context& context, const engine::Access& access, const Spans& spans, bool heard,
              Cache& cache);

 private:
  Chunk& chunk_of(const memory::Allocation& allocation, uint64_t index, Cache& cache);
  void report(const engine::Context& context, const engine::Access& access, engine::LaneMask lanes, uint64_t offset);

  LaunchFindings& findings_;
  std::mutex mutex_;
  std::map<Key, Chunk> chunks_;
  size_t followed_ = 0;  // chunks with untouched pages
};

}  // namespace wg::check
