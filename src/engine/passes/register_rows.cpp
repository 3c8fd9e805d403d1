// A linear scan over the registers' lives.
//
// Predicates, 32-bit and 64-bit registers never share a row: divergent lanes use one frame at different program
// counters, which is safe only while each lane keeps to its own column.
#include "engine/passes/register_rows.h"

#include <algorithm>
#include <array>
#include <queue>
#include <utility>

#include "engine/ir/flow_graph.h"

namespace wg::engine {
namespace {

constexpr uint32_t kNone = UINT32_MAX;

struct Interval {
  uint32_t first = kNone, last = 0;

  void cover(uint32_t at) {
    first = std::min(first, at);
    last = std::max(last, at);
  }
};

std::vector<Interval> find_intervals(const Listing& listing, std::vector<uint32_t>& unset) {
  std::vector<Interval> intervals(listing.registers.size());
  for (uint32_t at = 0; at < listing.operations.size(); ++at) {
    const Operation& op = listing.operations[at];
    if (op.detail.guarded) intervals[op.guard.id].cover(at);
    for (const Reg reg : listing.results(op)) intervals[reg.id].cover(at);
    for (const Reg reg : listing.sources(op)) {
      if (!reg.constant) intervals[reg.id].cover(at);
    }
  }
  const std::vector<BasicBlock> blocks = find_blocks(listing);
  for_each_live_in(listing, blocks, [&](uint32_t reg, uint32_t block) {
    intervals[reg].cover(blocks[block].first);
    if (block == 0) unset.push_back(reg);
    for (const uint32_t from : blocks[block].predecessors) intervals[reg].cover(blocks[from].end - 1);
  });
  for (const uint32_t reg : listing.kept) intervals[reg] = {0, kNone - 1};
  return intervals;
}

size_t pool_of(Width width) { return width == Width::kPred ? 0 : width == Width::k64 ? 2 : 1; }

}  // namespace

RegisterRows assign_rows(const Listing& listing) {
  RegisterRows rows;
  const std::vector<Interval> intervals = find_intervals(listing, rows.unset);
  std::vector<uint32_t> by_start;
  for (uint32_t reg = 0; reg < intervals.size(); ++reg) {
    if (intervals[reg].first != kNone) by_start.push_back(reg);
  }
  std::ranges::stable_sort(by_start, {}, [&](uint32_t reg) { return intervals[reg].first; });

  std::array<std::vector<uint32_t>, 3> free_slots;
  std::array<uint32_t, 3> slot_counts{};
  using Ending = std::pair<uint32_t, uint32_t>;
  std::priority_queue<Ending, std::vector<Ending>, std::greater<>> live;
  rows.offsets.resize(intervals.size());
  for (const uint32_t reg : by_start) {
    for (; !live.empty() && live.top().first < intervals[reg].first; live.pop()) {
      free_slots[pool_of(listing.registers[live.top().second])].push_back(rows.offsets[live.top().second]);
    }
    const size_t pool = pool_of(listing.registers[reg]);
    if (free_slots[pool].empty()) free_slots[pool].push_back(slot_counts[pool]++);
    rows.offsets[reg] = free_slots[pool].back();
    free_slots[pool].pop_back();
    live.emplace(intervals[reg].last, reg);
  }

  constexpr std::array<uint32_t, 3> kSlotBytes = {8, 128, 256};
  std::array<uint32_t, 3> starts{};
  for (size_t pool = 0; pool < starts.size(); ++pool) {
    starts[pool] = rows.bytes;
    rows.bytes += (slot_counts[pool] * kSlotBytes[pool] + 127) / 128 * 128;
  }
  for (const uint32_t reg : by_start) {
    const size_t pool = pool_of(listing.registers[reg]);
    rows.offsets[reg] = starts[pool] + rows.offsets[reg] * kSlotBytes[pool];
  }
  return rows;
}

}  // namespace wg::engine
