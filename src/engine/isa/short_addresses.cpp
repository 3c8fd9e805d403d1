#include "engine/isa/short_addresses.h"

#include "engine/isa/values.h"
#include "engine/simt/addresses.h"
#include "engine/simt/threads.h"

namespace wg::engine {
namespace {

template <ptx::Space In>
const Instr* run_full_address(Context& context, const Instr* instr) {
  for (const unsigned lane : lanes_of(context.active)) {
    const uint64_t given = context.value(instr->op[1], lane);
    uint64_t address = given + instr->imm;
    if (given <= UINT32_MAX) {
      address = In == ptx::Space::kParam
                    ? kParameterWindow + static_cast<uint32_t>(address)
                    : local_address::make(0, context.frame->local_top) + local_address::offset(address);
    }
    context.set_value(instr->op[0], lane, address);
  }
  return instr + 1;
}

}  // namespace

void emit_full_address(Decoder& decoder, Reg to, Reg from, ptx::Space space, int64_t by) {
  if (from.width != Width::k64) {
    const Reg extended = decoder.temporary(Width::k64);
    emit_resize(decoder.builder(), extended, from, ptx::Type::kU32);
    from = extended;
  }
  const Handler handler =
      space == ptx::Space::kParam ? &run_full_address<ptx::Space::kParam> : &run_full_address<ptx::Space::kLocal>;
  decoder.emit(handler, {Opcode::kThreadValue, kCarry}, {to}, {from}, static_cast<uint64_t>(by));
}

}  // namespace wg::engine
