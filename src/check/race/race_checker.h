// Finds data races inside one launch.
//
// Two accesses race if they touch the same byte, at least one writes, neither happens before the other, and they are
// not both strong at a scope that holds both threads (PTX ISA, "Memory Consistency Model"). The check keeps, for every
// byte, the accesses that a later one may have to be ordered after (history.h). For each new access it walks that
// history and asks order/happens_before.h about each record that it conflicts with. So one run finds the races of every
// schedule that takes the same paths. The idea is that of Flanagan and Freund, "FastTrack" (2009), with a warp as the
// unit.
//
//     tile[t] = data[t];         // each warp leaves one record, for its 128 bytes
//     data[t] = tile[63 - t];    // warp 1 meets the record of warp 0, and does not know its stamp: a race
//
// With __syncthreads() between the two, the block's floor is above the record's time, and one comparison says so.
//
// Two stores of the same value are no finding: many kernels let every thread set a flag. Two stores of different values
// conflict, but that is reported only if somebody reads the result, since kernels also dump unwanted values into one
// spare word. The bytes are marked in the init check's shadow, which already follows what is read and copied.
//
// Some races by the manual's letter are harmless, and pass by one of allowances.h. Others are safe on today's hardware,
// and are only warnings (race_report.h).
//
// A change here must keep three things true:
// - Nothing is evicted. A record is dropped only if a newer one implies it, so a race is never lost to a full table.
// - A shortcut may only say "ordered" or "cannot race", and only where the walk by lanes would say so too. The
//   shortcuts for shared memory are engine/passes/shared_phases.h, deferred_accesses.h and tile_page.h. Those for
//   global memory are inputs.h and the lists of global_history.h. Both have the skips of history.h, and the entry of a
//   whole access that has a shape (shapes.h).
// - Reports do not depend on which worker came first, and the program's memory is only read (store_in_flight.h).
//
// tests/unit/check/race_test.cpp compares all this with a plain model on random kernels.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "check/common/checked_launch.h"
#include "check/common/spans.h"
#include "check/order/family.h"
#include "check/order/happens_before.h"
#include "check/race/allowances.h"
#include "check/race/global_history.h"
#include "check/race/inputs.h"
#include "check/race/known_stamps.h"
#include "check/race/race_report.h"
#include "check/race/shared_history.h"
#include "check/race/store_in_flight.h"
#include "check/race/tile_layouts.h"

namespace wg::check {

/// The race check's state for one block.
struct RaceBlock {
  BlockOrder* order = nullptr;
  SharedHistory history;
  KnownStamps known;
  engine::Site last_barrier = 0;
  /// The latest access to its shared memory by each bulk store and each actor of another block. It must outlive them.
  std::map<std::pair<uint32_t, Actor>, std::pair<Record, engine::Where>> visits;
  /// Long histories in global memory that the whole block is ordered after.
  std::array<RecordId, 64> verified{};
  uint32_t verified_generation = 0;
};

/// The history of global memory, of one launch or of a whole family (order/family.h).
struct GlobalShadow {
  /// The view of a launch's worker. It owns parts of the history, so the next grid's worker takes it over.
  GlobalHistory::Access& view(size_t worker);

  GlobalHistory history;
  std::vector<std::unique_ptr<GlobalHistory::Access>> views;
};

/// What the workers of a launch share.
struct RaceLaunch {
  explicit RaceLaunch(CheckedLaunch& checked)
      : checked(checked),
        findings(checked.findings),
        strict(checked.process.options.strict),
        deterministic(checked.process.options.deterministic),
        kin(checked.hooks.kin.get()),
        global(kin != nullptr ? kin->family->attached.get<GlobalShadow>() : own_global) {}

  /// Whether the access may meet others of its kind in any order.
  bool is_strong(engine::MemoryOp op) const {
    return op.strong() && op.trait != engine::Trait::kUnpolled && !(deterministic && op.rounds);
  }

