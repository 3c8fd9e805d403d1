#include "check/order/family.h"

#include <algorithm>

#include "check/order/block_order.h"
#include "engine/simt/threads.h"
#include "support/error.h"

namespace wg::check {

uint32_t Family::add(const engine::LaunchSpec& spec) {
  const uint64_t cluster = spec.cluster.volume(), first = (blocks_ + cluster - 1) / cluster * cluster;
  blocks_ = first + spec.grid.volume();
  if (blocks_ >= UINT32_MAX) throw Unsupported("a grid and its descendants have over 2^32 blocks");
  members_.push_back({static_cast<uint32_t>(first), spec});
  members_.back().spec.parameters = std::vector<uint8_t>();
  return members_.back().first_block;
}

const Family::Member& Family::member_of(uint32_t block) const {
  return *std::prev(std::ranges::upper_bound(members_, block, {}, &Member::first_block));
}

Clock known_at_call(const engine::Context& context, unsigned lane) {
  BlockOrder* order = context.block->attached.find<BlockOrder>();
  if (order == nullptr) return {};
  // A child sees all that the thread has seen, and so also what was released at a flag that it has read.
  order->fence(context.warp->index, engine::lane_bit(lane), engine::Order::kAcquire, engine::Scope::kGpu);
  return order->release(context.warp->index, engine::lane_bit(lane));
}

}  // namespace wg::check
