// Barriers and fences.
#include <atomic>

#include "engine/isa/memory_ops.h"
#include "engine/isa/table.h"
#include "engine/simt/barrier.h"
#include "engine/simt/collective.h"

namespace wg::engine {
namespace {

using Mode = BarrierOp::Mode;
using ptx::Type;

const Instr* run_warp_barrier(Context& context, const Instr* instr) {
  for (LaneMask left = context.watchers != 0 ? context.active : 0; left != 0;) {
    const LaneMask group = members_of(context, instr, first_lane(left));
    for (Observer& observer : observers_of(context, Event::kBarrier)) observer.on_warp_sync(*context.warp, group);
    left &= ~group;
  }
  return instr + 1;
}

void decode_cluster_barrier(Decoder& decoder, BarrierOp op) {
  const auto mode = decoder.take_one_of({"arrive", "wait"});
  if (!mode) decoder.reject("it must arrive or wait");
  op.mode = *mode == 0 ? Mode::kClusterArrive : Mode::kClusterWait;
  op.relaxed = take_order(decoder) == Order::kRelaxed;
  if (op.mode == Mode::kClusterArrive) decoder.declare(effect::kReleases);
  decoder.emit(&run_barrier, Opcode::kBarrier, {}, {}, std::bit_cast<uint64_t>(op));
}

void decode_barrier(Decoder& decoder) {
  if (decoder.take("warp")) {
    decoder.skip({"sync"});
    decoder.emit_collective(&run_warp_barrier, Opcode::kWarpBarrier, {}, {}, decoder.source(0, Type::kB32));
    return;
  }
  BarrierOp op{.aligned = decoder.take("aligned") || decoder.opcode() == "bar"};
  if (decoder.take("cluster")) return decode_cluster_barrier(decoder, op);
  decoder.skip({"cta"});
  const bool reduces = decoder.take("red");
  const auto mode = reduces ? decoder.take_one_of({"popc", "and", "or"}) : decoder.take_one_of({"sync", "arrive"});
  if (!mode) decoder.reject("the kind of barrier is missing");
  op.mode = static_cast<Mode>(*mode + (reduces ? 2 : 0));
  const size_t first = reduces ? 1 : 0;
  op.counted = decoder.operand_count() > 2 * first + 1;
  Regs sources = {decoder.source(first, Type::kU32),
                  op.counted ? decoder.source(first + 1, Type::kU32) : decoder.constant(0, Width::k32)};
  Regs results;
  if (reduces) {
    sources.push_back(decoder.source(decoder.operand_count() - 1, Type::kPred));
    const Type type = decoder.take_type();
    if (type != (op.mode == Mode::kCount ? Type::kU32 : Type::kPred))
      decoder.reject("the type does not fit the reduction");
    results.push_back(decoder.result(0, type));
  }
  decoder.emit(&run_barrier, Opcode::kBarrier, results, sources, std::bit_cast<uint64_t>(op));
}

struct FenceOp {
  Fence fence;
  std::array<uint8_t, 4> unused{};
};

const Instr* run_fence(Context& context, const Instr* instr) {
  const Fence fence = instr->as<FenceOp>().fence;
  // x86 lets only a load pass an earlier store, and only other workers could tell.
  if (fence.kind == Fence::Kind::kMemory && fence.scope >= Scope::kGpu) {
    std::atomic_thread_fence(std::memory_order_seq_cst);
    context.worker->give_way();
  }
  for (Observer& observer : observers_of(context, Event::kFence)) observer.on_fence(context, fence);
  return instr + 1;
}

void emit_fence(Decoder& decoder, Fence fence) {
  const bool is_narrow = fence.kind == Fence::Kind::kSharedMemory || fence.kind == Fence::Kind::kMbarrierInit;
  decoder.emit(&run_fence, {Opcode::kFence, is_narrow ? effect::kNarrowScope : Effects()}, {}, {},
               std::bit_cast<uint64_t>(FenceOp{fence}));
}

void decode_fence(Decoder& decoder) {
  Fence fence;
  fence.order = decoder.take("sc") ? Order::kAcquireRelease : take_order(decoder).value_or(Order::kAcquireRelease);
  fence.scope = decoder.take("gl") ? Scope::kGpu : take_scope(decoder).value_or(Scope::kGpu);
  if (decoder.take_one_of({"sync_restrict::shared::cta", "sync_restrict::shared::cluster"}))
    fence.kind = Fence::Kind::kSharedMemory;
  if (decoder.take("mbarrier_init")) fence.kind = Fence::Kind::kMbarrierInit;
  if (!decoder.take("proxy")) {
    if (fence.kind == Fence::Kind::kMemory) decoder.declare(effects_of(fence.order, fence.scope, false));
    return emit_fence(decoder, fence);
  }
  if (decoder.skip({"alias", "tensormap::generic"})) return decoder.skip_operands();
  if (!decoder.take_one_of({"async", "async::generic"})) decoder.reject("the proxy is unknown");
  const bool restricted = fence.kind == Fence::Kind::kSharedMemory;
  const Fence proxy{.kind = Fence::Kind::kAsyncProxy, .space = restricted ? ptx::Space::kShared : take_space(decoder)};
  // The restricted forms also release or acquire: after the proxy fence, or before it.
  if (restricted && acquires(fence.order)) emit_fence(decoder, fence);
  emit_fence(decoder, proxy);
  if (restricted && releases(fence.order)) emit_fence(decoder, fence);
}

}  // namespace

void add_synchronisation(InstructionTable& table) {
  table.add({"bar", "barrier"}, decode_barrier);
  table.add({"fence", "membar"}, decode_fence);
}

}  // namespace wg::engine
