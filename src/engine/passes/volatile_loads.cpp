#include "engine/passes/volatile_loads.h"

#include <algorithm>
#include <set>

#include "engine/ir/addresses.h"
#include "engine/ir/loops.h"

namespace wg::engine {
namespace {

/// How many operations may lie between the load and the store of one update.
constexpr uint32_t kLongestUpdate = 256;

bool is_volatile_load(const Operation& op) { return op.is(Opcode::kLoad) && op.memory_op().trait == Trait::kVolatile; }

class VolatileLoads {
 public:
  explicit VolatileLoads(Listing& listing)
      : listing_(listing), def_use_(listing), addresses_(listing, def_use_), varies_(find_varying()) {}

  void mark() {
    const std::vector<bool> spins = sources_of(LoopMap(listing_).exit_conditions);
    std::set<SymbolicAddress> awaited;
    for (Operation& op : listing_.operations) {
      if (!is_volatile_load(op) || !gives(op, spins)) continue;
      awaited.insert(addresses_.of(op));
      op.detail.effects |= effect::kSpins;
    }
    const auto is_open = [&](const Operation& op) {
      return is_volatile_load(op) && !awaited.contains(addresses_.of(op));
    };

    std::vector<uint32_t> tests, broadcasts, updates;
    for (uint32_t at = 0; at < listing_.operations.size(); ++at) {
      const Operation& op = listing_.operations[at];
      add_tests(op, tests);
      if (is_broadcast(op)) add_registers(broadcasts, listing_.sources(op).subspan(1));
      if (is_open(op)) add_update(at, updates);
    }
    const std::vector<bool> tested = sources_of(tests), broadcast = sources_of(broadcasts),
                            updated = sources_of(updates);
    for (Operation& op : listing_.operations) {
      if (!is_open(op)) continue;
      const bool polled = gives(op, tested) || (op.memory_op().space != ptx::Space::kShared && gives(op, broadcast));
      if (polled && !gives(op, updated)) continue;
      op.set_trait(Trait::kUnpolled);
      op.detail.effects = info_of(Opcode::kLoad).effects | effects_of(op.memory_op(), false);
    }
  }

 private:
  std::vector<bool> sources_of(std::vector<uint32_t> seeds) const {
    return def_use_.backward_slice(std::move(seeds), DefUse::kComputes);
  }

  bool gives(const Operation& op, const std::vector<bool>& registers) const {
    return std::ranges::any_of(listing_.results(op), [&](Reg reg) { return registers[reg.id]; });
  }

  /// The registers that depend on more than constants and the kernel's parameters.
  std::vector<bool> find_varying() const {
    std::vector<uint32_t> seeds;
    for (const Operation& op : listing_.operations) {
      if (!is_lanewise(op.detail.opcode) && !op.is(Opcode::kLoadParameter)) add_registers(seeds, listing_.results(op));
    }
    return def_use_.forward_slice(std::move(seeds), DefUse::kComputes);
  }

  void add_conditions(const Operation& op, std::vector<uint32_t>& found) const {
    if (op.detail.guarded) found.push_back(op.guard.id);
    if (op.is(Opcode::kBranch) || op.is(Opcode::kTable)) add_registers(found, listing_.sources(op));
  }

  /// Adds the registers that the operation looks at, or takes out of sight.
  void add_tests(const Operation& op, std::vector<uint32_t>& found) const {
    add_conditions(op, found);
    const bool hides = op.detail.may_be_private && op.memory_op().trait != Trait::kVolatile;
    if (hides || op.is(Opcode::kCompareAndSwap)) add_registers(found, listing_.sources(op));
  }

  /// One thread often reads a flag for its block, and leaves it in a shared variable.
  bool is_broadcast(const Operation& op) const {
    if (!op.is(Opcode::kStore)) return false;
    // -G reaches a shared variable through its generic address.
    const ptx::Space space = op.memory_op().space;
    return (space == ptx::Space::kShared || space == ptx::Space::kGeneric) && addresses_.is_fixed(op);
  }

  /// If a store of the thread's own value to the same word follows the load, adds the load's results and whatever
  /// decides on that store.
  void add_update(uint32_t load, std::vector<uint32_t>& found) const {
    std::vector<uint32_t> involved;
    add_registers(involved, listing_.results(listing_.operations[load]));
    const SymbolicAddress address = addresses_.of(listing_.operations[load]);
    const auto is_own = [this](Reg reg) { return !reg.constant && varies_[reg.id]; };
    for (uint32_t at = load + 1; at < listing_.operations.size() && at - load < kLongestUpdate; ++at) {
      const Operation& op = listing_.operations[at];
      const bool goes_back = op.detail.has_target() && op.detail.target <= at;
      if (goes_back || op.is(Opcode::kFence) || op.has(effect::kAtomic | effect::kParks)) return;
      add_conditions(op, involved);
      if (!op.is(Opcode::kStore) || addresses_.of(op) != address) continue;
      if (std::ranges::any_of(listing_.sources(op).subspan(1), is_own))
        found.insert(found.end(), involved.begin(), involved.end());
      return;
    }
  }

  Listing& listing_;
  const DefUse def_use_;
  const SymbolicAddresses addresses_;
  const std::vector<bool> varies_;
};

}  // namespace

void find_unpolled_loads(Listing& listing) {
  if (std::ranges::any_of(listing.operations, is_volatile_load)) VolatileLoads(listing).mark();
}

}  // namespace wg::engine
