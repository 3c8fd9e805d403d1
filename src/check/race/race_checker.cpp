#include "check/race/race_checker.h"

#include <utility>

#include "check/race/records.h"
#include "engine/simt/addresses.h"
#include "engine/simt/worker.h"

namespace wg::check {
namespace {

using engine::Agent;
using engine::first_lane;
using engine::Use;

/// After a race is found, older records would only show it again.
constexpr int kPatience = 8;
constexpr int kLongHistory = 16;
/// An access of more spans than this is entered as a whole.
constexpr unsigned kFewSpans = 3;
/// From this architecture on, a block's shared memory outlasts its bulk stores. The project ptxv has measured that on a
/// GB300, and the kernels of CUTLASS and FlashAttention-4 rely on it.
constexpr int kFirstToOutlastStores = 100;

RaceBlock& race_state_of(const engine::Block& block) { return *block.attached.find<RaceBlock>(); }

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

/// Whether a bulk copy writes shared memory. One short piece may be an st.async, which needs no proxy fence.
bool refills_shared(const engine::Access& access) {
  return access.op.use == Use::kWrite && access.op.space == ptx::Space::kShared && access.issuers != 0 &&
         (access.bytes > 16 || !std::has_single_bit(access.lanes));
}

/// The lanes of a spare load that have a use for it. For a wgmma, that is all or none.
LaneMask busy_lanes(const engine::Context& context, const engine::Access& access) {
  const Dim3 block = context.worker->grid.spec.block;
  const uint32_t idle_bits = block.volume() == block.x ? context.frame->function->detail(access.instr).idle_bits : 0;
  if (idle_bits == 0) return access.lanes;
  const uint32_t first = context.warp->index * engine::kWarpSize;
  return access.lanes & engine::lanes_where([&](unsigned lane) { return ((first + lane) & idle_bits) == 0; });
}

/// Whether it is a weak access of a whole warp to global memory, as most are.
bool is_plain_and_whole(const engine::Access& access) {
  const engine::MemoryOp op = access.op;
  return access.lanes == engine::kAllLanes && op.space == ptx::Space::kGlobal && !op.strong() &&
         op.agent == Agent::kThread && op.trait != engine::Trait::kSpare && access.used == UINT32_MAX &&
         access.issuers == 0;
}

/// For a barrier that has just completed.
bool next_phase_cannot_race(engine::Block& block, const engine::Barrier& barrier) {
  uint8_t uses = 0;
  for (const unsigned warp : engine::lanes_of(block.live_warps)) {
    for (const engine::Strand& strand : block.warps[warp].parked())
      uses |= strand.frame->function->detail(strand.pc).phase_uses;
    if (uses == engine::phase_use::kAnything) return false;
  }
  return barrier.expected == 0 && (block.live_warps & ~barrier.waiting_warps) == 0;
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
  state.history.reset(static_cast<uint32_t>(block.shared.size() * sizeof(engine::CacheLine)), !barriers_forget_);
  state.verified_generation = state.last_barrier = 0;
  state.known.reset();
  return true;
}

void RaceChecker::on_block_end(engine::Block& block) {
  RaceBlock& state = race_state_of(block);
  if (state.visits.empty()) return;
  for (const auto& [visitor, visit] : std::exchange(state.visits, {})) {
    if ((visit.first.lanes & ~state.order->known_at_exit(visit.first.stamp())) == 0) continue;
    if (actors::agent_of(visit.first.actor) != Agent::kBulkRead) {
      report_early_exit(launch_.findings, visit.second, visit.first.use, block.exit);
    } else if (launch_.findings.spec().gpu->arch >= kFirstToOutlastStores && !launch_.strict) {
      allow(Allowance::kStoreAtExit);
    } else {
      report_abandoned_store(launch_.findings, visit.second, block.exit);
    }
  }
}

void RaceChecker::on_barrier_complete(engine::Block& block, uint32_t barrier) {
  block.heedless &= ~self();
  if (!orders_whole_block(block, block.barriers[barrier])) return;
  RaceBlock& state = race_state_of(block);
  state.last_barrier = block.barriers[barrier].first.site;
  if (!barriers_forget_) return;
  state.history.forget();
  if (next_phase_cannot_race(block, block.barriers[barrier])) block.heedless |= self();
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
  if (!harmless) is_plain_and_whole(access) ? check_whole_warp(context, access, state) : check(context, access, state);
}

[[gnu::noinline]] void RaceChecker::check(const engine::Context& context, const engine::Access& access,
                                          RaceBlock& state) {
  RaceBlock* owner = access.op.space == ptx::Space::kGlobal ? nullptr : &race_state_of(*access.owner);
  // Cooperative groups order their own scratch space with shuffles, which is NVIDIA's privilege.
  if (owner != nullptr && access.offsets[first_lane(access.lanes)] < engine::shared_address::kReservedBytes) return;
  const engine::MemoryOp op = access.op;
  const bool may_be_spare = op.trait == engine::Trait::kSpare || op.agent == Agent::kMatrix;
  const LaneMask lanes = may_be_spare ? busy_lanes(context, access) : access.lanes;
  if (lanes != access.lanes) allow(Allowance::kSpareLoad);
  if (lanes == 0) return;
  if (op.trait == engine::Trait::kFirstGuess) allow(Allowance::kFirstGuess);
  const Stamp stamp = stamp_of(context, access);
  engine::Scope reach = engine::info_of(op.space).reach;
  if (reach == engine::Scope::kCluster && cluster_size_ == 1) reach = engine::Scope::kBlock;
  const bool strong = launch_.is_strong(op);
  Record record = record_of(context, access, stamp);
  record.lanes = lanes;
  record.strong = strong;
  record.wide = strong && op.scope >= reach;
  Current current{
      .context = &context,
      .access = &access,
      .state = &state,
      .record = record,
      .warp = context.warp->index,
      .needs_proxy_fence = engine::info_of(op.agent).async_proxy && (op.use == Use::kRead || refills_shared(access))};
  if (record.valued && owner == nullptr && launch_.stores.size() > 1) store_.set(context, access, current.record);
  if (owner != nullptr && (owner != &state || stamp.block != state.order->id() || op.agent == Agent::kBulkRead)) {
    Record visit = current.record;
    if (access.issuers != 0) visit.lanes = access.issuers;
    owner->visits[{stamp.block, stamp.actor}] = {visit, engine::where(context, access.instr, visit.lanes)};
  }
  if (owner != nullptr) {
    if (!barriers_forget_ && enter_tiles(current, owner->history)) return;
    if (!owner->history.deferred.listed().empty()) enter_listed(*owner);
    owner->history.compact_if_large();
  }
  const Spans spans(access.offsets, lanes, access.bytes, access.contiguous, access.used);
  SharedHistory* shared = owner != nullptr ? &owner->history : nullptr;
  if (spans.count() > kFewSpans && enter_whole(current, spans, shared)) return;
  if (shared == nullptr && access.issuers == 0 && spans.is_scattered() && access.allocation->base % access.bytes == 0)
    return enter_scattered(current, spans);
  for (const Span span : spans) enter_span(current, span, shared);
}

void RaceChecker::enter_span(Current& current, const Span& span, SharedHistory* shared) {
  const engine::Access& access = *current.access;
  aim(current.record, span, access.bytes, access.issuers);
  current.record.differed = false;
  if (!current.record.strong && !access.stored.empty() && !span.linear && !std::has_single_bit(span.lanes))
    compare_own_lanes(current, span);
  shared != nullptr ? enter_shared(current, span, *shared) : enter_global(current, span);
}

/// One access that is entered as a whole. It remembers the histories that it has met, and what each has become.
template <class Store>
class RaceChecker::WholeAccess {
 public:
  WholeAccess(RaceChecker& checker, Current& current, const Current& whole, Store& store)
      : checker_(checker), current_(current), whole_(whole), store_(store) {}

