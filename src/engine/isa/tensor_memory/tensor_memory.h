// What the tcgen05 instructions share (PTX ISA, "TensorCore 5th Generation Family Instructions").
//
// Like every asynchronous operation, each takes effect when it is issued, and the race check finds whoever did not
// wait.
#pragma once

#include <string>

#include "engine/isa/arithmetic/arithmetic.h"
#include "engine/simt/tensor_memory.h"
#include "engine/simt/worker.h"

namespace wg::engine::tensor_memory {

void add_allocation(InstructionTable& table);
void add_transfers(InstructionTable& table);
void add_copies(InstructionTable& table);
void add_products(InstructionTable& table);

using arithmetic::expect_operands;
using arithmetic::pack;
using arithmetic::unpack;
using ptx::Type;
using Strip = TensorMemory::Strip;

constexpr uint32_t kQuarters = TensorMemory::kQuarters;
constexpr Effects kEffects = effect::kTensorMemory | effect::kAsynchronous;

struct Address {
  explicit Address(uint64_t bits) : lane(bits >> 16 & 0xffff), column(bits & 0xffff) {}

  uint32_t lane, column;
};

/// The operand's 32 bits, with its displacement added.
Reg take_address(Decoder& decoder, size_t index);
/// How many blocks the instruction works on: 1 or 2.
uint8_t take_group(Decoder& decoder);

/// One lane's issue of an operation, or one warp's.
class Issue {
 public:
  Issue(Context& context, const Instr* instr, LaneMask lanes) : context(context), instr(instr), lanes(lanes) {}

  uint64_t source(size_t index) const { return context.value(instr->sources()[index], first_lane(lanes)); }
  Where here() const { return where(context, instr, lanes); }

  /// The running block, or its pair with the even block first. Empty, after a report, if the group is wrong.
  std::span<Block> blocks(uint32_t group) const;
  /// Reports the first area that is not wholly allocated.
  bool is_allocated(Block& owner, std::span<const TensorArea> areas) const;
  /// Call it before the data moves.
  void announce(const TensorAccess& access) const;
  /// Reports what a GPU stops at, and ends the launch.
  void fail(std::string text, std::string help = {}) const;
  void report(Violation violation) const;

  Context& context;
  const Instr* const instr;
  const LaneMask lanes;
};

/// The areas of one operation in one block.
class Areas {
 public:
  void add(TensorArea area) { areas_.at(count_++) = area; }
  std::span<const TensorArea> all() const { return {areas_.data(), count_}; }

 private:
  std::array<TensorArea, 32> areas_;
  size_t count_ = 0;
};

/// A handler for an instruction of which each active lane issues its own.
template <void (*Run)(const Issue&)>
const Instr* by_each_lane(Context& context, const Instr* instr) {
  for (const unsigned lane : lanes_of(context.active)) Run({context, instr, lane_bit(lane)});
  return instr + 1;
}

/// In a quarter's eight columns from `column`, each lane but the last takes the cells of the next.
void shift_down(const Issue& issue, Block& owner, uint32_t column);

}  // namespace wg::engine::tensor_memory
