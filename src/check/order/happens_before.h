// Happens-before inside one launch: which accesses a thread can count on to be over (PTX ISA, "Memory Consistency
// Model"). This part reports nothing. It follows every barrier, fence, flag and wait, and the checks ask it.
//
// The model. Every access gets a stamp: its block, its actor, and that actor's time. An actor is a warp, or a unit that
// works for one, such as its cp.async engine (actors.h). Each thread knows a set of stamps, lane by lane. It always
// knows its own. Synchronisation passes on what the releasing threads know to the acquiring ones, and the times advance
// so that later accesses are not included. An access happens before another if the second thread knows the first's
// stamp. These are vector clocks, as in Lamport, "Time, Clocks, and the Ordering of Events" (1978), and Mattern (1988).
//
//     producer, block 0                consumer, block 1
//     data = 1;                        while (atomicAdd(&flag, 0) == 0) {}
//     __threadfence();                 __threadfence();
//     atomicExch(&flag, 1);            use(data);
//
// The producer's fence saves what it knows, the store to `data` included. Its atomic publishes that at `flag`. The
// consumer's atomic picks it up as pending, and its fence makes it known. Take away either fence, and the consumer
// never learns the stamp of `data = 1`, although it did come first in this run.
//
// An asynchronous operation is stamped with its agent's actor, which not even the issuing thread knows. A wait for its
// group, or for its mbarrier's phase, makes it known.
//
// family.h extends all this to the grids that a kernel launches.
//
// A change here must keep three things true:
// - Order comes only from what the program did, and never from the order in which this run happened to take it.
// - Where the model is coarser than the manual, it errs towards more order. That can miss a race, but never invents
// one.
// - A barrier of a whole block or warp allocates nothing, and a join costs only what differs (block_order.h, clock.h).
//
// tests/unit/check/race_model.cpp is the same model with a plain set for each thread. Random kernels must agree in
// both.
#pragma once

#include "check/order/block_order.h"
#include "engine/simt/events.h"

namespace wg::check {

/// What the threads of a running block know.
inline BlockOrder& order_of(const engine::Block& block) { return *block.attached.find<BlockOrder>(); }

/// The stamp of an access that is being made now.
[[gnu::always_inline]] inline Stamp stamp_of(const engine::Context& context, const engine::Access& access) {
  if (access.op.agent != engine::Agent::kMbarrier)
    return order_of(*context.block).stamp(context.warp->index, access.op.agent);
  // What moves no pieces is the signal to that mbarrier itself.
  const engine::Mbarrier mbarrier =
      access.issuers != 0 ? access.mbarrier
                          : engine::Mbarrier{access.owner, access.offsets[engine::first_lane(access.lanes)]};
  return order_of(*mbarrier.block).stamp_of_mbarrier(mbarrier.offset);
}

/// For a barrier that has just completed: whether it orders all of the block's threads.
inline bool orders_whole_block(const engine::Block& block, const engine::Barrier& barrier) {
  return barrier.expected == 0 || engine::lane_count(barrier.waiting_warps) == block.warps.size();
}

/// Whether the lane comes after a strong read that saw the value which its bytes of this access hold now. It then comes
/// after the strong write that left that value, with no fence (PTX ISA, "Causality Order").
///
/// Blocks often count themselves with atomicInc, and the last one resets the counter with a plain store. That store
/// does not race with the increments, because its thread has already seen them all. If every thread of the block
/// makes that store, the later ones find the first one's value there, so `stored`, the lane's value, then counts as
/// seen.
bool has_seen_value(const engine::Context& context, const engine::Access& access, unsigned lane, const void* stored);

}  // namespace wg::check