  /// `page_for(start, first, end)` gives the page that begins at `start`, with cells that start at both other offsets.
  template <uint32_t kPageBytes, class PageFor>
  void enter(const Spans& spans, PageFor page_for) {
    if (spans.is_scattered()) {
      for (LaneMask left = spans.lanes(); left != 0;) {
        const uint32_t start = spans.offsets()[first_lane(left)] / kPageBytes * kPageBytes;
        CellPage& page = page_for(start, start + spans.lane_bytes(), start);
        left = page.shift == std::countr_zero(spans.lane_bytes())
                   ? enter_lanes<kPageBytes, true>(spans, left, page, start)
                   : enter_lanes<kPageBytes, false>(spans, left, page, start);
      }
      return;
    }
    for (const Span span : spans) {
      for_each_page<kPageBytes>(span, [&](uint32_t start, uint32_t first, uint32_t end) {
        enter_bytes(span, page_for(start, first, end), start, first, end);
      });
    }
  }

 private:
  static constexpr unsigned kLogOutcomes = 5;

  /// The new history, or 0 if the lanes must be compared one by one.
  [[gnu::always_inline]] RecordId after(RecordId head) {
    if (!store_.holds(head)) head = 0;
    auto& [old_head, new_head] = outcomes_[head * 0x9e3779b1 >> (32 - kLogOutcomes)];
    if (old_head != ~head) [[unlikely]] {
      new_head = checker_.enter_run(whole_, store_, head, 0, 0);
      old_head = ~head;
    }
    return new_head;
  }

