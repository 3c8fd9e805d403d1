#include "engine/simt/barrier.h"

#include <algorithm>

#include "engine/simt/worker.h"

namespace wg::engine {
namespace {

using Mode = BarrierOp::Mode;

constexpr uint32_t kClusterArriveKey = Block::kBarriers, kClusterWaitKey = Block::kBarriers + 1;

Context view_of(const Strand& strand) {
  Context view;
  enter(view, *strand.frame);
  return view;
}

void write_reduction(const Strand& strand, const Barrier& barrier) {
  const Mode mode = strand.pc->as<BarrierOp>().mode;
  const bool holds = mode == Mode::kAll ? barrier.votes == barrier.voters : barrier.votes != 0;
  const uint32_t result = mode == Mode::kCount ? barrier.votes : static_cast<uint32_t>(holds);
  const Context view = view_of(strand);
  for (const unsigned lane : lanes_of(strand.lanes)) view.set_value(strand.pc->op[0], lane, result);
}

void resume(Warp& warp, Strand& strand) {
  ++strand.pc;
  strand.wait = Wait::kReady;
  warp.block->ready_warps |= lane_bit(warp.index);
}

uint32_t live_threads(const Block& block) {
  uint32_t threads = 0;
  for (const Warp& warp : block.warps) threads += lane_count(warp.live);
  return threads;
}

/// Whether the code leads from one strand's place to the other's without going round a loop.
bool is_on_one_path(const Strand& a, const Strand& b) {
  std::pair one(a.frame, a.pc), other(b.frame, b.pc);
  while (one.first->sites != other.first->sites) {
    auto& deeper = one.first->depth >= other.first->depth ? one : other;
    deeper = {deeper.first->caller, deeper.first->call};
  }
  const Function& function = *one.first->function;
  return function.leads_forward(function.position(std::min(one.second, other.second)),
                                function.position(std::max(one.second, other.second)));
}

/// A GPU counts arrivals, and does not care where they are. So threads may meet at different barriers on purpose, as
/// long as each comes to equally many. If some then exit while others wait, they have lost count. Unaligned barriers on
/// the two sides of a branch are meant to be paired, and are not followed.
void note_mispairing(const Warp& warp, const Strand& here, const Warp& other_warp, const Strand& other) {
  Block& block = *warp.block;
  block.barriers[here.key].apart = true;
  const bool aligned = here.pc->as<BarrierOp>().aligned && other.pc->as<BarrierOp>().aligned;
  if (!block.mispairing && (aligned || is_on_one_path(here, other)))
    block.mispairing = {where(warp, here), where(other_warp, other), aligned, live_threads(block)};
}

void end_mispairing(Context& context, bool in_step) {
  const std::optional<Mispairing> met = std::exchange(context.block->mispairing, std::nullopt);
  if (!met || context.block->split_warp || (in_step && !met->aligned)) return;
  const Misuse::Kind uneven = met->aligned ? Misuse::Kind::kDivergentBarrier : Misuse::Kind::kUnevenBarriers;
  context.worker->misuse(
      {.kind = in_step ? Misuse::Kind::kBarriersApart : uneven, .where = met->here, .other = met->other});
}

void complete_if_full(Context& context, uint32_t id) {
  Block& block = *context.block;
  Barrier& barrier = block.barriers[id];
  if (barrier.expected == 0 ? (block.live_warps & ~barrier.arrived_warps) != 0 : barrier.arrived < barrier.expected)
    return;
  if (block.mispairing && barrier.expected == 0) [[unlikely]] {
    const bool in_step = live_threads(block) == block.mispairing->threads;
    if (!in_step || !barrier.apart) end_mispairing(context, in_step);
  }
  for (Observer& observer : observers_of(context, Event::kBarrier)) observer.on_barrier_complete(block, id);
  for (const unsigned index : lanes_of(barrier.waiting_warps)) {
    for (Strand& strand : block.warps[index].parked()) {
      if (strand.wait != Wait::kBarrier || strand.key != id) continue;
      if (strand.pc->result_count != 0) write_reduction(strand, barrier);
      resume(block.warps[index], strand);
    }
  }
  barrier = {};
  block.open_barriers &= ~lane_bit(id);
}

uint32_t count_of(Context& context, const Strand& strand) {
  if (!strand.pc->as<BarrierOp>().counted) return 0;
  const auto count = static_cast<uint32_t>(view_of(strand).value(strand.pc->sources()[1], first_lane(strand.lanes)));
  if (count % kWarpSize != 0 || (count == 0 && strand.pc->as<BarrierOp>().mode == Mode::kArrive)) {
    context.worker->misuse({.kind = Misuse::Kind::kBadCount, .where = where(*context.warp, strand), .value = count});
  }
  return (count + kWarpSize - 1) / kWarpSize * kWarpSize;
}

/// Compares an arrival with the first one of its phase.
void check_arrival(Context& context, const Strand& strand, Where here, uint32_t count) {
  const Barrier& barrier = context.block->barriers[strand.key];
  const uint32_t everyone = context.worker->grid.warps_per_block * kWarpSize;
  if ((count != 0 ? count : everyone) != (barrier.expected != 0 ? barrier.expected : everyone)) {
    context.worker->misuse({.kind = Misuse::Kind::kCountMismatch,
                            .where = here,
                            .other = barrier.first,
                            .value = count,
                            .other_value = barrier.expected});
  } else if (count == 0 && barrier.expected == 0) {
    const Warp& first = context.block->warps[barrier.first.thread / kWarpSize];
    if (first.strand_count != 0 && first.strands[0].wait == Wait::kBarrier)
      note_mispairing(*context.warp, strand, first, first.strands[0]);
  }
}

void arrive_at_block(Context& context, const Strand& leader) {
  Warp& warp = *context.warp;
  const uint32_t id = leader.key;
  Barrier& barrier = context.block->barriers[id];
  const uint32_t count = count_of(context, leader);
  const Where here = where(warp, leader);
  if (barrier.arrived == 0) {
    context.block->open_barriers |= lane_bit(id);
    barrier.expected = count;
    barrier.first = here;
  } else if (count != barrier.expected || here.site != barrier.first.site) {
    check_arrival(context, leader, here, count);
  }
  barrier.arrived += kWarpSize;
  barrier.arrived_warps |= lane_bit(warp.index);
  for (Strand& strand : warp.parked()) {
    if (strand.wait != Wait::kAtBarrier || strand.key != id) continue;
    if (strand.pc->result_count != 0) {
      barrier.votes += lane_count(view_of(strand).predicate(strand.pc->sources()[2]) & strand.lanes);
      barrier.voters += lane_count(strand.lanes);
    }
    if (strand.pc->as<BarrierOp>().mode == Mode::kArrive) {
      resume(warp, strand);
    } else {
      strand.wait = Wait::kBarrier;
      barrier.waiting_warps |= lane_bit(warp.index);
    }
  }
  if (barrier.expected != 0) {
    for (Observer& observer : observers_of(context, Event::kBarrier)) observer.on_barrier_arrive(warp, id);
  }
  complete_if_full(context, id);
}

void pass_cluster_barrier(Context& context, Warp& warp) {
  bool passed = false;
  for (Strand& strand : warp.parked()) {
    if (strand.wait != Wait::kClusterBarrier) continue;
    resume(warp, strand);
    passed = true;
  }
  if (!passed) return;
  warp.cluster_arrived = false;
  for (Observer& observer : observers_of(context, Event::kBarrier)) observer.on_cluster_wait(warp);
}

void complete_cluster_if_full(Context& context) {
  Cluster& cluster = *context.block->cluster;
  if (cluster.arrived_warps == 0 || cluster.arrived_warps < cluster.live_warps) return;
  cluster.arrived_warps = 0;
  ++cluster.phase;
  for (Observer& observer : observers_of(context, Event::kBarrier)) observer.on_cluster_complete(cluster);
  for (Block& block : cluster.blocks) {
    for (Warp& warp : block.warps) pass_cluster_barrier(context, warp);
  }
}

void arrive_at_cluster(Context& context, const Strand& leader) {
  Warp& warp = *context.warp;
  Cluster& cluster = *context.block->cluster;
  const uint32_t key = leader.key;
  const bool release = !leader.pc->as<BarrierOp>().relaxed;
  const bool repeated = key == kClusterArriveKey && warp.cluster_phase > cluster.phase;
  if (repeated) {
    context.worker->misuse(
        {.where = where(warp, leader), .text = "a warp arrives twice at one phase of the cluster's barrier"});
  }
  for (Strand& strand : warp.parked()) {
    if (strand.wait != Wait::kAtBarrier || strand.key != key) continue;
    strand.wait = Wait::kClusterBarrier;
    if (key == kClusterArriveKey) resume(warp, strand);
  }
  if (key == kClusterWaitKey) {
    if (warp.cluster_arrived && warp.cluster_phase <= cluster.phase) pass_cluster_barrier(context, warp);
  } else if (!repeated) {
    warp.cluster_arrived = true;
    warp.cluster_phase = cluster.phase + 1;
    ++cluster.arrived_warps;
    for (Observer& observer : observers_of(context, Event::kBarrier)) observer.on_cluster_arrive(warp, release);
    complete_cluster_if_full(context);
  }
}

/// The commonest case by far: a whole warp joins others at a plain __syncthreads(), and is not the last.
bool join_waiting_warps(Context& context, const Instr* instr) {
  Warp& warp = *context.warp;
  const auto op = instr->as<BarrierOp>();
  if (warp.strand_count != 0 || op.mode != Mode::kSync || op.counted || !instr->op[0].constant()) return false;
  const uint32_t id = *context.row<uint32_t>(instr->op[0]);
  if (id >= Block::kBarriers) return false;
  Barrier& barrier = context.block->barriers[id];
  const uint32_t arrived = barrier.arrived_warps | lane_bit(warp.index);
  if (barrier.arrived == 0 || barrier.expected != 0 || barrier.first.site != context.frame->site(instr) ||
      (context.block->live_warps & ~arrived) == 0)
    return false;
  barrier.arrived += kWarpSize;
  barrier.arrived_warps = arrived;
  barrier.waiting_warps |= lane_bit(warp.index);
  warp.park({context.frame, instr, context.lanes, id, Wait::kBarrier});
  return true;
}

}  // namespace

const Instr* run_barrier(Context& context, const Instr* instr) {
  if (context.lanes == context.warp->live && join_waiting_warps(context, instr)) return leave_strand(context, instr);
  Warp& warp = *context.warp;
  const Mode mode = instr->as<BarrierOp>().mode;
  if (mode >= Mode::kClusterArrive) {
    const uint32_t key = mode == Mode::kClusterArrive ? kClusterArriveKey : kClusterWaitKey;
    warp.park({context.frame, instr, context.lanes, key, Wait::kAtBarrier});
  } else {
    const Row id_row = instr->op[instr->result_count];
    const uint32_t* ids = context.row<uint32_t>(id_row);
    for (LaneMask left = context.lanes; left != 0;) {
      const uint32_t id = ids[first_lane(left)];
      const LaneMask lanes =
          id_row.constant() ? left : left & lanes_where([&](unsigned lane) { return ids[lane] == id; });
      left &= ~lanes;
      if (id >= Block::kBarriers) {
        context.worker->misuse({.kind = Misuse::Kind::kBadBarrier, .where = where(context, instr, lanes), .value = id});
      }
      warp.park({context.frame, instr, lanes, id % Block::kBarriers, Wait::kAtBarrier});
    }
  }
  warp.unsettled = true;
  return leave_strand(context, instr);
}

void settle_barriers(Context& context) {
  Warp& warp = *context.warp;
  for (const Strand& strand : warp.parked()) {
    if (strand.wait != Wait::kAtBarrier) return;
  }
  for (uint32_t i = 1; i < warp.strand_count; ++i) {
    const Strand& first = warp.strands[0];
    const Strand& strand = warp.strands[i];
    // After an alloca, lanes that make one call at different times are in different frames.
    const bool apart =
        strand.frame->site(strand.pc) != first.frame->site(first.pc) || strand.frame->depth != first.frame->depth;
    const bool aligned = strand.pc->as<BarrierOp>().aligned || first.pc->as<BarrierOp>().aligned;
    if (strand.key != first.key || (apart && aligned)) {
      warp.block->split_warp = true;
      context.worker->misuse({.kind = Misuse::Kind::kDivergentBarrier,
                              .where = where(warp, strand),
                              .other = where(warp, first),
                              .count = lane_count(strand.lanes)});
    } else if (apart && strand.key < Block::kBarriers && !strand.pc->as<BarrierOp>().counted) {
      note_mispairing(warp, strand, warp, first);
    }
  }
  for (const Strand& strand : warp.parked()) {
    if (strand.wait != Wait::kAtBarrier) continue;
    if (strand.key < Block::kBarriers) {
      arrive_at_block(context, strand);
    } else {
      arrive_at_cluster(context, strand);
    }
  }
}

void on_warp_exit(Context& context) {
  Block& block = *context.block;
  Cluster& cluster = *block.cluster;
  block.live_warps &= ~lane_bit(context.warp->index);
  for (const unsigned id : lanes_of(block.open_barriers)) complete_if_full(context, id);
  if (block.live_warps == 0) end_mispairing(context, true);
  --cluster.live_warps;
  if (context.warp->cluster_phase > cluster.phase) --cluster.arrived_warps;
  complete_cluster_if_full(context);
}

}  // namespace wg::engine
