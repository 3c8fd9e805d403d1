#include "engine/passes/provenance.h"

#include <algorithm>
#include <map>
#include <optional>

#include "engine/ir/def_use.h"
#include "memory/address_space.h"

namespace wg::engine {
namespace {

/// The sources that hold addresses which may be global.
template <class Visit>
void for_each_pointer(const Listing& listing, const Operation& op, Visit visit) {
  const OpcodeInfo& info = info_of(op.detail.opcode);
  for (const unsigned index : lanes_of(info.reads_through | info.writes_through)) {
    const Reg source = listing.sources(op)[index];
    if (!source.constant && source.width == Width::k64) visit(source);
  }
}

/// Adds to each register's set the sets of the sources that `passes(op, index)` lets into it.
template <class Set, class Passes>
void spread_sets(const Listing& listing, const DefUse& def_use, std::vector<Set>& sets, Passes passes) {
  std::vector<uint32_t> grown;
  for (uint32_t reg = 0; reg < sets.size(); ++reg) {
    if (sets[reg] != 0) grown.push_back(reg);
  }
  while (!grown.empty()) {
    const uint32_t reg = grown.back();
    grown.pop_back();
    for (const uint32_t at : def_use.uses(reg)) {
      const Operation& op = listing.operations[at];
      if (op.has(effect::kMemory) || op.is(Opcode::kMatrixProduct)) continue;
      Set passed = 0;
      for (unsigned index = 0; index < op.source_count; ++index) {
        const Reg source = listing.sources(op)[index];
        if (!source.constant && passes(op, index)) passed |= sets[source.id];
      }
      for (const Reg result : listing.results(op)) {
        if ((passed & ~sets[result.id]) == 0) continue;
        sets[result.id] |= passed;
        grown.push_back(result.id);
      }
    }
  }
}

/// Whether a pointer in that source is one in the result. A product is an offset, whatever its factors were.
bool keeps_pointer(const Operation& op, unsigned index) {
  if (op.is(Opcode::kMultiplyAdd)) return index == 2;
  return !op.is(Opcode::kMultiply) && !op.is(Opcode::kShiftLeft) && op.detail.result_type != ptx::Type::kS32;
}

std::vector<uint64_t> find_parameter_sets(const Listing& listing, const DefUse& def_use) {
  std::vector<uint64_t> sets(listing.registers.size());
  for (const Operation& op : listing.operations) {
    if (op.is(Opcode::kLoadParameter) && op.bytes == sizeof(uint64_t))
      sets[listing.results(op)[0].id] |= Provenance::parameter_bit(op.imm);
  }
  spread_sets(listing, def_use, sets, keeps_pointer);
  return sets;
}

bool is_variable(const Listing& listing, Reg source) {
  return source.constant && memory::AddressSpace::is_device_address(listing.constants[source.id].bits);
}

/// The pointers that are no parameters.
enum OtherPointer : uint8_t { kVariable = 1, kUnknownPointer = 2 };

std::vector<uint8_t> find_other_pointers(const Listing& listing, const DefUse& def_use) {
  const auto is_wide = [](Reg reg) { return reg.width == Width::k64; };
  std::vector<uint8_t> sets(listing.registers.size());
  for (const Operation& op : listing.operations) {
    const std::span<const Reg> sources = listing.sources(op);
    uint8_t made = 0;
    if (op.has(effect::kMemory)) {
      made = kUnknownPointer;
    } else if (op.is(Opcode::kCompute) && sources.size() > 1 && std::ranges::none_of(sources, is_wide)) {
      made = kUnknownPointer;  // two halves are joined
    } else if (std::ranges::any_of(sources, [&](Reg source) { return is_variable(listing, source); })) {
      made = kVariable;
    }
    for (const Reg result : listing.results(op)) sets[result.id] |= is_wide(result) ? made : 0;
  }
  spread_sets(listing, def_use, sets, [&](const Operation& op, unsigned index) {
    return keeps_pointer(op, index) && op.result_count != 0 && is_wide(listing.results(op)[0]);
  });
  return sets;
}

void add_writes(const Listing& listing, const DefUse& def_use, std::span<const uint64_t> parameters, Program& program) {
  auto& written = program.written_parameters;
  if (listing.effects().has(effect::kTensorMaps)) written.reset();
  if (!written) return;
  const std::vector<uint8_t> others = find_other_pointers(listing, def_use);
  for (const Operation& op : listing.operations) {
    if (info_of(op.detail.opcode).writes_through == 0) continue;
    const Reg pointer = listing.sources(op)[0];
    const bool is_bulk = op.is(Opcode::kBulkCopy) || op.is(Opcode::kBulkReduce);
    if (pointer.constant || pointer.width != Width::k64 || (!is_bulk && op.memory_op().space == ptx::Space::kLocal))
      continue;
    if ((others[pointer.id] & kUnknownPointer) != 0) return written.reset();
    const uint64_t set = parameters[pointer.id];
    if ((set != 0 || others[pointer.id] == 0) && std::ranges::count(*written, set) == 0) written->push_back(set);
  }
}

/// One thread hands a value to its block by a store to shared memory, and the next load from there gives it to all.
/// Each pair has the register that is stored, and the one that is loaded.
std::vector<std::pair<uint32_t, uint32_t>> find_broadcasts(const Listing& listing) {
  std::vector<std::pair<uint32_t, uint32_t>> pairs;
  std::optional<Reg> stored;
  for (const Operation& op : listing.operations) {
    const bool stores = op.is(Opcode::kStore);
    if ((!stores && !op.is(Opcode::kLoad)) || op.memory_op().space != ptx::Space::kShared) continue;
    if (!stores && stored && !stored->constant && op.result_count == 1)
      pairs.emplace_back(stored->id, listing.results(op)[0].id);
    stored = stores && op.source_count == 2 ? std::optional(listing.sources(op)[1]) : std::nullopt;
  }
  return pairs;
}

/// Gives a bit to each load of global memory that an address or a condition is computed from.
std::vector<uint32_t> find_load_sets(Listing& listing, const DefUse& def_use) {
  std::vector<uint32_t> steering;
  for (const Operation& op : listing.operations) {
    for_each_pointer(listing, op, [&](Reg pointer) { steering.push_back(pointer.id); });
    if (op.is(Opcode::kBranch)) add_registers(steering, listing.sources(op));
    if (op.detail.guarded && op.has(effect::kMemory)) steering.push_back(op.guard.id);
  }
  std::vector<bool> steers = def_use.backward_slice(steering, DefUse::kComputes);
  auto broadcasts = find_broadcasts(listing);
  std::erase_if(broadcasts, [&](const auto& pair) { return !steers[pair.second]; });
  for (const auto& [stored, loaded] : broadcasts) steering.push_back(stored);
  if (!broadcasts.empty()) steers = def_use.backward_slice(steering, DefUse::kComputes);
  std::vector<uint32_t> sets(listing.registers.size());
  std::map<uint64_t, uint32_t> bits;
  for (Operation& op : listing.operations) {
    if (!op.is(Opcode::kLoad) && !op.has(effect::kAtomic)) continue;
    const std::span<const Reg> results = listing.results(op);
    if (std::ranges::none_of(results, [&](Reg result) { return steers[result.id]; })) continue;
    if (listing.sources(op)[0].width != Width::k64) continue;
    const uint64_t place = op.location != ptx::Location::kNone ? op.location : uint64_t{op.statement + 1} << 32;
    if (bits.size() < kWarpSize) bits.try_emplace(place, 1U << bits.size());
    const auto bit = bits.find(place);
    if (bit == bits.end()) continue;
    op.detail.provenance.load_bit = bit->second;
    op.detail.effects |= effect::kSteeringLoad;
    for (const Reg result : results) sets[result.id] |= bit->second;
  }
  const auto all = [](const Operation& /*op*/, unsigned /*index*/) { return true; };
  spread_sets(listing, def_use, sets, all);
  for (const auto& [stored, loaded] : broadcasts) sets[loaded] |= sets[stored];
  if (!broadcasts.empty()) spread_sets(listing, def_use, sets, all);
  return sets;
}

/// A branch decides the operations between itself and its target, and those that a jump among them passes over.
void find_control_loads(Listing& listing, const std::vector<uint32_t>& sets) {
  std::array<uint32_t, kWarpSize> decided_until{};  // by bit
  uint32_t in_force = 0;
  for (uint32_t at = 0; at < listing.operations.size(); ++at) {
    Operation& op = listing.operations[at];
    for (const unsigned bit : lanes_of(in_force)) {
      if (decided_until[bit] <= at) in_force &= ~lane_bit(bit);
    }
    op.detail.provenance.control_loads = in_force | (op.detail.guarded ? sets[op.guard.id] : 0);
    if (!op.detail.has_target()) continue;
    const bool tests = op.is(Opcode::kBranch) && !listing.sources(op)[0].constant;
    const uint32_t deciding = tests ? sets[listing.sources(op)[0].id] : in_force;
    for (const unsigned bit : lanes_of(deciding)) decided_until[bit] = std::max(decided_until[bit], op.detail.target);
    in_force |= deciding;
  }
}

}  // namespace

void find_provenance(Listing& listing, Program& program) {
  const DefUse def_use(listing);
  const std::vector<uint64_t> parameters = find_parameter_sets(listing, def_use);
  const std::vector<uint32_t> loads = find_load_sets(listing, def_use);
  for (Operation& op : listing.operations) {
    for_each_pointer(listing, op, [&](Reg pointer) {
      op.detail.provenance.parameters |= parameters[pointer.id];
      op.detail.provenance.address_loads |= loads[pointer.id];
    });
  }
  find_control_loads(listing, loads);
  add_writes(listing, def_use, parameters, program);
}

}  // namespace wg::engine
