// RaceChecker: the exact comparison of two accesses, lane by lane, where no shortcut has shown them to be ordered.
#include <cstring>

#include "check/init/init_checker.h"
#include "check/race/race_checker.h"
#include "engine/simt/worker.h"

namespace wg::check {
namespace {

using engine::first_lane;
using engine::lanes_of;

const engine::Detail& detail_of(const engine::Context& context, const engine::Access& access) {
  return context.frame->function->detail(access.instr);
}

}  // namespace

bool RaceChecker::compare_parts(const Current& current, const Record& older, uint32_t first, uint32_t end,
                                bool is_known, Record& entered) {
  bool all_ordered = true;
  const auto compare = [&](const Record& part, uint32_t from, uint32_t to) {
    if (!is_known && !(older.is_shaped() && is_clearly_ordered(current, part)) &&
        !compare_lanes(current, part, from, to, entered)) {
      all_ordered = false;
      return;
    }
    if (current.needs_proxy_fence) check_proxy(current, part, from);
    if (is_stale_after(current, part)) report_stale(current, part, from);
  };
  if (!older.is_shaped()) return compare(older, first, end), all_ordered;
  const Shape& shape = shape_table_[older.pattern - Record::kFirstShape];
  Record part = older;
  part.pattern = Record::kNotLinear;
  for (uint32_t stop = end; first < end; first = stop) {
    LaneMask lanes = shape.lanes_at(first - older.base);
    stop = std::min(end,
                    first + shape.bytes - ((first - older.base - shape.steps[first_lane(lanes)]) & Shape::kOffsetMask));
    // Neighbouring lanes count as one, as they do in a span.
    for (; lanes != 0; lanes ^= part.lanes) {
      part.lanes = lanes & ~(lanes + (lanes & -lanes));
      compare(part, first, stop);
    }
  }
  return all_ordered;
}

LaneMask RaceChecker::missing_lanes(const Current& current, const Record& older, LaneMask lanes, LaneMask known) {
  const LaneMask missing = lanes & ~known;
  if (missing == 0 || missing == lanes || !current.record.reads() || launch_.strict) return missing;
  // `compare_own_lanes` has compared the values of such a store.
  const bool stored_together = older.valued && !older.strong && !older.differed &&
                               older.pattern == Record::kNotLinear && actors::agent_of(older.actor) == Agent::kThread;
  if (!stored_together) return missing;
  allow(Allowance::kStoredTogether);
  return 0;
}

bool RaceChecker::is_ordered_by_narrow_fence(const Current& current, const Record& older) {
  const auto is_known_for = [&](Facet facet) {
    const LaneMask known = current.state->order->known_for(facet, current.warp, current.record.lanes, older.stamp());
    return missing_lanes(current, older, older.lanes, known) == 0;
  };
  return current.access->op.space == ptx::Space::kShared &&
         ((older.trait == engine::Trait::kMbarrierInit && is_known_for(Facet::kMbarrierInits)) ||
          is_known_for(Facet::kSharedMemory));
}

bool RaceChecker::overwrites_common_load(const Record& record, const Record& older) {
  return older.reads() && older.pattern == Record::kNotLinear && (record.lanes & ~older.lanes) == 0;
}

bool RaceChecker::has_read_together(const Current& current, const Record& older) {
  const Record& record = current.record;
  // The record of a spare load leaves out the lanes that had no use for it.
  const bool took_part = older.trait == engine::Trait::kSpare || overwrites_common_load(record, older);
  if (!took_part || older.block != record.block || older.actor != record.actor) return false;
  const engine::Frame& frame = *current.context->frame;
  const uint32_t read = older.site - frame.sites, write = frame.function->position(current.access->instr);
  const auto& details = frame.function->details;
  return read < write &&
         std::any_of(&details[read], &details[write], [](const engine::Detail& detail) { return detail.collective(); });
}

bool RaceChecker::refills_after_product(const Current& current, const Record& older) {
  const engine::Access& access = *current.access;
  if (!older.reads() || access.op.space != ptx::Space::kShared || access.op.agent == Agent::kThread) return false;
  const std::optional<Stamp> product = order_of(*access.owner).product_after(older.stamp());
  const BlockOrder& order = *current.state->order;
  return product &&
         (order.known_to_block(*product) | order.known_to_all(current.warp, current.record.lanes, *product)) != 0;
}

bool RaceChecker::is_observed(const Current& current, const Record& older) {
  const Record& record = current.record;
  const BlockOrder& order = *current.state->order;
  if (!older.strong || older.reads() || !record.valued || (!older.wide && older.block != order.id())) return false;
  for (const unsigned lane : lanes_of(record.lanes)) {
    const LaneBytes stored = stored_by(*current.context, *current.access, lane);
    if (!has_seen_value(*current.context, *current.access, lane, stored.data())) return false;
  }
  return true;
}

bool RaceChecker::compare_lanes(const Current& current, const Record& older, uint32_t first, uint32_t end,
                                Record& entered) {
  const Record& record = current.record;
  const engine::Access& access = *current.access;
  if (is_morally_strong(record, older)) return false;
  if (is_ordered_by_narrow_fence(current, older) || is_observed(current, older)) return true;
  if (has_read_together(current, older)) {
    allow(Allowance::kReadTogether);
    return true;
  }
  if (!launch_.strict && refills_after_product(current, older)) {
    allow(Allowance::kReadBeforeProduct);
    return true;
  }
  std::array<LaneMask, engine::kWarpSize> known;
  LaneMask known_to_any = 0;
  for (const unsigned lane : lanes_of(record.lanes))
    known_to_any |= known[lane] = current.state->order->known_to_lane(current.warp, lane, older.stamp());
  // The lanes of a bulk operation issue it together.
  if (access.issuers != 0) known.fill(known_to_any);
  const bool by_value = record.valued && older.valued && !launch_.strict;
  const uint32_t shift = std::min(record.pattern, older.pattern);
  std::optional<Race> race;
  bool ordered = true;
  for (uint32_t offset = first; offset < end;) {
    const uint32_t stop = shift == Record::kNotLinear ? end : std::min(end, ((offset >> shift) + 1) << shift);
    for (const unsigned lane : lanes_of(record.lanes_at(offset))) {
      const LaneMask unordered = missing_lanes(current, older, older.lanes_at(offset), known[lane]);
      if (unordered == 0 || (program_.polls() && follows_flag(current, older, offset, lane, unordered))) continue;
      ordered = false;
      if (by_value && !older.differed && stores_the_same(current, older, lane, offset, stop - offset)) {
        allow(Allowance::kSameValue);
        break;
      }
      if (!race) race = describe(current, older, offset, lane, first_lane(unordered));
      ++race->count;
      entered.differed |= by_value;
      if (by_value) mark_conflict(current, offset, stop - offset, *race);
      break;
    }
    offset = stop;
  }
  if (race && !by_value) {
    report_race(launch_.findings, *race);
    if (older.reads() && !race->warns()) init_state_of(launch_.checked.process).origins.excuse(older.site);
  }
  return ordered;
}

bool RaceChecker::follows_flag(const Current& current, const Record& older, uint32_t offset, unsigned lane,
                               LaneMask others) {
  const BlockOrder& order = *current.state->order;
  const auto has_read_flag = [&](unsigned reader) {
    return missing_lanes(current, older, others, order.pending_for(current.warp, reader, older.stamp())) == 0;
  };
  // A volatile access passes by the cache that a fence would have to empty.
  if (engine::is_volatile(current.record.trait) && has_read_flag(lane)) {
    allow(Allowance::kVolatileAfterFlag);
    return true;
  }
  // The lane that drew the block's number may have told the others with a shuffle.
  if (!order.has_drawn_after(older.stamp()) || (!has_read_flag(lane) && engine::lanes_where(has_read_flag) == 0))
    return false;
  Race race = describe(current, older, offset, lane, first_lane(others));
  race.reason = Race::Reason::kLastBlock;
  race.count = 1;
  report_race(launch_.findings, race);
  return true;
}

bool RaceChecker::stores_the_same(const Current& current, const Record& older, unsigned lane, uint32_t offset,
                                  uint32_t bytes) const {
  const engine::Access& access = *current.access;
  const LaneMask entered = access.lanes & (engine::lane_bit(first_lane(current.record.lanes)) - 1);
  std::optional<LaneBytes> left = stored_at(*current.context, access, entered, offset);
  for (size_t worker = 0; !left && worker < launch_.stores.size(); ++worker) {
    if (launch_.stores[worker] != &store_) left = launch_.stores[worker]->bytes_at(older, access.storage + offset);
  }
  const uint32_t reduced_bits = detail_of(*current.context, access).reduced_bits;
  for (const unsigned peer : lanes_of(reduced_bits != 0 ? access.lanes : engine::lane_bit(lane))) {
    if (((peer ^ lane) & ~reduced_bits) == 0 && access.offsets[peer] == access.offsets[lane] &&
        std::memcmp(left ? left->data() : access.storage + offset,
                    &stored_by(*current.context, access, peer)[offset - access.offsets[peer]], bytes) == 0)
      return true;
  }
  return false;
}

void RaceChecker::mark_conflict(const Current& current, uint32_t offset, uint32_t bytes, const Race& race) const {
  InitChecker::of(*current.context->block)
      .mark_conflict(*current.access, offset, bytes, race.earlier.where.site, race.later.where.site, [&] {
        report::Finding finding = describe_race(launch_.findings, race);
        finding.notes.emplace_back(kConflictUsed);
        launch_.findings.place(finding);
        return finding;
      });
}

void RaceChecker::compare_own_lanes(Current& current, const Span& span) {
  const unsigned lead = first_lane(span.lanes);
  const LaneBytes value = stored_by(*current.context, *current.access, lead);
  const bool by_value = current.record.valued && !launch_.strict;
  for (const unsigned lane : lanes_of(span.lanes & (span.lanes - 1))) {
    if (by_value && stored_by(*current.context, *current.access, lane) == value) {
      allow(Allowance::kSameValue);
      continue;
    }
    if (by_value && ((lane ^ lead) & detail_of(*current.context, *current.access).reduced_bits) != 0) {
      allow(Allowance::kReducedValue);
      continue;
    }
    Race race = describe(current, current.record, span.offset, lane, lead);
    race.count = 1;
    current.record.differed = true;
    by_value ? mark_conflict(current, span.offset, span.bytes, race) : report_race(launch_.findings, race);
    return;
  }
}

void RaceChecker::check_proxy(const Current& current, const Record& older, uint32_t first) {
  const LaneMask unfenced = missing_lanes(current, older, older.lanes_at(first), ~unfenced_lanes(current, older));
  if (unfenced == 0) return;
  const Agent agent = current.access->op.agent;
  if ((agent == Agent::kMatrix || agent == Agent::kTensorCore) && !launch_.strict &&
      (unfenced &
       ~current.state->order->known_for(Facet::kSignalled, current.warp, current.record.lanes, older.stamp())) == 0)
    return allow(Allowance::kSignalledCopy);
  Race race = describe(current, older, first, first_lane(current.record.lanes), first_lane(unfenced));
  race.reason = current.record.reads() ? Race::Reason::kNoProxyFence : Race::Reason::kUnfencedRefill;
  race.count = 1;
  report_race(launch_.findings, race);
}

void RaceChecker::report_stale(const Current& current, const Record& older, uint32_t first) {
  Race race =
      describe(current, older, first, first_lane(current.record.lanes_at(first)), first_lane(older.lanes_at(first)));
  race.reason = older.block == current.record.block ? Race::Reason::kStaleCache : Race::Reason::kCacheAfterAcquire;
  race.count = 1;
  report_race(launch_.findings, race);
}

}  // namespace wg::check
