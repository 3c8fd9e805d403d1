// RaceChecker: the accesses of whole warps that the pages of global_history.h can list.
#include "check/race/race_checker.h"
#include "check/race/records.h"

namespace wg::check {

[[gnu::noinline]] uint32_t RaceChecker::pattern_if_evenly_spaced(const engine::Access& access, uint32_t stride) {
  // Beyond this a page holds too few lanes for a record of its own.
  constexpr uint32_t kLongestStride = 512;
  if (stride <= access.bytes || stride > kLongestStride) return 0;
  uint32_t uneven = 0;
  for (uint32_t lane = 0, expected = access.offsets[0]; lane < engine::kWarpSize; ++lane, expected += stride)
    uneven |= access.offsets[lane] ^ expected;
  if (uneven != 0) return 0;
  const uint32_t key = stride << 16 | access.bytes;
  auto& [known, pattern] = even_patterns_[key * 0x9e3779b1 >> 29];
  if (known == key) return pattern;
  const std::optional<ShapeId> shape = shapes_.find(access.offsets, engine::kAllLanes, access.bytes, false);
  if (!shape) return 0;
  known = key;
  return pattern = Record::kFirstShape + *shape;
}

[[gnu::noinline, gnu::flatten]] void RaceChecker::check_whole_warp(const engine::Context& context,
                                                                   const engine::Access& access, RaceBlock& state) {
  constexpr uint32_t kPageBytes = GlobalHistory::kPageBytes;
  const uint32_t stride = access.offsets[1] - access.offsets[0];
  const uint32_t pattern =
      access.contiguous ? std::countr_zero(access.bytes) : pattern_if_evenly_spaced(access, stride);
  if (!access.contiguous && pattern == 0) return check(context, access, state);
  const Stamp stamp = state.order->stamp(context.warp->index, engine::Agent::kThread);
  Record& record = *new (&global_.store.draft()) Record(record_of(context, access, stamp));
  record.base = access.offsets[0] & Shape::kOffsetMask;
  record.pattern = pattern;
  if (record.valued && launch_.stores.size() > 1) store_.set(context, access, record);
  for (uint32_t lane = 0, count = 0; lane < engine::kWarpSize; lane += count) {
    const uint32_t offset = access.offsets[lane], first = offset % kPageBytes;
    count = engine::kWarpSize - lane;
    if (first + (count - 1) * stride >= kPageBytes) count = (kPageBytes - 1 - first) / stride + 1;
    const uint32_t end = first + (count - 1) * stride + access.bytes;
    GlobalHistory::Page& page = global_.page(*access.allocation, (access.origin + offset) / kPageBytes);
    std::unique_lock lock = lock_page(page);
    if (end <= kPageBytes && page.try_to_list(record, first, end, global_.store, stride - access.bytes)) continue;
    lock = {};
    // An access does not race with itself, so it does no harm that earlier pages have it already.
    return check(context, access, state);
  }
}

}  // namespace wg::check
