#include "check/race/race_checker.h"

#include <cstring>
#include <utility>

#include "check/init/init_checker.h"
#include "engine/simt/addresses.h"
#include "engine/simt/worker.h"

namespace wg::check {
namespace {

using engine::Agent;
using engine::first_lane;
using engine::lanes_of;
using engine::Use;

/// After a race is found, older records would only show it again.
constexpr int kPatience = 8;
constexpr int kLongHistory = 16;
/// An access of more spans than this is entered as a whole.
constexpr unsigned kFewSpans = 3;

RaceBlock& race_state_of(const engine::Block& block) { return *block.attached.find<RaceBlock>(); }

/// Makes the record stand for one span. The pieces of a bulk operation all belong to the lanes that issued it.
void aim(Record& record, const Span& span, uint32_t lane_bytes, LaneMask issuers) {
  const bool linear = span.linear && issuers == 0;
  record.lanes = issuers != 0 ? issuers : span.lanes;
  record.base = linear ? span.offset & Shape::kOffsetMask : 0;
  record.pattern = linear ? static_cast<uint32_t>(std::countr_zero(lane_bytes)) : Record::kNotLinear;
}

/// Calls `visit(start, first, end)` for the bytes of the span in each page, which begins at `start`.
template <uint32_t kPageBytes, class Visit>
[[gnu::always_inline]] inline void for_each_page(const Span& span, Visit visit) {
  const uint32_t end = span.offset + span.bytes;
  for (uint32_t first = span.offset; first < end;) {
    const uint32_t start = first / kPageBytes * kPageBytes, stop = std::min(end, start + kPageBytes);
    visit(start, first, stop);
    first = stop;
  }
}

/// The same for all spans, with the lanes as a fourth argument.
template <uint32_t kPageBytes, class Visit>
[[gnu::always_inline]] inline void for_each_piece(const Spans& spans, Visit visit) {
  if (const uint32_t bytes = spans.lane_bytes(); spans.is_scattered()) {
    const uint32_t* offsets = spans.offsets().data();
    for (LaneMask left = spans.lanes(); left != 0; left &= left - 1) {
      const uint32_t first = offsets[first_lane(left)];
      visit(first / kPageBytes * kPageBytes, first, first + bytes, left & -left);
    }
    return;
  }
  for (const Span span : spans) {
    for_each_page<kPageBytes>(span, [&](uint32_t start, uint32_t first, uint32_t end)
                                        __attribute__((always_inline)) { visit(start, first, end, span.lanes); });
  }
}

/// Whether a bulk copy writes shared memory. One short piece may be an st.async, which needs no proxy fence.
bool refills_shared(const engine::Access& access) {
  return access.op.use == Use::kWrite && access.op.space == ptx::Space::kShared && access.issuers != 0 &&
         (access.bytes > 16 || !std::has_single_bit(access.lanes));
}

const engine::Detail& detail_of(const engine::Context& context, const engine::Access& access) {
  return context.frame->function->detail(access.instr);
}

/// The lanes of a spare load that have a use for it.
LaneMask busy_lanes(const engine::Context& context, const engine::Access& access) {
  const Dim3 block = context.worker->grid.spec.block;
  const uint32_t idle_bits = block.volume() == block.x ? detail_of(context, access).idle_bits : 0;
  const uint32_t first = context.warp->index * engine::kWarpSize;
  return access.lanes & engine::lanes_where([&](unsigned lane) { return ((first + lane) & idle_bits) == 0; });
}

}  // namespace

GlobalHistory::Access& GlobalShadow::view(size_t worker) {
  if (worker == views.size()) views.push_back(std::make_unique<GlobalHistory::Access>(history));
  return *views[worker];
}

RaceChecker::RaceChecker(RaceLaunch& launch)
    : Observer(engine::EventMask{engine::Event::kBarrier, engine::Event::kBlockEnd}.with_contended_accesses()),
      launch_(launch),
      program_(launch.findings.spec().kernel->program()),
      cluster_size_(static_cast<uint32_t>(launch.findings.spec().cluster.volume())),
      barriers_forget_(cluster_size_ == 1 && !program_.effects.has(engine::effect::kAsynchronous)),
      orders_blocks_(program_.effects.has(engine::effect::kReleases) || launch.kin != nullptr),
      first_block_(launch.kin != nullptr ? launch.kin->first_block : 0),
      global_(launch.global.view(launch.stores.size())),
      shape_table_(launch.global.history.shapes),
      shapes_(launch.global.history.shapes) {
  launch.stores.push_back(&store_);
}

bool RaceChecker::on_block_start(engine::Block& block) {
  if (!launch_.checked.samples(block)) return false;
  auto& state = block.attached.get<RaceBlock>();
  state.order = &order_of(block);
  state.history.reset(static_cast<uint32_t>(block.shared.size() * sizeof(engine::CacheLine)));
  state.verified_generation = state.last_barrier = 0;
  state.known.reset();
  return true;
}

void RaceChecker::on_block_end(engine::Block& block) {
  RaceBlock& state = race_state_of(block);
  if (state.visits.empty()) return;
  for (const auto& [visitor, visit] : std::exchange(state.visits, {})) {
    if ((visit.first.lanes & ~state.order->known_at_exit(visit.first.stamp())) == 0) continue;
    actors::agent_of(visit.first.actor) == Agent::kBulkRead
        ? report_abandoned_store(launch_.findings, visit.second, block.exit)
        : report_early_exit(launch_.findings, visit.second, visit.first.use, block.exit);
  }
}

void RaceChecker::on_barrier_complete(engine::Block& block, uint32_t barrier) {
  if (!orders_whole_block(block, block.barriers[barrier])) return;
  RaceBlock& state = race_state_of(block);
  state.last_barrier = block.barriers[barrier].first.site;
  if (barriers_forget_) state.history.forget();
}

[[gnu::always_inline]] inline bool RaceChecker::defer(const engine::Context& context, const engine::Access& access,
                                                      RaceBlock& state) const {
  const uint32_t warp = context.warp->index;
  return barriers_forget_ && state.history.store.records.empty() && access.used == UINT32_MAX &&
         access.bytes == access.op.bytes() && !access.escapes && launch_.is_strong(access.op) == access.op.strong() &&
         state.history.deferred.add(access, context.frame->line_site(access.instr), warp, state.order->time_of(warp));
}

[[gnu::always_inline]] inline bool RaceChecker::is_never_written(const engine::Access& access) {
  if (!launch_.inputs.holds(*access.allocation)) return access.allocation->kind == memory::Kind::kConstant;
  if (access.op.use == Use::kRead) return launch_.inputs.may_skip(input_reads_);
  launch_.inputs.give_up();
  return false;
}

void RaceChecker::on_access(engine::Context& context, const engine::Access& access) {
  RaceBlock& state = race_state_of(*context.block);
  const bool harmless =
      access.op.space == ptx::Space::kGlobal ? is_never_written(access) : defer(context, access, state);
  if (!harmless) check(context, access, state);
}

[[gnu::noinline]] void RaceChecker::check(const engine::Context& context, const engine::Access& access,
                                          RaceBlock& state) {
  RaceBlock* owner = access.op.space == ptx::Space::kGlobal ? nullptr : &race_state_of(*access.owner);
  // Cooperative groups order their own scratch space with shuffles, which is NVIDIA's privilege.
  if (owner != nullptr && access.offsets[first_lane(access.lanes)] < engine::shared_address::kReservedBytes) return;
  const engine::MemoryOp op = access.op;
  const LaneMask lanes = op.trait == engine::Trait::kSpare ? busy_lanes(context, access) : access.lanes;
  if (lanes != access.lanes) allow(Allowance::kSpareLoad);
  if (lanes == 0) return;
  if (op.trait == engine::Trait::kFirstGuess) allow(Allowance::kFirstGuess);
  const Stamp stamp = stamp_of(context, access);
  engine::Scope reach = engine::info_of(op.space).reach;
  if (reach == engine::Scope::kCluster && cluster_size_ == 1) reach = engine::Scope::kBlock;
  const bool valued = op.use == Use::kWrite && !access.stored.empty();
  const bool strong = launch_.is_strong(op);
  Current current{
      .context = &context,
      .access = &access,
      .state = &state,
      .record = {.block = stamp.block,
                 .time = stamp.time,
                 .site = context.frame->line_site(access.instr),
                 .lanes = lanes,
                 .actor = stamp.actor,
                 .scope = op.scope,
                 .trait = op.trait,
                 .use = op.use,
                 .strong = strong,
                 .wide = strong && op.scope >= reach,
                 .valued = valued},
      .warp = context.warp->index,
      .needs_proxy_fence = engine::info_of(op.agent).async_proxy && (op.use == Use::kRead || refills_shared(access))};
  if (valued && owner == nullptr && launch_.stores.size() > 1) store_.set(context, access, current.record);
  if (owner != nullptr && (owner != &state || stamp.block != state.order->id() || op.agent == Agent::kBulkRead)) {
    Record visit = current.record;
    if (access.issuers != 0) visit.lanes = access.issuers;
    owner->visits[{stamp.block, stamp.actor}] = {visit, engine::where(context, access.instr, visit.lanes)};
  }
  if (owner != nullptr) {
    if (!owner->history.deferred.listed().empty()) enter_listed(*owner);
    owner->history.compact_if_large();
  }
  const Spans spans(access.offsets, lanes, access.bytes, access.contiguous, access.used);
  SharedHistory* shared = owner != nullptr ? &owner->history : nullptr;
  if (spans.count() > kFewSpans && enter_whole(current, spans, shared)) return;
  for (const Span span : spans) {
    aim(current.record, span, access.bytes, access.issuers);
    current.record.differed = false;
    if (!strong && !access.stored.empty() && !span.linear && !std::has_single_bit(span.lanes))
      compare_own_lanes(current, span);
    shared != nullptr ? enter_shared(current, span, *shared) : enter_global(current, span);
  }
}

/// The histories that one access has met so far, and what each has become.
class RaceChecker::Outcomes {
 public:
  /// `enter(head)` gives the new history, or 0 if the lanes must be compared one by one.
  template <class Enter>
  [[gnu::always_inline]] RecordId after(RecordId head, Enter enter) {
    auto& [old_head, new_head] = known_[head * 0x9e3779b1 >> (32 - kLogCount)];
    if (old_head != ~head) [[unlikely]] {
      new_head = enter(head);
      old_head = ~head;
    }
    return new_head;
  }

