// Finds races in tensor memory (PTX ISA, "Memory Consistency Model for 5th generation of TensorCore operations").
//
// Its accesses are few, and each covers whole rectangles, so the history of a quarter is a plain list of them. A write
// takes its cells out of all older records, and a read takes them out of its own actor's older reads.
//
// Two accesses that conflict are ordered if the older is known to be over, as order/happens_before.h says: after
// tcgen05.wait for a load or a store, and after the mbarrier of a later tcgen05.commit for the others. They are also
// ordered if they go through one pipeline, one after the other:
// - the loads and stores of one warp;
// - products, copies and shifts, where the later one's thread comes after the issue of the older. The manual promises
//   that only for some pairs. Libraries also overwrite what an older one reads, so that passes too. What is left, the
//   result of a product that is used outside its own chain, is a warning.
#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "check/common/checked_launch.h"
#include "check/init/init_checker.h"
#include "check/order/happens_before.h"

namespace wg::check {
namespace {

using engine::Agent;
using engine::TensorAction;
using engine::TensorArea;
using engine::Use;

struct TensorRecord {
  TensorArea area;
  Stamp stamp;
  LaneMask issuers;
  engine::Where where;
  TensorAction action;
  Agent agent;
  uint64_t chain;

  uint32_t warp() const { return where.thread / engine::kWarpSize; }
  bool reads() const { return area.use == Use::kRead; }
  bool is_transfer() const { return action == TensorAction::kLoad || action == TensorAction::kStore; }
  bool meets(const TensorArea& other) const {
    return area.first < other.end && other.first < area.end && (area.lanes & other.lanes) != 0;
  }
};

using TensorHistory = std::array<std::vector<TensorRecord>, engine::TensorMemory::kQuarters>;

std::string_view instruction_of(TensorAction action) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"tcgen05.alloc", "tcgen05.dealloc", "tcgen05.ld", "tcgen05.st", "tcgen05.cp", "tcgen05.shift", "tcgen05.mma"});
  return kNames.at(static_cast<size_t>(action));
}

std::string_view verb_of(const TensorRecord& record) {
  if (record.action == TensorAction::kAllocate) return "allocates";
  return record.action == TensorAction::kFree ? "frees" : record.reads() ? "reads" : "writes";
}

class TensorRaces final : public engine::Observer {
 public:
  explicit TensorRaces(CheckedLaunch& launch) : Observer({engine::Event::kTensorMemory}), launch_(launch) {}

 private:
  bool on_block_start(engine::Block& block) override {
    for (auto& records : histories_[&block]) records.clear();
    return launch_.samples(block);
  }

  void on_tensor_access(engine::Context& context, const engine::TensorAccess& access) override {
    const BlockOrder& order = order_of(*context.block);
    engine::Where where = engine::where(context, access.instr, access.issuers);
    where.site = context.frame->line_site(access.instr);
    TensorHistory& history = histories_[access.owner];
    for (const TensorArea& area : access.areas) {
      const TensorRecord record{area,           order.stamp(context.warp->index, access.agent),
                                access.issuers, where,
                                access.action,  access.agent,
                                access.chain};
      std::vector<TensorRecord>& records = history[area.quarter];
      for (size_t at = records.size(); at-- > 0;) {
        if (!records[at].meets(area)) continue;
        if (conflict(records[at], record)) check(order, records[at], record);
        if (replaces(record, records[at])) cut(records, at, area);
      }
      records.push_back(record);
    }
  }

  static bool conflict(const TensorRecord& older, const TensorRecord& record) {
    if (record.action == TensorAction::kAllocate || (older.reads() && record.reads())) return false;
    // The two warps of a pair allocate and free as one, so a block learns of both allocations from its own.
    if (older.action == TensorAction::kAllocate)
      return record.action == TensorAction::kFree || older.stamp.block == record.stamp.block;
    return older.action != TensorAction::kFree || record.action != TensorAction::kFree;
  }

  static bool replaces(const TensorRecord& record, const TensorRecord& older) {
    if (record.action == TensorAction::kFree) return false;  // the peer's must come after the same accesses
    if (!record.reads()) return true;
    return older.reads() && older.stamp.actor == record.stamp.actor && older.stamp.block == record.stamp.block &&
           older.issuers == record.issuers;
  }

  /// What is left of the record goes to the end of the list.
  static void cut(std::vector<TensorRecord>& records, size_t at, const TensorArea& area) {
    const TensorRecord whole = records[at];
    records[at] = records.back();
    records.pop_back();
    const auto keep = [&](LaneMask lanes, uint32_t first, uint32_t end) {
      if (lanes == 0 || first >= end) return;
      records.emplace_back(whole).area = {area.quarter, lanes, first, end, whole.area.use};
    };
    keep(whole.area.lanes, whole.area.first, area.first);
    keep(whole.area.lanes, area.end, whole.area.end);
    keep(whole.area.lanes & ~area.lanes, std::max(whole.area.first, area.first), std::min(whole.area.end, area.end));
  }

