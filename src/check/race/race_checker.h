// Finds data races inside one launch.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "check/init/origins.h"
#include "check/launch_findings.h"
#include "check/race/block_order.h"
#include "check/race/global_history.h"
#include "check/race/race_report.h"
#include "check/race/shared_history.h"
#include "check/spans.h"
#include "support/run_options.h"

namespace wg::check {

/// The race check's state for one block.
struct RaceBlock {
  /// A strong read, and what it left in memory.
  struct Observation {
    const uint8_t* place = nullptr;
    uint64_t value = 0;
    uint32_t bytes = 0;
    LaneMask lanes = 0;
    Stamp stamp{};
  };

  BlockOrder order;
  SharedHistory history;
  engine::Site last_barrier = 0;
  /// The latest access to its shared memory by each bulk store and each actor of another block. It must outlive them.
  std::map<std::pair<uint32_t, Actor>, std::pair<Record, engine::Where>> visits;
  /// Long histories in global memory that the whole block is ordered after.
  std::array<RecordId, 64> verified{};
  uint32_t verified_generation = 0;
  /// For each warp, the latest few places that it has read so, newest first.
  static constexpr size_t kObservationsKept = 4;
  std::array<Observation, kObservationsKept * engine::kWarpSize> observations;
};

/// What the workers of a launch share.
struct RaceLaunch {
  RaceLaunch(LaunchFindings& findings, Origins& origins, const RunOptions& options)
      : findings(findings), origins(origins), strict(options.strict), deterministic(options.deterministic) {}

  /// Whether the access may meet others of its kind in any order.
  bool is_strong(engine::MemoryOp op) const { return op.strong() && !(deterministic && op.rounds()); }

  /// While no worker runs.
  void pause() { generation += global.compact_if_large(workers) ? 1 : 0; }

  LaunchFindings& findings;
  Origins& origins;
  const bool strict, deterministic;
  GlobalHistory global;
  std::vector<GlobalHistory::Access*> workers;
  uint32_t generation = 1;  // changes when records are renumbered
};

/// One worker's part.
class RaceChecker {
 public:
  /// Two unordered writes have left different values in these bytes. That is a finding only if somebody reads them.
  using Contest = std::function<void(const engine::Access&, uint32_t offset, uint32_t bytes, const Race&)>;

  RaceChecker(RaceLaunch& launch, Contest contest);

  void start(engine::Block& block, RaceBlock& state) const;
  /// The fast path for shared memory. If it returns false, call `check`.
  bool is_quiet(const engine::Context& context, const engine::Access& access, RaceBlock& state) const {
    const uint32_t warp = context.warp->index;
    return barriers_forget_ && state.history.store.records.empty() && access.used == UINT32_MAX &&
           access.bytes == access.op.bytes() && !access.escapes && launch_.is_strong(access.op) == access.op.strong() &&
           state.history.quiet.add(access, context.frame->line_site(access.instr), warp, state.order.time_of(warp));
  }
  /// `owner` holds the shared memory that is accessed, if any. `stamp` is for the access's agent.
  void check(const engine::Context& context, const engine::Access& access, Stamp stamp, RaceBlock& state,
             RaceBlock* owner);
  /// Call it after a strong read that gives a result.
  static void observe(const engine::Context& context, const engine::Access& access, RaceBlock& state);
  /// Call it when the whole cluster has ended.
  void check_visits(const engine::Block& block, RaceBlock& state) const;
  /// Call it when a barrier has ordered the whole block.
  void after_block_barrier(RaceBlock& state) const;

  GlobalHistory& global() const { return launch_.global; }

 private:
  /// The access that is being checked.
  struct Current {
    const engine::Context* context;
    const engine::Access* access;  // null for a listed one, which cannot race
    RaceBlock* state;
    Record record;
    uint32_t warp;
    bool writes_through;
    bool needs_proxy_fence;
    // The stamp that was looked up last, and its lanes that all of the access's lanes are ordered after.
    mutable Stamp looked_up{.block = UINT32_MAX};
    mutable LaneMask known = 0;
  };

  void enter_listed(RaceBlock& state);
  void enter_shared(Current& current, const Span& span, SharedHistory& history);
  void enter_global(Current& current, const Span& span);
  template <class Store>
  void enter_cells(const Current& current, Store& store, CellPage& page, uint32_t page_start, uint32_t first,
                   uint32_t end);
  template <class Store>
  RecordId enter_run(const Current& current, Store& store, RecordId head, uint32_t first, uint32_t end);
  template <class Store>
  void compare_with_history(const Current& current, const Store& store, RecordId head, uint32_t first, uint32_t end,
                            Record& entered);

  /// A shortcut for a swizzled tile, whose many spans mostly meet records with one stamp.
  static bool is_known_to_access(const Current& current, const Record& older);
  static bool is_clearly_ordered(const Current& current, const Record& older);
  static bool is_observed(const Current& current, const Record& older);
  bool is_morally_strong(const Record& a, const Record& b) const;
  /// Goes through the bytes lane by lane. Returns whether all are ordered.
  bool compare_lanes(const Current& current, const Record& older, uint32_t first, uint32_t end, Record& entered);
  void compare_own_lanes(Current& current, const Span& span);
  void check_proxy(const Current& current, const Record& older, uint32_t first);
  Race describe(const Current& current, const Record& older, uint32_t offset, unsigned lane, unsigned other_lane) const;
  static void write_through(const Current& current, const Span& span, uint32_t first, uint32_t end);

  RaceLaunch& launch_;
  const engine::Program& program_;
  const uint32_t cluster_size_;
  /// Whether a barrier orders all that has happened to shared memory.
  const bool barriers_forget_;
  GlobalHistory::Access global_;
  Contest contest_;
};

}  // namespace wg::check
