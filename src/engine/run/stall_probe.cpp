#include "engine/run/stall_probe.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <unordered_set>
#include <utility>

#include "support/mix_bits.h"

namespace wg::engine {
namespace {

/// Visits the virtual registers of an operation's results, or of its sources and guard.
template <class Visit>
void for_each_value(const Function& function, uint32_t at, bool results, Visit visit) {
  const Instr& instr = function.code[at];
  const auto first = static_cast<size_t>(instr.rows - function.rows.data());
  const size_t all = instr.result_count + instr.source_count + (function.details[at].guarded ? 1 : 0);
  for (size_t i = results ? 0 : instr.result_count; i < (results ? instr.result_count : all); ++i) {
    if (!instr.rows[i].constant()) visit(function.values[first + i], instr.rows[i]);
  }
}

std::string name_place(const Grid& grid, const Access& access, unsigned lane) {
  if (access.op.space == ptx::Space::kShared) {
    const SharedVariable* variable = variable_at(grid.shared, access.offsets[lane]);
    return variable != nullptr ? fmt::format("`{}` in shared memory", variable->name) : "shared memory";
  }
  if (!access.allocation->name.empty()) return fmt::format("`{}`", access.allocation->name);
  return fmt::format("byte {} of a {}-byte allocation", access.origin + access.offsets[lane], access.allocation->size);
}

std::string describe_wait(const Warp& warp, const Strand& strand) {
  const Block& block = *warp.block;
  switch (strand.wait) {
    case Wait::kCollective:
      return fmt::format("for the other lanes of mask {:#010x}", strand.key);
    case Wait::kAtBarrier:
      return "at a barrier, for the rest of the warp";
    case Wait::kBarrier: {
      const Barrier& barrier = block.barriers[strand.key];
      const uint32_t expected = barrier.expected != 0 ? barrier.expected : lane_count(block.live_warps) * kWarpSize;
      return fmt::format("at barrier {}, which {} of {} threads have reached", strand.key, barrier.arrived, expected);
    }
    case Wait::kClusterBarrier:
      return fmt::format("at the cluster's barrier, which {} of {} warps have reached", block.cluster->arrived_warps,
                         block.cluster->live_warps);
    default:
      return "in a loop that changes nothing";
  }
}

}  // namespace

bool StallProbe::all_stuck(const Schedulers& schedulers, uint32_t rounds) {
  polls_.clear();
  slices_.clear();
  polled_shared_.clear();
  polls_host_ = polls_global_ = false;
  for (const auto& scheduler : schedulers) {
    for (const auto& cluster : scheduler->worker.resident) {
      if (!is_stuck(*scheduler, *cluster, rounds) || scheduler->worker.grid.failed()) return false;
    }
  }
  return true;
}

bool StallProbe::is_stuck(Scheduler& scheduler, Cluster& cluster, uint32_t rounds) {
  std::unordered_set<uint64_t> seen;
  written_.clear();
  changed_ = reads_clock_ = false;
  for (uint32_t round = 0; round < rounds; ++round) {
    scheduler.step(cluster, *this);
    if (changed_ || cluster.live_warps == 0) return false;
    for (auto& [function, slice] : slices_) {
      if (!slice.stale) continue;
      find_relevant(*function, slice);
      seen.clear();  // those states were judged by too few registers
      written_.clear();
    }
    if (std::exchange(reads_clock_, false)) seen.clear();
    if (!seen.insert(digest(cluster)).second) return true;
  }
  return false;
}

void StallProbe::find_relevant(const Function& function, Slice& slice) {
  slice.stale = false;
  slice.relevant.assign(function.values.empty() ? 0 : *std::ranges::max_element(function.values) + 1, false);
  const auto branches = [&](uint32_t at) { return function.details[at].has_target(); };
  const auto has_effect = [&](uint32_t at) {
    bool matters =
        function.details[at].collective() || (function.code[at].flow.rule == Flow::Rule::kEffect && !branches(at));
    for_each_value(function, at, true, [&](uint32_t value, Row) { matters |= slice.relevant[value]; });
    return matters;
  };
  const auto matters = [&](uint32_t at) {
    if (function.details[at].opcode != Opcode::kBranch) return has_effect(at);
    const BranchRegion& region = function.region(at);
    const auto goes_back = [&](uint32_t from) { return branches(from) && function.details[from].target <= from; };
    return region.rejoin <= at || region.rejoin == function.code.size() || goes_back(at) ||
           std::ranges::any_of(region.operations,
                               [&](uint32_t inside) { return has_effect(inside) || goes_back(inside); });
  };
  for (bool grew = true; grew;) {
    grew = false;
    for (auto at = slice.operations.rbegin(); at != slice.operations.rend(); ++at) {
      if (!matters(*at)) continue;
      for_each_value(function, *at, false, [&](uint32_t value, Row) {
        grew |= !slice.relevant[value];
        slice.relevant[value] = true;
      });
    }
  }
}

uint64_t StallProbe::digest(Cluster& cluster) const {
  uint64_t hash = 0;
  const auto add = [&](uint64_t bits) { hash = mix_bits(hash + bits + 1); };
  const auto add_lines = [&](const std::vector<CacheLine>& lines) {
    add(std::hash<std::string_view>()({reinterpret_cast<const char*>(lines.data()), lines.size() * sizeof(CacheLine)}));
  };
  add(cluster.arrived_warps);
  for (Block& block : cluster.blocks) {
    add_lines(block.shared);
    if (block.tensor_memory) add(block.tensor_memory->books.request_count);
    for (const Barrier& barrier : block.barriers) add(barrier.arrived);
    for (Warp& warp : block.warps) {
      add_lines(warp.stacks);
      uint64_t strands = 0;  // in any order
      for (const Strand& strand : warp.parked()) {
        const uint64_t place = uint64_t{strand.frame->site(strand.pc)} << 32 | strand.lanes;
        strands += mix_bits(mix_bits(place) + uint64_t{strand.frame->depth} * 8 + static_cast<uint64_t>(strand.wait));
      }
      add(strands);
    }
  }
  for (const auto& entry : written_) std::ranges::for_each(entry.second, add);
  return hash;
}

void StallProbe::on_access(Context& context, const Access& access) {
  const bool global = access.op.space == ptx::Space::kGlobal;
  if (global && access.op.use != Use::kRead) {
    for (const unsigned lane : lanes_of(access.lanes)) {
      const uint8_t* bytes = access.pointer(lane);
      overwritten_.emplace_back(bytes, std::vector<uint8_t>(bytes, bytes + access.bytes));
    }
  }
  if (access.op.use == Use::kWrite) return;
  polls_global_ |= global;
  polls_host_ |= global && access.allocation->host_visible();
  if (global && access.allocation->shared && std::ranges::count(polled_shared_, access.allocation) == 0)
    polled_shared_.push_back(access.allocation);
  const Site site = context.frame->site(access.instr);
  for (const unsigned lane : lanes_of(access.lanes)) {
    Poll& poll = polls_[{context.warp, lane}];
    if (poll.site == site || (poll.strong && !access.op.strong())) continue;
    const std::string place = name_place(context.worker->grid, access, lane);
    poll = {site, fmt::format("in a loop that reads {}, which nothing will change", place), access.op.strong(),
            global ? access.allocation : nullptr, global ? access.origin + access.offsets[lane] : 0};
  }
}

void StallProbe::on_blocked(const Context& context, const Instr* instr, FunctionRef<std::string()> on_what) {
  const std::string waits_for = on_what();
  for (const unsigned lane : lanes_of(context.active)) {
    polls_[{context.warp, lane}] = {context.frame->site(instr), waits_for, true};
  }
}

void StallProbe::on_step_end(const Context& context, const Frame& frame, const Instr* instr, LaneMask active) {
  for (const auto& [bytes, before] : overwritten_) changed_ |= std::memcmp(bytes, before.data(), before.size()) != 0;
  overwritten_.clear();
  const Function& function = *frame.function;
  const uint32_t at = function.position(instr);
  Slice& slice = slices_[&function];
  slice.executed.resize(function.code.size());
  if (!slice.executed[at]) {
    slice.executed[at] = true;
    slice.stale = true;
    slice.operations.push_back(at);
  }
  if (slice.stale) return;
  for_each_value(function, at, true, [&](uint32_t value, Row row) {
    if (!slice.relevant[value]) return;
    reads_clock_ |= function.details[at].effects.has(effect::kReadsClock);
    auto& values = written_[{context.warp, frame.sites, value}];
    for (const unsigned lane : lanes_of(active)) values[lane] = context.value(row, lane);
  });
}

Deadlock StallProbe::describe(const ClusterQueue& queue) const {
  const Grid& grid = queue.grid;
  Deadlock deadlock;
  uint64_t started = 0;
  const auto add_waiters = [&](Warp& warp) {
    for (const Strand& strand : warp.parked()) {
      Waiter& waiter =
          deadlock.waiters.emplace_back(Waiter{where(warp, strand), strand.lanes, describe_wait(warp, strand)});
      const auto poll = polls_.find({&warp, first_lane(strand.lanes)});
      if (strand.wait > Wait::kYielded || poll == polls_.end()) continue;
      waiter.where.site = poll->second.site;
      waiter.waits_for = poll->second.waits_for;
      waiter.polled = poll->second.allocation;
      waiter.polled_offset = poll->second.offset;
    }
  };
  for (const Worker* worker : grid.workers) {
    started += worker->finished_clusters + worker->resident.size();
    for (const auto& cluster : worker->resident) {
      deadlock.resident_blocks += cluster->blocks.size();
      for (Block& block : cluster->blocks) std::ranges::for_each(block.warps, add_waiters);
    }
  }
  deadlock.unstarted_blocks = (queue.count - started) * grid.spec.cluster.volume();
  return deadlock;
}

}  // namespace wg::engine
