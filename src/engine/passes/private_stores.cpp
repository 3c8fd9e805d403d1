#include "engine/passes/private_stores.h"

#include "engine/ir/def_use.h"

namespace wg::engine {
namespace {

/// For each register: whether it may hold a pointer that was loaded, passed in, or taken from the stack.
std::vector<bool> find_unknown_pointers(const Listing& listing) {
  std::vector<uint32_t> seeds;
  for (const Operation& op : listing.operations) {
    if (is_lanewise(op.detail.opcode) || op.is(Opcode::kLoadParameter) || op.is(Opcode::kBlockValue)) continue;
    for (const Reg result : listing.results(op)) {
      if (result.width == Width::k64) seeds.push_back(result.id);
    }
  }
  return DefUse(listing).forward_slice(std::move(seeds),
                                       [](const Operation&, Reg reg) { return reg.width == Width::k64; });
}

}  // namespace

void find_private_stores(Listing& listing) {
  std::vector<bool> unknown;
  for (Operation& op : listing.operations) {
    op.detail.may_be_private = op.is(Opcode::kStackStore);
    if (!op.is(Opcode::kStore)) continue;
    const ptx::Space space = op.memory_op().space;
    const Reg address = listing.sources(op)[0];
    if (space == ptx::Space::kGeneric && unknown.empty()) unknown = find_unknown_pointers(listing);
    op.detail.may_be_private = space == ptx::Space::kGeneric
                                   ? !address.constant && unknown[address.id]
                                   : space != ptx::Space::kGlobal && space != ptx::Space::kShared;
  }
}

}  // namespace wg::engine