 private:
  static constexpr unsigned kLogCount = 5;

  std::array<std::pair<RecordId, RecordId>, 1U << kLogCount> known_{};  // the first is inverted, so that 0 is none
};

bool RaceChecker::enter_whole(Current& current, const Spans& spans, SharedHistory* shared) {
  const engine::Access& access = *current.access;
  Current whole = current;
  whole.is_whole = true;
  if (access.issuers != 0) {
    aim(whole.record, {}, 0, access.issuers);
  } else {
    const std::optional<ShapeId> shape =
        access.used == UINT32_MAX && !current.needs_proxy_fence
            ? shapes_.find(access.offsets, whole.record.lanes, access.bytes, !whole.record.reads())
            : std::nullopt;
    if (!shape) return false;
    whole.record.base = access.offsets[first_lane(whole.record.lanes)] & Shape::kOffsetMask;
    whole.record.pattern = Record::kFirstShape + *shape;
  }

  Outcomes outcomes;
  const auto enter = [&](auto& store, CellPage& page, uint32_t start, uint32_t first, uint32_t end,
                         LaneMask lanes) __attribute__((always_inline)) {
    const uint8_t shift = page.shift;
    RecordId* const stop = page.cells + ((end - start - 1) >> shift) + 1;
    for (RecordId* cell = page.cells + ((first - start) >> shift); cell != stop; ++cell) {
      const RecordId entered =
          outcomes.after(store.holds(*cell) ? *cell : 0,
                         [&](RecordId head) __attribute__((noinline)) { return enter_run(whole, store, head, 0, 0); });
      if (entered == 0) [[unlikely]] {
        const uint32_t offset = access.offsets[first_lane(lanes)];
        aim(current.record, {offset, 0, lanes, access.offsets[engine::last_lane(lanes)] != offset}, access.bytes,
            access.issuers);
        return enter_cells(current, store, page, start, start + (static_cast<uint32_t>(cell - page.cells) << shift),
                           end);
      }
      *cell = entered;
    }
  };
  if (shared != nullptr) {
    for_each_piece<SharedHistory::kPageBytes>(
        spans, [&](uint32_t start, uint32_t first, uint32_t end, LaneMask lanes) __attribute__((always_inline)) {
          enter(shared->store, shared->page_for(start, first, end), start, first, end, lanes);
        });
    return true;
  }
  // Neighbouring lanes are mostly in one page, whose lock is then kept.
  std::unique_lock<SpinLock> lock;
  GlobalHistory::Page* page = nullptr;
  uint32_t page_start = 1;
  for_each_piece<GlobalHistory::kPageBytes>(
      spans, [&](uint32_t start, uint32_t first, uint32_t end, LaneMask lanes) __attribute__((always_inline)) {
        if (start != page_start) {
          lock = {};
          page_start = start;
          page = &global_.page(*access.allocation, (access.origin + start) / GlobalHistory::kPageBytes);
          lock = lock_page(*page);
          if (page->listed != 0) enter_listed(*page, start);
        }
        enter(global_.store, global_.split(*page, first - start, end - start), start, first, end, lanes);
      });
  return true;
}

void RaceChecker::enter_listed(RaceBlock& state) {
  for (const DeferredAccesses::Listed& listed : state.history.deferred.listed()) {
    const engine::MemoryOp op = listed.op;
    Current current{.state = &state,
                    .record = {.block = state.order->id(),
                               .time = listed.time,
                               .site = listed.site,
                               .actor = static_cast<Actor>(listed.warp),
                               .scope = op.scope,
                               .trait = op.trait,
                               .use = op.use,
                               .strong = op.strong(),
                               .wide = op.strong(),
                               .valued = listed.valued && op.use == Use::kWrite},
                    .warp = listed.warp};
    for (const Span span : Spans(listed.offsets, listed.lanes, op.bytes(), listed.contiguous)) {
      aim(current.record, span, op.bytes(), 0);
      enter_shared(current, span, state.history);
    }
  }
  state.history.deferred.clear();
}

void RaceChecker::enter_listed(GlobalHistory::Page& page, uint32_t start) {
  page.take_listed(global_.store, [&](const Record& read, uint32_t first, uint32_t end) {
    enter_cells({.record = read}, global_.store, global_.split(page, first, end), start, start + first, start + end);
  });
}

void RaceChecker::enter_shared(Current& current, const Span& span, SharedHistory& history) {
  for_each_page<SharedHistory::kPageBytes>(span, [&](uint32_t start, uint32_t first, uint32_t end) {
    enter_cells(current, history.store, history.page_for(start, first, end), start, first, end);
  });
}

std::unique_lock<SpinLock> RaceChecker::lock_page(GlobalHistory::Page& page) const {
  return launch_.stores.size() > 1 ? std::unique_lock(page.lock) : std::unique_lock<SpinLock>();
}

void RaceChecker::enter_global(Current& current, const Span& span) {
  const engine::Access& access = *current.access;
  for_each_page<GlobalHistory::kPageBytes>(span, [&](uint32_t start, uint32_t first, uint32_t end) {
    GlobalHistory::Page& page = global_.page(*access.allocation, (access.origin + start) / GlobalHistory::kPageBytes);
    const std::unique_lock lock = lock_page(page);
    if (current.record.reads() && !current.record.strong && page.can_list())
      return page.list(current.record, first - start, end - start, global_.store);
    if (page.listed != 0) enter_listed(page, start);
    enter_cells(current, global_.store, global_.split(page, first - start, end - start), start, first, end);
  });
}

template <class Store>
void RaceChecker::enter_cells(const Current& current, Store& store, CellPage& page, uint32_t page_start, uint32_t first,
                              uint32_t end) {
  RecordId* cell = page.cells + ((first - page_start) >> page.shift);
  RecordId* const stop = page.cells + ((end - page_start - 1) >> page.shift) + 1;
  const RecordId* const start = cell;
  while (cell < stop) {
    const RecordId head = store.holds(*cell) ? *cell : 0;
    RecordId differences = 0;
    for (const RecordId* other = cell; cell == start && other < stop; ++other) differences |= *other ^ *cell;
    RecordId* run_end = cell == start && differences == 0 ? stop : cell + 1;
    while (run_end < stop && (head != 0 ? *run_end == head : !store.holds(*run_end))) ++run_end;
    const uint32_t last = std::min(end, first + (static_cast<uint32_t>(run_end - cell) << page.shift));
    const RecordId entered = enter_run(current, store, head, first, last);
    for (; cell < run_end; ++cell) *cell = entered;
    first = last;
  }
}

template <class Store>
RecordId RaceChecker::enter_run(const Current& current, Store& store, RecordId head, uint32_t first, uint32_t end) {
  Record entered = current.record;
  entered.covers = !entered.reads();
  if (head == 0) return store.add(entered);
  if (current.access == nullptr) {
    entered.covers = false;
  } else if (!compare_with_history(current, store, head, first, end, entered)) {
    return 0;
  }
  const Record& newest = store[head];
  const auto is_repeated_by = [&](const Record& older) {
    return older.time == entered.time && older.repeats(entered) && older.differed == entered.differed;
  };
  if (is_repeated_by(newest) ||
      (store.holds(newest.next) && newest.actor == entered.actor && is_repeated_by(store[newest.next])))
    return head;
  // If no block can ever be ordered after another, accesses from two of them conflict with whatever a third's would.
  if (!orders_blocks_ && newest.use == entered.use && newest.is_compatible(entered)) {
    if (newest.sealed) return head;
    entered.sealed = newest.block != entered.block;
  }
  entered.link_to(head, store);
  return store.add(entered);
}

template <class Store>
bool RaceChecker::compare_with_history(const Current& current, const Store& store, RecordId head, uint32_t first,
                                       uint32_t end, Record& entered) {
  const Record& record = current.record;
  RaceBlock& state = *current.state;
  constexpr bool kGlobal = std::is_same_v<Store, GlobalRecords::Cursor>;
  RecordId first_write = 0;
  int steps = 0, patience = kPatience;
  bool block_knows_all = true;
  for (RecordId id = head; store.holds(id) && patience > 0;) {
    const Record& older = store[id];
    const bool both_read = record.reads() && older.reads();
    const bool both_strong =
        record.strong && older.strong && (older.block == record.block || (record.wide && older.wide));
    if (both_read || both_strong) {
      const bool whole_run = record.is_compatible(older) || (both_read ? !older.strong : !older.wide);
      id = whole_run ? older.skip : older.next;
      entered.covers = false;
      block_knows_all &= both_read && (!whole_run || !older.strong);
      continue;
    }
    if (kGlobal && steps++ == 0 && record.reads() && !older.covers && record.trait != engine::Trait::kReadOnly) {
      first_write = id;
      if (state.verified_generation == launch_.generation && state.verified[id % state.verified.size()] == id)
        return true;
    }
    const bool known =
        kGlobal ? (older.lanes & ~state.order->known_to_block(older.stamp())) == 0 : is_known_to_access(current, older);
    block_knows_all &= known;
    bool ordered = known || is_clearly_ordered(current, older);
    const bool is_stale = is_stale_after(current, older);
    if (!ordered || is_stale || (current.needs_proxy_fence && unfenced_lanes(current, older) != 0)) {
      if (current.is_whole) return false;
      ordered = compare_parts(current, older, first, end, ordered, entered);
      if (ordered && is_stale) return true;
    }
    if (ordered) {
      if (older.covers) break;
    } else {
      entered.covers = false;
      if (!is_morally_strong(record, older)) --patience;
    }
    id = older.next;
  }
  if (first_write == 0 || steps < kLongHistory || !block_knows_all) return true;
  if (std::exchange(state.verified_generation, launch_.generation) != launch_.generation) state.verified = {};
  state.verified[first_write % state.verified.size()] = first_write;
  return true;
}

bool RaceChecker::compare_parts(const Current& current, const Record& older, uint32_t first, uint32_t end,
                                bool is_known, Record& entered) {
  const Shape* shape = older.is_shaped() ? &shape_table_[older.pattern - Record::kFirstShape] : nullptr;
  Record part = older;
  bool all_ordered = true;
  for (uint32_t stop = end; first < end; first = stop) {
    if (shape != nullptr) {
      part.lanes = shape->lanes_at(first - older.base);
      part.pattern = Record::kNotLinear;
      const uint32_t inside = (first - older.base - shape->steps[first_lane(part.lanes)]) & Shape::kOffsetMask;
      stop = std::min(end, first + shape->bytes - inside);
    }
    if (!is_known && (shape == nullptr || !is_clearly_ordered(current, part)) &&
        !compare_lanes(current, part, first, stop, entered)) {
      all_ordered = false;
      continue;
    }
    if (current.needs_proxy_fence) check_proxy(current, part, first);
    if (is_stale_after(current, part)) report_stale(current, part, first);
  }
  return all_ordered;
}

template <class LookUp>
LaneMask RaceChecker::remembered(const Current& current, LaneMask lanes, Facet facet, const Record& older,
                                 LookUp look_up) {
  return lanes == engine::kAllLanes && older.block == current.state->order->id()
             ? current.state->known.lanes(current.warp, facet, older.stamp(), look_up)
             : look_up();
}

bool RaceChecker::is_known_to_access(const Current& current, const Record& older) {
  const BlockOrder& order = *current.state->order;
  if (order.is_before_barrier(older.stamp())) return true;
  const LaneMask lanes = current.access->issuers != 0 ? current.access->issuers : current.access->lanes;
  const auto look_up = [&] {
    const LaneMask known = order.known_to_block(older.stamp());
    return known == engine::kAllLanes ? known : known | order.known_to_all(current.warp, lanes, older.stamp());
  };
  return (older.lanes & ~remembered(current, lanes, Facet::kAll, older, look_up)) == 0;
}

bool RaceChecker::is_clearly_ordered(const Current& current, const Record& older) {
  const Record& record = current.record;
  const BlockOrder& order = *current.state->order;
  if (older.reads() && older.block != order.id() && order.is_read_over(older.stamp())) {
    allow(Allowance::kReadsOver);
    return true;
  }
  if (older.actor == current.warp && older.block == order.id() && older.pattern == record.pattern) {
    // Each byte is touched by the same single lane both times.
    const auto origin = [](const Record& of) {
      return (of.base - (of.is_shaped() ? 0 : first_lane(of.lanes) << of.pattern)) & Shape::kOffsetMask;
    };
    if (record.pattern == Record::kNotLinear ? older.lanes == record.lanes && std::has_single_bit(record.lanes)
                                             : origin(older) == origin(record))
      return true;
  }
  return (older.lanes & ~order.known_to_all(current.warp, record.lanes, older.stamp())) == 0;
}

bool RaceChecker::is_ordered_by_narrow_fence(const Current& current, const Record& older) {
  const auto is_known_for = [&](Facet facet) {
    return (older.lanes & ~current.state->order->known_for(facet, current.warp, current.record.lanes, older.stamp())) ==
           0;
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
  if (!older.strong || older.reads() || !record.valued || !std::has_single_bit(record.lanes) ||
      (!older.wide && older.block != order.id()))
    return false;
  return has_seen_value(*current.context, *current.access, first_lane(record.lanes));
}

bool RaceChecker::is_morally_strong(const Record& a, const Record& b) const {
  if (!a.strong || !b.strong) return false;
  const engine::Scope needed = a.block == b.block                                   ? engine::Scope::kBlock
                               : a.block / cluster_size_ == b.block / cluster_size_ ? engine::Scope::kCluster
                                                                                    : engine::Scope::kGpu;
  return a.scope >= needed && b.scope >= needed;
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
      const LaneMask unordered = older.lanes_at(offset) & ~known[lane];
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
  if ((others & ~order.pending_for(current.warp, lane, older.stamp())) != 0) return false;
  // A volatile access passes by the cache that a fence would have to empty.
  if (engine::is_volatile(current.record.trait)) {
    allow(Allowance::kVolatileAfterFlag);
    return true;
  }
  if (!order.has_drawn_after(older.stamp())) return false;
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

LaneMask RaceChecker::unfenced_lanes(const Current& current, const Record& older) const {
  // A proxy fence is followed only for the writes of its own cluster.
  if (engine::info_of(actors::agent_of(older.actor)).async_proxy ||
      (older.block != current.record.block && older.block / cluster_size_ != current.record.block / cluster_size_))
    return 0;
  // Working pipelines refill a stage that was only read, with no fence.
  if (older.reads() && !launch_.strict) return 0;
  const bool shared = current.access->op.space == ptx::Space::kShared;
  const Facet facet = shared ? Facet::kSharedToAsyncProxy : Facet::kGlobalToAsyncProxy;
  const LaneMask lanes = current.record.lanes;
  return older.lanes & ~remembered(current, lanes, facet, older, [&] {
           return current.state->order->known_for(facet, current.warp, lanes, older.stamp());
         });
}

void RaceChecker::check_proxy(const Current& current, const Record& older, uint32_t first) {
  const LaneMask unfenced = older.lanes_at(first) & unfenced_lanes(current, older);
  if (unfenced == 0) return;
  if (current.access->op.agent == Agent::kMatrix && !launch_.strict &&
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

LaunchCheck observe_races(CheckedLaunch& launch) {
  class RaceCheck final : public WorkerObservers<RaceChecker, RaceLaunch> {
   public:
    explicit RaceCheck(CheckedLaunch& checked) : WorkerObservers(launch_), launch_(checked) {}

   private:
    bool compact() { return launch_.global.history.compact_if_large(launch_.global.views); }

    void on_pause() override { launch_.generation += compact() ? 1 : 0; }

    void on_end(engine::Outcome /*outcome*/) override {
      if (launch_.kin != nullptr) compact();
      for (size_t rule = 0; rule < kAllowanceNames.size(); ++rule) {
        uint64_t uses = 0;
        for (const auto& worker : workers) uses += worker->uses_of(static_cast<Allowance>(rule));
        if (uses != 0) launch_.checked.sink.allowance(kAllowanceNames[rule], uses);
      }
    }

    RaceLaunch launch_;
  };
  return launch.checks.race ? std::make_unique<RaceCheck>(launch) : nullptr;
}

}  // namespace wg::check
