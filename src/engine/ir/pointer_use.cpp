// Takes every register that is computed from the pointer, and looks at what those registers address. A pointer that is
// stored or passed on may be used for anything.
#include "engine/ir/pointer_use.h"

#include <algorithm>

#include "engine/ir/def_use.h"

namespace wg::engine {

PointerUse use_of_pointer(const Listing& kernel, uint32_t parameter, uint32_t offset) {
  std::vector<uint32_t> loaded;
  for (const Operation& op : kernel.operations) {
    if (op.is(Opcode::kLoadParameter) && op.imm < offset + sizeof(uint64_t) && op.imm + op.bytes > offset)
      loaded.push_back(kernel.results(op)[0].id);
  }
  const std::vector<bool> derived = DefUse(kernel).forward_slice(
      loaded, [](const Operation& op, Reg result) { return !op.has(effect::kMemory) && result.width != Width::kPred; });

  bool reads = false, updates = false, escapes = std::ranges::count(kernel.exposed_parameters, parameter) != 0;
  for (const Operation& op : kernel.operations) {
    const OpcodeInfo& info = info_of(op.detail.opcode);
    for (unsigned index = 0; index < op.source_count && op.has(effect::kMemory); ++index) {
      const Reg source = kernel.sources(op)[index];
      if (source.constant || !derived[source.id]) continue;
      if (index < 8 && has_lane(info.writes_through, index)) {
        if (!op.has(effect::kAtomic | effect::kStrong)) return PointerUse::kWrite;
        updates = true;
      } else if (index < 8 && has_lane(info.reads_through, index)) {
        reads |= !op.has(effect::kStrong);  // anybody may write a flag that it polls
      } else {
        escapes = true;
      }
    }
  }
  if (escapes) return PointerUse::kUnknown;
  if (updates) return reads ? PointerUse::kWrite : PointerUse::kAtomic;
  return reads ? PointerUse::kRead : PointerUse::kUnused;
}

}  // namespace wg::engine
