// Decoding and running the instructions that reach memory through one address for each lane.
//
// An instruction with an unusual layout, such as ldmatrix or wmma.load, is best built from emit_load or emit_store on
// temporaries and a collective that rearranges them. Every check then follows with no further work.
#pragma once

#include "engine/isa/access_handlers.h"
#include "engine/isa/decoder.h"
#include "engine/simt/control.h"

namespace wg::engine {

/// Takes the leftmost state space modifier. Without one the space is generic.
[[nodiscard]] ptx::Space take_space(Decoder& decoder);
[[nodiscard]] std::optional<Scope> take_scope(Decoder& decoder);
[[nodiscard]] std::optional<Order> take_order(Decoder& decoder);
/// Skips cache operators, eviction priorities, prefetch sizes and a cache policy. Returns whether the last operand is
/// such a policy.
bool skip_cache_hints(Decoder& decoder);

/// The register of an address operand in `op.space`, with its displacement left in `op.offset`.
/// It has 32 bits in shared space, and 64 in every other.
Reg address_of(Decoder& decoder, const ptx::Operand& operand, MemoryOp& op);
/// The whole address as a generic one, in a 64-bit register.
Reg generic_address_of(Decoder& decoder, const ptx::Operand& operand, ptx::Space space);

/// One element for each register, of `op.element_bytes` each. The whole must be aligned to its size.
void emit_load(Decoder& decoder, MemoryOp op, const Regs& to, Reg address);
void emit_store(Decoder& decoder, MemoryOp op, Reg address, const Regs& from);
/// Call it before emitting a write. See Worker::give_way.
void emit_before_release(Decoder& decoder, MemoryOp op);
/// What emit_load would run.
Handler load_handler(MemoryOp op);
/// The same, but quicker where all lanes have one address. Null if there is none for such a load.
Handler uniform_load_handler(MemoryOp op);
/// Stores `value` in a slot of the stack, or loads it. It takes a whole word unless `bytes` says otherwise.
void emit_stack_move(FunctionBuilder& builder, bool store, StackSlot slot, Reg value, uint8_t bytes = 0);

/// What follows the data of a strong read or an atomic.
inline void end_strong_read(Context& context, const Access& access) {
  if (access.op.space == ptx::Space::kLocal) return;
  const uint64_t address = reinterpret_cast<uintptr_t>(access.pointer(first_lane(access.lanes)));
  if (!access.loaded.empty()) note_poll(context, address, access.op.space == ptx::Space::kGlobal);
  for (Observer& observer : observers_of(context, Event::kStrongRead)) observer.on_strong_read(context, access);
  if (context.worker->yields_after_poll && !access.loaded.empty()) [[unlikely]]
    yield_after_poll(context);
}

}  // namespace wg::engine
