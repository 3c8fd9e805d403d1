// Which threads a predicate leaves out, as far as their own numbers decide that.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <unordered_map>

#include "engine/ir/def_use.h"
#include "engine/ir/flow_graph.h"

namespace wg::engine {

/// For blocks of one dimension. It runs the operations that depend only on %tid.x, for every thread that a block can
/// have, so it does not matter how a compiler spells a test.
class ThreadConditions {
 public:
  static constexpr uint32_t kThreads = 1024;

  ThreadConditions(const Listing& listing, const DefUse& def_use, std::span<const BasicBlock> blocks)
      : listing_(listing), def_use_(def_use), blocks_(blocks) {}

  /// In a thread whose number has any of these bits, the predicate never has the value `wanted`.
  uint16_t excluded_bits(Reg predicate, bool wanted, unsigned depth = 0);

 private:
  /// A register's row in each warp.
  using Rows = std::array<std::array<uint32_t, kWarpSize>, kThreads / kWarpSize>;

  /// What the block's number is taken to be.
  enum class Block : uint8_t { kUnknown, kFarBelow, kFirst, kFarAbove };

  const Rows* most_that_pass(Reg predicate);
  bool is_block_number(const Operation& op) const;
  /// Null if the register depends on something else. Its definitions must all agree.
  const Rows* evaluate(Reg reg, Block block, unsigned depth = 0);
  /// The same for a source of `op`. If its own basic block has written the register, only that definition counts.
  const Rows* evaluate_source(const Operation& op, Reg reg, Block block, unsigned depth);
  std::unique_ptr<Rows> run(const Operation& op, Reg result, Block block, unsigned depth);

  const Listing& listing_;
  const DefUse& def_use_;
  std::span<const BasicBlock> blocks_;
  /// For each Block. A key is a register, and above it 0 or one more than the place of a single definition.
  std::array<std::unordered_map<uint64_t, std::unique_ptr<Rows>>, 4> values_;
  std::map<std::pair<uint32_t, bool>, uint16_t> excluded_;
};

}  // namespace wg::engine
