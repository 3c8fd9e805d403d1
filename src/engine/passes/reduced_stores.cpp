#include "engine/passes/reduced_stores.h"

#include <algorithm>

#include "engine/ir/addresses.h"

namespace wg::engine {

void find_reduced_stores(Listing& listing) {
  const auto is_butterfly = [](const Operation& op) { return op.is(Opcode::kButterfly); };
  if (std::ranges::none_of(listing.operations, is_butterfly)) return;
  const DefUse def_use(listing);
  const SymbolicAddresses values(listing, def_use);
  for (uint8_t bit = 1; bit < kWarpSize; bit *= 2) {
    std::vector<uint32_t> exchanged;
    for (const Operation& op : listing.operations) {
      if (!is_butterfly(op)) continue;
      const SymbolicAddress bits = values.value_of(listing.sources(op)[1]);
      if (bits.base != 0 || (bits.offset & bit) != 0) exchanged.push_back(listing.results(op)[0].id);
    }
    const std::vector<bool> reduced = def_use.forward_slice(std::move(exchanged), DefUse::kComputes);
    const auto is_reduced = [&](Reg reg) { return !reg.constant && reduced[reg.id]; };
    for (Operation& op : listing.operations) {
      if (op.is(Opcode::kStore) && std::ranges::any_of(listing.sources(op).subspan(1), is_reduced))
        op.detail.reduced_bits |= bit;
    }
  }
}

}  // namespace wg::engine
