#include "engine/isa/lanewise.h"

#include <algorithm>

namespace wg::engine {

void emit_in_order(Decoder& decoder, Handler handler, Semantics semantics, std::span<const ptx::Type> types,
                   uint64_t imm) {
  if (decoder.operand_count() != types.size()) decoder.reject("the number of operands is wrong");
  Regs sources;
  for (size_t i = 1; i < types.size(); ++i) sources.push_back(decoder.source(i, types[i]));
  decoder.emit(handler, semantics, {decoder.result(0, types[0])}, sources, imm)
      .detail.set_types(types[0], types[std::min<size_t>(types.size() - 1, 1)]);
}

}  // namespace wg::engine