  CheckedLaunch& checked;
  LaunchFindings& findings;
  const bool strict, deterministic;
  const Kin* const kin;
  GlobalShadow own_global;
  GlobalShadow& global;
  Inputs inputs{checked};
  std::vector<StoreInFlight*> stores;  // of each worker
  uint32_t generation = 1;             // changes when records are renumbered
};

/// One worker's part.
class RaceChecker final : public engine::Observer {
 public:
  explicit RaceChecker(RaceLaunch& launch);

  uint64_t uses_of(Allowance allowance) const { return allowed_[static_cast<size_t>(allowance)]; }

 private:
  /// The access that is being checked.
  struct Current {
    const engine::Context* context;
    const engine::Access* access;  // null for a listed one, which cannot race
    RaceBlock* state;
    Record record;
    uint32_t warp;
    bool needs_proxy_fence;
    bool is_whole = false;  // the record stands for all the spans of the access, so no lanes can be compared
  };

  template <class Store>
  class WholeAccess;

  bool on_block_start(engine::Block& block) override;
  void on_block_end(engine::Block& block) override;
  void on_access(engine::Context& context, const engine::Access& access) override;
  void on_barrier_complete(engine::Block& block, uint32_t barrier) override;

  /// The fast path for global memory.
  bool is_never_written(const engine::Access& access);
  /// The fast path for shared memory. If it returns false, call `check`.
  bool defer(const engine::Context& context, const engine::Access& access, RaceBlock& state) const;
  void check(const engine::Context& context, const engine::Access& access, RaceBlock& state);
  // In race_lists.cpp.
  /// The same, but quicker if the lanes are evenly spaced and their pages can list them.
  void check_whole_warp(const engine::Context& context, const engine::Access& access, RaceBlock& state);
  /// For lanes with gaps between them, as in an array of structs. Otherwise 0.
  uint32_t pattern_if_evenly_spaced(const engine::Access& access, uint32_t stride);

  /// Enters one record for each history that the spans meet, and not one for each span. Returns false, having done
  /// nothing, if no record can describe them. `shared` is null for global memory.
  bool enter_whole(Current& current, const Spans& spans, SharedHistory* shared);
  /// Makes the record stand for the whole access. Returns false if none can. `pattern` is found unless it is given.
  bool describe_whole(Current& current, std::optional<uint32_t>& pattern);
  /// In race_tiles.cpp. Returns false, having entered nothing, unless the access is one for tile_page.h.
  bool enter_tiles(const Current& current, SharedHistory& history);
  /// `warp` is its bit if the answer may be kept for it, and otherwise 0.
  bool is_after_entry(const Current& current, TilePage::Entry& entry, uint32_t warp);
  void enter_listed(RaceBlock& state);
  void enter_listed(GlobalHistory::Page& page, uint32_t start);
  std::unique_lock<SpinLock> lock_page(GlobalHistory::Page& page) const {
    return launch_.stores.size() > 1 ? std::unique_lock(page.lock) : std::unique_lock<SpinLock>();
  }
  /// In race_scatters.cpp. Each lane's bytes lie in one page.
  void enter_scattered(Current& current, const Spans& spans);
  void enter_span(Current& current, const Span& span, SharedHistory* shared);
  void enter_global_cells(const Current& current, CellPage& page, uint32_t page_start, uint32_t first, uint32_t end);
  void enter_shared(Current& current, const Span& span, SharedHistory& history);
  void enter_global(Current& current, const Span& span);
  template <class Store>
  void enter_cells(const Current& current, Store& store, CellPage& page, uint32_t page_start, uint32_t first,
                   uint32_t end);
  /// For a whole access, these two give 0 and false unless the history is clearly ordered before all of it.
  template <class Store>
  RecordId enter_run(const Current& current, Store& store, RecordId head, uint32_t first, uint32_t end);
  template <class Store>
  bool compare_with_history(const Current& current, const Store& store, RecordId head, uint32_t first, uint32_t end,
                            Record& entered);

  /// Of the access and `older`, one reads and the other stores, in different blocks. Returns whether the reader's block
  /// had itself stored the same values before, with the same statement, so that it cannot tell whose it gets.
  template <class Store>
  bool meets_duplicate_store(const Current& current, const Store& store, RecordId head, const Record& older,
                             uint32_t first, uint32_t end) const;

