#include "engine/ir/addresses.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace wg::engine {

SymbolicAddresses::SymbolicAddresses(const Listing& listing, const DefUse& def_use)
    : listing_(listing), values_(listing.registers.size()), fixed_(listing.registers.size()) {
  for (uint32_t reg = 0; reg < values_.size(); ++reg) values_[reg].base = reg + 1;
  std::map<std::tuple<uintptr_t, uint64_t, std::vector<SymbolicAddress>>, SymbolicAddress> computations;
  for (const Operation& op : listing.operations) {
    const bool repeatable = is_lanewise(op.detail.opcode) || op.is(Opcode::kLoadParameter) ||
                            op.is(Opcode::kThreadIndex) || op.is(Opcode::kBlockValue);
    if (!repeatable || op.result_count != 1 || op.detail.guarded) continue;
    const uint32_t result = listing.results(op)[0].id;
    if (def_use.definitions(result).size() != 1) continue;
    std::vector<SymbolicAddress> sources;
    for (const Reg source : listing.sources(op)) sources.push_back(value_of(source));
    fixed_[result] =
        !op.is(Opcode::kLoadParameter) && !op.is(Opcode::kThreadIndex) &&
        std::ranges::all_of(listing.sources(op), [this](Reg reg) { return reg.constant || fixed_[reg.id]; });
    SymbolicAddress& value = values_[result];
    if (op.is(Opcode::kCopy)) {
      value = sources[0];
    } else if (op.is(Opcode::kAddImmediate)) {
      value = {sources[0].base, sources[0].offset + op.imm};
    } else if (op.is(Opcode::kAdd) && (sources[0].base == 0 || sources[1].base == 0)) {
      value = {sources[0].base + sources[1].base, sources[0].offset + sources[1].offset};
    } else {
      value = computations.try_emplace({reinterpret_cast<uintptr_t>(op.handler), op.imm, sources}, value).first->second;
    }
  }
}

SymbolicAddress SymbolicAddresses::of(const Operation& access) const {
  const SymbolicAddress address = value_of(listing_.sources(access)[0]);
  // Shared addresses wrap at 32 bits, and two places that differ only above them are not met together.
  return {address.base, static_cast<uint32_t>(address.offset + access.memory_op().offset)};
}

bool SymbolicAddresses::is_fixed(const Operation& access) const {
  const Reg address = listing_.sources(access)[0];
  return address.constant || fixed_[address.id];
}

SymbolicAddress SymbolicAddresses::value_of(Reg reg) const {
  return reg.constant ? SymbolicAddress{0, listing_.constants[reg.id].bits} : values_[reg.id];
}

}  // namespace wg::engine