  /// An instruction of a whole warp is issued, and ends, for all its lanes at once. So one lane's knowledge of one
  /// lane's part is enough.
  static bool knows(const BlockOrder& order, const TensorRecord& record, const TensorRecord& older, Agent agent) {
    const Stamp stamp{older.stamp.block, older.stamp.time, actors::of(agent, older.warp())};
    if (stamp.block == order.id() && stamp.actor == record.warp() && (older.issuers & record.issuers) != 0) return true;
    const LaneMask known = order.known_to_block(stamp) | order.known_to_all(record.warp(), record.issuers, stamp) |
                           order.known_for(Facet::kAll, record.warp(), record.issuers, stamp);
    return (known & older.issuers) != 0;
  }

  void check(const BlockOrder& order, const TensorRecord& older, const TensorRecord& record) {
    if (older.is_transfer() && record.is_transfer() && older.stamp.block == record.stamp.block &&
        older.warp() == record.warp())
      return;
    const bool share_core = older.agent == Agent::kTensorCore && record.agent == Agent::kTensorCore;
    const bool is_pipelined = share_core && knows(order, record, older, Agent::kThread);
    const bool is_promised = older.action != TensorAction::kProduct || older.reads() ||
                             record.action == TensorAction::kShift || (older.chain == record.chain && !record.reads());
    if ((is_pipelined && is_promised) || knows(order, record, older, older.agent)) return;
    report(older, record, is_pipelined, knows(order, record, older, Agent::kThread));
    if (older.reads()) init_state_of(launch_.process).origins.excuse(older.where.site);
  }

  static void explain(const TensorRecord& older, const TensorRecord& record, bool is_pipelined, bool follows_issue,
                      report::Finding& finding) {
    if (is_pipelined) {
      finding.why =
          "the manual keeps two products in order only if they have one accumulator, shape and kind. Others may "
          "overtake each other.";
      finding.help = engine::info_of(Agent::kTensorCore).how_to_wait;
    } else if (older.action == TensorAction::kAllocate) {
      finding.why = "(2) does not come after the end of the allocation.";
      finding.help = "pass a barrier after tcgen05.alloc, which for a pair of blocks must include both";
    } else if ((follows_issue && older.agent != Agent::kThread) || older.agent == Agent::kTensorCore) {
      finding.why =
          "(1) is asynchronous. It owns the cells until a wait covers it, and no such wait is ordered before (2).";
      finding.help = engine::info_of(older.agent).how_to_wait;
    } else if (record.action == TensorAction::kFree || older.action == TensorAction::kFree) {
      finding.why = "no barrier lies between (1) and (2), so the columns may be freed while they are in use.";
      finding.help = "run tcgen05.dealloc only after a barrier that follows every access, the peer block's too";
    } else {
      finding.why = "no barrier or mbarrier lies between (1) and (2). On a GPU, either may come first.";
      finding.help = "wait for the one that is meant to come first, and then tell the other's thread with a barrier";
    }
  }

  void report(const TensorRecord& older, const TensorRecord& record, bool is_pipelined, bool follows_issue) {
    LaunchFindings& findings = launch_.findings;
    const auto [low, high] = std::minmax(older.where.site, record.where.site);
    const uint64_t object = uint64_t{1} << 61 | (is_pipelined ? 1 : 0);
    findings.add({report::Kind::kDataRace, object, low, high}, record.where, 1, [&] {
      const auto site = [&](const TensorRecord& side, int number) {
        return findings.site(side.reads() ? "read" : "write", side.where,
                             fmt::format("({}) {} issued", number, instruction_of(side.action)));
      };
      report::Finding finding{
          .severity = is_pipelined ? report::Severity::kWarning : report::Severity::kError,
          .message =
              fmt::format("a {} {} column {} of tensor memory and a {} {} it, with nothing to order them",
                          instruction_of(record.action), verb_of(record), std::max(older.area.first, record.area.first),
                          instruction_of(older.action), verb_of(older)),
          .sites = {site(record, 2), site(older, 1)}};
      explain(older, record, is_pipelined, follows_issue, finding);
      return finding;
    });
  }

  CheckedLaunch& launch_;
  std::unordered_map<const engine::Block*, TensorHistory> histories_;
};

}  // namespace

LaunchCheck observe_tensor_races(CheckedLaunch& launch) {
  const bool wanted = launch.checks.race && launch.spec().kernel->program().effects.has(engine::effect::kTensorMemory);
  return wanted ? std::make_unique<WorkerObservers<TensorRaces>>(launch) : nullptr;
}

}  // namespace wg::check
