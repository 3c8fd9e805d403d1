// RaceChecker: the accesses that tile_page.h can hold.
#include "check/race/race_checker.h"

namespace wg::check {

[[gnu::always_inline]] inline bool RaceChecker::is_after_entry(const Current& current, TilePage::Entry& entry,
                                                               uint32_t warp) {
  const Record& older = entry.record;
  if ((entry.known_to & warp) == 0) {
    if (warp != 0 && current.state->order->is_before_barrier(older.stamp())) {
      entry.known_to = UINT32_MAX;
    } else if (is_known_to_access(current, older)) {
      entry.known_to |= warp;
    } else if (!is_clearly_ordered(current, older)) {
      return false;
    }
  }
  if (!current.needs_proxy_fence || (entry.fenced_for & warp) != 0) return true;
  if (unfenced_lanes(current, older) != 0) return false;
  entry.fenced_for |= warp;
  return true;
}

bool RaceChecker::enter_tiles(const Current& current, SharedHistory& history) {
  const engine::Access& access = *current.access;
  const uint32_t first = access.offsets[engine::first_lane(current.record.lanes)];
  TilePage* const tiles = &history.tile(first / TilePage::kBytes);
  if (access.bytes % TilePage::kPieceBytes != 0 || access.used != UINT32_MAX || current.record.strong ||
      tiles->in_cells())
    return false;
  TileLayouts::Layout& layout = layouts_.find(access, current.record.lanes);
  if (layout.parts.empty()) return false;
  Current whole = current;
  if (!describe_whole(whole, layout.pattern)) return false;
  const Record& record = whole.record;
  const bool is_own_warp = record.lanes == engine::kAllLanes && &current.state->history == &history;
  const uint32_t warp = is_own_warp ? engine::lane_bit(current.warp) : 0;
  const auto is_ordered = [&](TilePage::Entry& entry) { return is_after_entry(whole, entry, warp); };
  for (const auto& [page, pieces] : layout.parts) {
    TilePage& tile = tiles[static_cast<int32_t>(page)];
    if (!tile.has_room() || !tile.allows(!record.reads(), pieces, is_ordered)) return false;
  }
  for (const auto& [page, pieces] : layout.parts) {
    TilePage& tile = tiles[static_cast<int32_t>(page)];
    record.reads() ? tile.add_read(record, pieces) : tile.add_write(record, pieces);
  }
  return true;
}

}  // namespace wg::check