  /// Takes lanes for as long as they stay in the page, and returns the rest.
  template <uint32_t kPageBytes, bool kOneCellEach>
  LaneMask enter_lanes(const Spans& spans, LaneMask left, CellPage& page, uint32_t start) {
    const uint32_t* const offsets = spans.offsets().data();
    RecordId* const cells = page.cells;
    const unsigned shift = page.shift, count = kOneCellEach ? 1 : spans.lane_bytes() >> shift;
    for (; left != 0; left &= left - 1) {
      const uint32_t inside = offsets[first_lane(left)] - start;
      if (inside >= kPageBytes) break;
      for (uint32_t cell = inside >> shift, stop = cell + count; cell != stop; ++cell) {
        const RecordId entered = after(cells[cell]);
        if (entered == 0) [[unlikely]] {
          const Span span{start + inside, spans.lane_bytes(), left & -left, false};
          enter_exactly(span, page, start, start + (cell << shift), span.offset + span.bytes);
          break;
        }
        cells[cell] = entered;
      }
    }
    return left;
  }

  void enter_bytes(const Span& span, CellPage& page, uint32_t start, uint32_t first, uint32_t end) {
    RecordId* const cells = page.cells;
    const unsigned shift = page.shift;
    for (uint32_t cell = (first - start) >> shift, stop = ((end - start - 1) >> shift) + 1; cell != stop;) {
      const RecordId found = cells[cell], entered = after(found);
      if (entered == 0) [[unlikely]]
        return enter_exactly(span, page, start, start + (cell << shift), end);
      do cells[cell++] = entered;
      while (cell != stop && cells[cell] == found);
    }
  }

  [[gnu::noinline]] void enter_exactly(const Span& span, CellPage& page, uint32_t start, uint32_t first, uint32_t end) {
    aim(current_.record, span, current_.access->bytes, current_.access->issuers);
    checker_.enter_cells(current_, store_, page, start, first, end);
  }

