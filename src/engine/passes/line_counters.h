// Counts the threads that pass each basic block of a function, for line coverage. A count is one more operation, which
// is compiled in only if coverage is wanted, so other runs pay nothing.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <vector>

#include "engine/passes/instrumentation.h"
#include "ptx/line_table.h"

namespace wg::engine {

class LineCounters {
 public:
  /// Call it before the first kernel is compiled.
  static void enable() { add_instrumenter(&instrument); }

  /// What the program's functions have counted since the last call, each after its Code if that is new. Call it while
  /// no kernel runs.
  static std::vector<report::activity::Item> take(const Program& program);

 private:
  static void instrument(const DecodedFunction& function);
  static const Instr* run_count(Context& context, const Instr* instr);

  /// Each worker adds to a copy in a cache line of its own.
  static constexpr size_t kCopies = 16, kPerLine = 8;
  struct alignas(64) Line {
    std::array<std::atomic<uint64_t>, kPerLine> counters{};
  };

  std::atomic<uint64_t>& counter(size_t block, size_t copy) {
    return lines_[block / kPerLine * kCopies + copy].counters[block % kPerLine];
  }

  ptx::LineTable table_;
  std::vector<Line> lines_;
  report::activity::Id id_ = 0;  // set when the Code is taken
};

}  // namespace wg::engine
