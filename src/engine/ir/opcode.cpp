#include "engine/ir/opcode.h"

#include <array>

namespace wg::engine {
namespace {

constexpr auto kOpcodes = std::to_array<OpcodeInfo>({
    {Opcode::kCompute, kMix},
    {Opcode::kCopy, kMove},
    {Opcode::kExtend, kMove},
    {Opcode::kAdd, kCarry},
    {Opcode::kAddImmediate, kCarry},
    {Opcode::kSubtract, kCarry},
    {Opcode::kMultiply, kCarry},
    {Opcode::kMultiplyAdd, kCarry},
    {Opcode::kShiftLeft, kMove},
    {Opcode::kLoadParameter, kDefined},
    {Opcode::kThreadIndex, kDefined},
    {Opcode::kBlockValue, kDefined},
    {Opcode::kThreadValue, kDefined},
    {Opcode::kCollective, kMix},
    {Opcode::kShuffle, steered_move(0b1110)},
    {Opcode::kButterfly, steered_move(0b1110)},
    {Opcode::kMatrixProduct, kMix},
    {Opcode::kLoad, addressed_by(1), effect::kMemory, Control::kNext, 0b01, 0b00},
    {Opcode::kStore, addressed_by(1), effect::kMemory, Control::kNext, 0b00, 0b01},
    {Opcode::kAtomic, addressed_by(1), effect::kMemory | effect::kAtomic, Control::kNext, 0b01, 0b01},
    {Opcode::kCompareAndSwap, addressed_by(1), effect::kMemory | effect::kAtomic, Control::kNext, 0b01, 0b01},
    {Opcode::kStackLoad, kEffect, effect::kMemory},
    {Opcode::kStackStore, kEffect, effect::kMemory},
    {Opcode::kBulkCopy, addressed_by(0b1111), effect::kMemory | effect::kAsynchronous, Control::kNext, 0b10, 0b01},
    {Opcode::kBulkReduce, addressed_by(0b1111), effect::kMemory | effect::kAsynchronous | effect::kAtomic,
     Control::kNext, 0b11, 0b01},
    {Opcode::kTensorLoad, addressed_by(1), effect::kMemory},
    {Opcode::kTensorStore, addressed_by(1), effect::kMemory},
    {Opcode::kOtherAccess, kEffect, effect::kMemory},
    {Opcode::kBarrier, kEffect, effect::kParks},
    {Opcode::kWarpBarrier, kEffect},
    {Opcode::kFence, kEffect},
    {Opcode::kMbarrier, addressed_by(1), effect::kMemory},
    {Opcode::kAsyncGroup, kDefined},
    {Opcode::kHint, kDefined},
    {Opcode::kMoveStackTop, kEffect},
    {Opcode::kJump, kEffect, {}, Control::kJump},
    {Opcode::kBranch, kEffect, {}, Control::kBranch},
    {Opcode::kTable, kEffect, {}, Control::kTable},
    {Opcode::kCall, kEffect, effect::kMemory | effect::kParks},
    {Opcode::kLeave, kEffect, {}, Control::kLeave},
    {Opcode::kAbort, kEffect, {}, Control::kAbort},
    {Opcode::kUnsupported, kEffect, effect::kMemory, Control::kAbort},
    {Opcode::kNop, kDefined},
    {Opcode::kInstrumentation, kDefined},
});

static_assert([] {
  for (size_t row = 0; row < kOpcodes.size(); ++row) {
    if (static_cast<size_t>(kOpcodes[row].opcode) != row) return false;
  }
  return kOpcodes.size() == static_cast<size_t>(Opcode::kCount);
}());

}  // namespace

const OpcodeInfo& info_of(Opcode opcode) { return kOpcodes[static_cast<size_t>(opcode)]; }

Effects effects_of(Order order, Scope scope, bool polls) {
  Effects effects;
  if (polls && order != Order::kWeak) effects |= effect::kPolls;
  if (releases(order) && scope != Scope::kBlock) effects |= effect::kReleases;
  if (order != Order::kWeak && scope < Scope::kGpu) effects |= effect::kNarrowScope;
  return effects;
}

Effects effects_of(MemoryOp op, bool polls) {
  Effects effects = effects_of(op.order, op.scope, polls);
  if (op.strong()) effects |= effect::kStrong;
  if (op.rounds) effects |= effect::kInexact;
  if (op.agent != Agent::kThread) effects |= effect::kAsynchronous;
  return effects;
}

}  // namespace wg::engine
