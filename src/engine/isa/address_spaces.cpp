// cvta, isspacep, mapa, getctarank, and the instructions that change the stack.
#include <algorithm>

#include "engine/isa/lanewise.h"
#include "engine/isa/memory_ops.h"
#include "engine/isa/short_addresses.h"
#include "engine/isa/table.h"
#include "engine/isa/values.h"
#include "memory/storage.h"

namespace wg::engine {
namespace {

using ptx::Space;
using ptx::Type;

uint64_t shared_to_generic(uint64_t address) { return kSharedWindow + static_cast<uint32_t>(address); }
uint64_t generic_to_shared(uint64_t address) { return static_cast<uint32_t>(address); }

void decode_cvta(Decoder& decoder) {
  const bool from_generic = decoder.take("to");
  const Space space = take_space(decoder);
  const Type type = decoder.take_type();
  if (type != Type::kU64 && !(space == Space::kShared && from_generic)) decoder.reject("a 32-bit generic address");
  if (space != Space::kShared || type != Type::kU64) {
    const Reg address = decoder.source(1, type);
    if (!from_generic && has_short_addresses(space))
      return emit_full_address(decoder, decoder.result(0, type), address, space, 0);
    return emit_resize(decoder.builder(), decoder.result(0, type), address, type);
  }
  from_generic ? emit_simd<generic_to_shared>(decoder, kMove) : emit_simd<shared_to_generic>(decoder, kBitwise);
}

enum class Window : uint8_t { kGlobal, kConst, kLocal, kParam, kShared, kOwnShared, kClusterShared };

bool lies_in(const Context& context, Window window, uint64_t address) {
  const bool shared = in_window(address, kSharedWindow);
  if (window == Window::kLocal) return local_address::is(address);
  if (window == Window::kParam) return in_window(address, kParameterWindow);
  if (window == Window::kClusterShared) return shared;
  if (window >= Window::kShared)
    return shared && shared_address::rank(static_cast<uint32_t>(address)) == context.block->address_rank;
  if (shared || local_address::is(address)) return false;
  const memory::Allocation* allocation = context.worker->grid.memory.find(address);
  return (allocation != nullptr && allocation->kind == memory::Kind::kConstant) == (window == Window::kConst);
}

const Instr* run_isspacep(Context& context, const Instr* instr) {
  LaneMask inside = 0;
  for (const unsigned lane : lanes_of(context.active)) {
    if (lies_in(context, static_cast<Window>(instr->imm), context.value(instr->op[1], lane))) inside |= lane_bit(lane);
  }
  context.set_predicate(instr->op[0], inside);
  return instr + 1;
}

void decode_isspacep(Decoder& decoder) {
  auto window = decoder.take_one_of({"global", "const", "local", "param", "shared", "shared::cta", "shared::cluster"});
  if (decoder.take("param::entry")) window = static_cast<unsigned>(Window::kParam);
  if (!window) decoder.reject("the state space is missing");
  emit_in_order(decoder, &run_isspacep, kMix, std::array{Type::kPred, Type::kU64}, *window);
}

const Instr* run_mapa(Context& context, const Instr* instr) {
  for (const unsigned lane : lanes_of(context.active)) {
    const uint64_t address = context.value(instr->op[1], lane);
    const auto rank =
        static_cast<uint32_t>(std::min<uint64_t>(context.value(instr->op[2], lane), shared_address::kRanks - 1));
    context.set_value(instr->op[0], lane,
                      (address >> 32 << 32) | shared_address::with_rank(static_cast<uint32_t>(address), rank));
  }
  return instr + 1;
}

void decode_mapa(Decoder& decoder) {
  decoder.skip({"shared::cluster"});
  const Type type = decoder.take_type();
  emit_in_order(decoder, &run_mapa, kMix, std::array{type, type, Type::kU32}, 0);
}

const Instr* run_getctarank(Context& context, const Instr* instr) {
  for (const unsigned lane : lanes_of(context.active))
    context.set_value(instr->op[0], lane,
                      shared_address::rank(static_cast<uint32_t>(context.value(instr->op[1], lane))));
  return instr + 1;
}

void decode_getctarank(Decoder& decoder) {
  decoder.skip({"shared::cluster"});
  emit_in_order(decoder, &run_getctarank, kMix, std::array{Type::kU32, decoder.take_type()}, 0);
}

/// Lanes share the top of their frame, so it grows by the largest request. `imm` is the alignment.
const Instr* run_alloca(Context& context, const Instr* instr) {
  Frame& frame = *context.frame;
  const uint64_t start = memory::round_up(frame.local_top, instr->imm);
  uint64_t largest = 0;
  for (const unsigned lane : lanes_of(context.active)) largest = std::max(largest, context.value(instr->op[1], lane));
  if (largest >= local_address::kStackBytes || start + largest >= local_address::kStackBytes) {
    context.worker->abort({.kind = Fault::Kind::kStackOverflow,
                           .where = where(context, instr, context.active),
                           .space = Space::kLocal,
                           .address = frame.depth,
                           .bytes = largest},
                          Outcome::kStackOverflow);
    return instr + 1;
  }
  for (const unsigned lane : lanes_of(context.active)) {
    const auto size = static_cast<uint32_t>(context.value(instr->op[1], lane));
    context.set_value(instr->op[0], lane, local_address::make(static_cast<uint32_t>(start), size));
  }
  frame.local_top = static_cast<uint32_t>(start + largest);
  context.warp->reserve_stack(frame.local_top);
  for (Observer& observer : observers_of(context, Event::kFrame))
    observer.on_stack_growth(context, static_cast<uint32_t>(start));
  return instr + 1;
}

void decode_alloca(Decoder& decoder) {
  if (decoder.take_type() != Type::kU64) decoder.reject("a 32-bit address outside shared memory");
  const int64_t alignment = decoder.operand_count() > 2 ? decoder.integer(2) : 0;
  const Reg size = decoder.source(1, Type::kU64);
  decoder.emit(&run_alloca, Opcode::kMoveStackTop, {decoder.result(0, Type::kU64)}, {size},
               static_cast<uint64_t>(std::clamp<int64_t>(alignment, 16, local_address::kStackBytes)));
}

const Instr* run_stacksave(Context& context, const Instr* instr) {
  broadcast(context, instr->op[0], local_address::make(context.frame->local_top, 0));
  return instr + 1;
}

const Instr* run_stackrestore(Context& context, const Instr* instr) {
  Frame& frame = *context.frame;
  // Lanes that saved it at different times hold different tops, and each still uses what lies below its own.
  uint32_t top = 0;
  for (const unsigned lane : lanes_of(context.active))
    top = std::max(top, local_address::offset(context.value(instr->op[0], lane)));
  // Lanes elsewhere in the function may still use what lies above.
  if (context.active == frame.lanes)
    frame.local_top = std::clamp(top, frame.local_base + frame.function->local_bytes, frame.local_top);
  return instr + 1;
}

void decode_stack_pointer(Decoder& decoder) {
  if (decoder.take_type() != Type::kU64) decoder.reject("a 32-bit address outside shared memory");
  if (decoder.opcode() == "stacksave") {
    decoder.emit(&run_stacksave, Opcode::kThreadValue, {decoder.result(0, Type::kU64)}, {});
  } else {
    decoder.emit(&run_stackrestore, Opcode::kMoveStackTop, {}, {decoder.source(0, Type::kU64)});
  }
}

}  // namespace

void add_address_spaces(InstructionTable& table) {
  table.add("cvta", decode_cvta);
  table.add("isspacep", decode_isspacep);
  table.add("mapa", decode_mapa);
  table.add("getctarank", decode_getctarank);
  table.add("alloca", decode_alloca);
  table.add({"stacksave", "stackrestore"}, decode_stack_pointer);
}

}  // namespace wg::engine