  /// `look_up()`, through known_stamps.h if it can be.
  template <class LookUp>
  static LaneMask remembered(const Current& current, LaneMask lanes, Facet facet, const Record& older, LookUp look_up);
  /// To all its lanes.
  static bool is_known_to_access(const Current& current, const Record& older);
  bool is_clearly_ordered(const Current& current, const Record& older);
  /// Those of `lanes`, which are `older`'s, that the access has to come after and that are not among `known`.
  ///
  /// If all the lanes stored one value at one place, a read needs only one of them, since the others change nothing. A
  /// write needs them all, since one that lags could undo it.
  LaneMask missing_lanes(const Current& current, const Record& older, LaneMask lanes, LaneMask known);
  bool is_ordered_by_narrow_fence(const Current& current, const Record& older);
  /// Whether `older` is one load of one word, in which the writing lanes of its warp themselves took part.
  static bool overwrites_common_load(const Record& record, const Record& older);
  /// Whether that is so, and the warp has met since.
  static bool has_read_together(const Current& current, const Record& older);
  /// Whether a copy refills what was read before a wgmma that is known to be over.
  static bool refills_after_product(const Current& current, const Record& older);
  static bool is_observed(const Current& current, const Record& older);
  bool is_morally_strong(const Record& a, const Record& b) const;
  /// Takes a shaped record apart, so that what follows sees only the lanes that touched these bytes. Returns whether
  /// all are ordered, which the caller may know already.
  bool compare_parts(const Current& current, const Record& older, uint32_t first, uint32_t end, bool is_known,
                     Record& entered);
  /// Goes through the bytes lane by lane. Returns whether all are ordered.
  bool compare_lanes(const Current& current, const Record& older, uint32_t first, uint32_t end, Record& entered);
  /// For lanes that have read a flag which was released after `older`, with no fence since. Returns whether a GPU
  /// orders the two all the same.
  bool follows_flag(const Current& current, const Record& older, uint32_t offset, unsigned lane, LaneMask others);
  void compare_own_lanes(Current& current, const Span& span);
  LaneMask unfenced_lanes(const Current& current, const Record& older) const;
  void check_proxy(const Current& current, const Record& older, uint32_t first);
  /// Whether it is a read through the read-only cache, which that write does not update even if it is ordered before.
  bool is_stale_after(const Current& current, const Record& older) const {
    return current.record.trait == engine::Trait::kReadOnly && older.block >= first_block_;
  }
  void report_stale(const Current& current, const Record& older, uint32_t first);
  void allow(Allowance allowance) { ++allowed_[static_cast<size_t>(allowance)]; }

  // In race_reasons.cpp.
  Race describe(const Current& current, const Record& older, uint32_t offset, unsigned lane, unsigned other_lane) const;
  Race::Reason find_reason(const Current& current, const Record& older, unsigned lane, unsigned other_lane) const;

  /// Whether the lane, or one that it has reduced its value with, stores in these bytes what `older` has left there, or
  /// what a store that is ordered after `older` has.
  bool stores_the_same(const Current& current, const Record& older, unsigned lane, uint32_t offset,
                       uint32_t bytes) const;
  /// Two unordered stores have left different values in these bytes.
  void mark_conflict(const Current& current, uint32_t offset, uint32_t bytes, const Race& race) const;

  RaceLaunch& launch_;
  const engine::Program& program_;
  const uint32_t cluster_size_;
  /// Whether a barrier orders all that has happened to shared memory.
  const bool barriers_forget_;
  /// Whether a block can come after another.
  const bool orders_blocks_;
  /// The blocks below it are those of earlier grids of its family.
  const uint32_t first_block_;
  GlobalHistory::Access& global_;
  const ShapeTable& shape_table_;
  ShapeFinder shapes_;
  TileLayouts layouts_;
  std::array<std::pair<uint32_t, uint32_t>, 8> even_patterns_{};  // by the stride and the bytes
  uint64_t input_reads_ = 0;
  StoreInFlight store_;
  std::array<uint64_t, kAllowanceNames.size()> allowed_{};
};

}  // namespace wg::check