  RaceChecker& checker_;
  Current& current_;
  const Current& whole_;
  Store& store_;
  std::array<std::pair<RecordId, RecordId>, 1U << kLogOutcomes> outcomes_{};  // the old head is inverted: 0 is none
};

bool RaceChecker::describe_whole(Current& current, std::optional<uint32_t>& pattern) {
  const engine::Access& access = *current.access;
  Record& record = current.record;
  if (access.issuers != 0) {
    aim(record, {}, 0, access.issuers);
  } else {
    if (access.used != UINT32_MAX || current.needs_proxy_fence) return false;
    if (!pattern) {
      const std::optional<ShapeId> shape = shapes_.find(access.offsets, record.lanes, access.bytes, !record.reads());
      if (!shape) return false;
      pattern = Record::kFirstShape + *shape;
    }
    record.base = access.offsets[first_lane(record.lanes)] & Shape::kOffsetMask;
    record.pattern = *pattern;
  }
  current.is_whole = true;
  return true;
}

bool RaceChecker::enter_whole(Current& current, const Spans& spans, SharedHistory* shared) {
  const engine::Access& access = *current.access;
  Current whole = current;
  if (std::optional<uint32_t> pattern; !describe_whole(whole, pattern)) return false;
  if (shared != nullptr) {
    WholeAccess(*this, current, whole, shared->store)
        .enter<SharedHistory::kPageBytes>(spans, [&](uint32_t start, uint32_t first, uint32_t end) -> CellPage& {
          return shared->page_for(start, first, end);
        });
    return true;
  }
  std::unique_lock<SpinLock> lock;
  WholeAccess(*this, current, whole, global_.store)
      .enter<GlobalHistory::kPageBytes>(spans, [&](uint32_t start, uint32_t first, uint32_t end) -> CellPage& {
        GlobalHistory::Page& page =
            global_.page(*access.allocation, (access.origin + start) / GlobalHistory::kPageBytes);
        lock = {};
        lock = lock_page(page);
        if (page.listed != 0) enter_listed(page, start);
        return global_.split(page, first - start, end - start);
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
  page.take_listed(global_.store, [&](const Record& record, uint32_t first, uint32_t end) {
    const Current listed{.record = record};
    if (!record.is_shaped())
      return enter_cells(listed, global_.store, global_.split(page, first, end), start, start + first, start + end);
    const Shape& shape = shape_table_[static_cast<ShapeId>(record.pattern - Record::kFirstShape)];
    RecordId old_head = UINT32_MAX, new_head = 0;
    for (uint32_t at = first; at < end; at += shape.steps[1]) {
      const CellPage& cells = global_.split(page, at, at + shape.bytes);
      for (RecordId& cell : cells.all().subspan(at >> cells.shift, ((shape.bytes - 1) >> cells.shift) + 1)) {
        if (cell != old_head) new_head = enter_run(listed, global_.store, old_head = cell, 0, 0);
        cell = new_head;
      }
    }
  });
}

void RaceChecker::enter_shared(Current& current, const Span& span, SharedHistory& history) {
  for_each_page<SharedHistory::kPageBytes>(span, [&](uint32_t start, uint32_t first, uint32_t end) {
    enter_cells(current, history.store, history.page_for(start, first, end), start, first, end);
  });
}

void RaceChecker::enter_global(Current& current, const Span& span) {
  const engine::Access& access = *current.access;
  for_each_page<GlobalHistory::kPageBytes>(span, [&](uint32_t start, uint32_t first, uint32_t end) {
    GlobalHistory::Page& page = global_.page(*access.allocation, (access.origin + start) / GlobalHistory::kPageBytes);
    const std::unique_lock lock = lock_page(page);
    if (page.try_to_list(current.record, first - start, end - start, global_.store)) return;
    if (page.listed != 0) enter_listed(page, start);
    enter_cells(current, global_.store, global_.split(page, first - start, end - start), start, first, end);
  });
}

void RaceChecker::enter_global_cells(const Current& current, CellPage& page, uint32_t page_start, uint32_t first,
                                     uint32_t end) {
  enter_cells(current, global_.store, page, page_start, first, end);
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
    // A listed write to global memory has only its own thread's accesses behind it.
    entered.covers &= std::is_same_v<Store, GlobalRecords::Cursor>;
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
      if (kGlobal && !ordered && meets_duplicate_store(current, store, head, older, first, end)) {
        allow(Allowance::kDuplicateStore);
        entered.covers = false;
        id = older.next;
        continue;
      }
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

template <class Store>
bool RaceChecker::meets_duplicate_store(const Current& current, const Store& store, RecordId head, const Record& older,
                                        uint32_t first, uint32_t end) const {
  const Record& record = current.record;
  if (launch_.strict || record.reads() == older.reads() || record.block == older.block) return false;
  const Record &read = record.reads() ? record : older, &duplicate = record.reads() ? older : record;
  if (!duplicate.valued || duplicate.strong || read.strong || read.trait != engine::Trait::kNone) return false;
  // Stores that nothing orders have been compared by value. One that covers is ordered after the rest, so was not.
  const Record* own = nullptr;
  bool is_before_read = record.reads(), has_met_duplicate = !record.reads();
  for (RecordId id = head; store.holds(id) && !(own != nullptr && has_met_duplicate); id = store[id].next) {
    const Record& each = store[id];
    is_before_read |= &each == &read;
    if (each.reads()) continue;
    if (each.site != duplicate.site || !each.valued || each.differed) return false;
    has_met_duplicate |= &each == &duplicate;
    if (each.block == read.block && is_before_read) own = &each;
    if (each.covers) break;
  }
  if (own == nullptr || !has_met_duplicate) return false;
  // A read that is not ordered after its own block's store is reported against that one.
  if (record.reads()) return true;
  if (is_known_to_access(current, *own)) return false;
  for (uint32_t offset = first; offset < end; ++offset) {
    for (const unsigned lane : engine::lanes_of(record.lanes_at(offset))) {
      if (!stores_the_same(current, *own, lane, offset, 1)) return false;
    }
  }
  return true;
}

template <class LookUp>
LaneMask RaceChecker::remembered(const Current& current, LaneMask lanes, Facet facet, const Record& older,
                                 LookUp look_up) {
  const bool is_whole = lanes == engine::kAllLanes;
  // One lane issues each of a pipeline's operations, but its whole warp has usually waited. Another lane's
  // proxy fence proves nothing, though.
  const bool may_ask_warp = is_whole || (current.access->issuers != 0 && facet == Facet::kAll);
  if (older.block != current.state->order->id() || !may_ask_warp) return look_up(lanes);
  const LaneMask known =
      current.state->known.lanes(current.warp, facet, older.stamp(), [&] { return look_up(engine::kAllLanes); });
  return is_whole || known == engine::kAllLanes ? known : look_up(lanes);
}

bool RaceChecker::is_known_to_access(const Current& current, const Record& older) {
  const BlockOrder& order = *current.state->order;
  if (order.is_before_barrier(older.stamp())) return true;
  const LaneMask lanes = current.access->issuers != 0 ? current.access->issuers : current.access->lanes;
  const auto look_up = [&](LaneMask askers) {
    const LaneMask known = order.known_to_block(older.stamp());
    return known == engine::kAllLanes ? known : known | order.known_to_all(current.warp, askers, older.stamp());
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

bool RaceChecker::is_morally_strong(const Record& a, const Record& b) const {
  if (!a.strong || !b.strong) return false;
  const engine::Scope needed = a.block == b.block                                   ? engine::Scope::kBlock
                               : a.block / cluster_size_ == b.block / cluster_size_ ? engine::Scope::kCluster
                                                                                    : engine::Scope::kGpu;
  return a.scope >= needed && b.scope >= needed;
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
  return older.lanes & ~remembered(current, lanes, facet, older, [&](LaneMask askers) {
           return current.state->order->known_for(facet, current.warp, askers, older.stamp());
         });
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
