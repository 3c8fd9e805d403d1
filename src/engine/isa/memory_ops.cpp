#include "engine/isa/memory_ops.h"

#include "engine/isa/lanewise.h"
#include "engine/isa/short_addresses.h"
#include "engine/isa/values.h"

namespace wg::engine {
namespace {

using ptx::Space;

uint64_t displace_shared(uint32_t address, Imm by) { return kSharedWindow + static_cast<uint32_t>(address + by.bits); }

}  // namespace

Space take_space(Decoder& decoder) {
  constexpr std::array kNamed = {Space::kGlobal, Space::kShared, Space::kShared, Space::kShared, Space::kParam,
                                 Space::kParam,  Space::kParam,  Space::kLocal,  Space::kConst};
  const auto space = decoder.take_one_of(
      {"global", "shared", "shared::cta", "shared::cluster", "param", "param::entry", "param::func", "local", "const"});
  constexpr unsigned kClusterShared = 3;
  if (!space || space == kClusterShared) decoder.declare(effect::kClusterAddress);
  return space ? kNamed[*space] : Space::kGeneric;
}

std::optional<Scope> take_scope(Decoder& decoder) {
  const auto scope = decoder.take_one_of({"cta", "cluster", "gpu", "sys"});
  return scope ? std::optional(static_cast<Scope>(*scope)) : std::nullopt;
}

std::optional<Order> take_order(Decoder& decoder) {
  const auto order = decoder.take_one_of({"weak", "relaxed", "acquire", "release", "acq_rel"});
  return order ? std::optional(static_cast<Order>(*order)) : std::nullopt;
}

bool skip_cache_hints(Decoder& decoder) {
  decoder.skip({"ca", "cg", "cs", "lu", "cv", "wb", "wt", "L1::evict_normal", "L1::evict_unchanged", "L1::evict_first",
                "L1::evict_last", "L1::no_allocate", "L2::evict_normal", "L2::evict_unchanged", "L2::evict_first",
                "L2::evict_last", "L2::64B", "L2::128B", "L2::256B"});
  if (!decoder.skip({"L2::cache_hint"})) return false;
  decoder.skip_operands(decoder.operand_count() - 1);
  return true;
}

Reg address_of(Decoder& decoder, const ptx::Operand& operand, MemoryOp& op) {
  if (operand.kind != ptx::Operand::Kind::kAddress) decoder.reject("an address must stand in brackets");
  const ptx::Operand& base = operand.items.front();
  const bool shared = op.space == Space::kShared;
  const auto symbol = decoder.builder().symbol(base);
  const bool widened = symbol && symbol->space == Space::kShared && !shared;
  const bool narrow =
      base.kind == ptx::Operand::Kind::kRegister && decoder.builder().reg(base.index).width != Width::k64;
  if (narrow && has_short_addresses(op.space)) {
    const Reg full = decoder.temporary(Width::k64);
    emit_full_address(decoder, full, decoder.source(base, ptx::Type::kB32), op.space, operand.value);
    op.offset = 0;
    return full;
  }
  if (narrow && !shared) decoder.reject("a 32-bit address of global or constant memory");
  Reg address = decoder.source(base, shared ? ptx::Type::kB32 : ptx::Type::kB64);
  if (widened) address = emit_sum(decoder.builder(), address, kSharedWindow);
  op.offset = static_cast<int32_t>(operand.value);
  if (op.offset != operand.value) {
    op.offset = 0;
    address = emit_sum(decoder.builder(), address, operand.value);
  }
  return address;
}

Reg generic_address_of(Decoder& decoder, const ptx::Operand& operand, Space space) {
  MemoryOp op{.space = space};
  const Reg base = address_of(decoder, operand, op);
  if (space != Space::kShared && op.offset == 0) return base;
  const Reg address = decoder.temporary(Width::k64);
  decoder.emit(space == Space::kShared ? simd<displace_shared>() : simd<displace>(), Opcode::kAddImmediate, {address},
               {base}, static_cast<uint64_t>(int64_t{op.offset}));
  return address;
}

void emit_before_release(Decoder& decoder, MemoryOp op) {
  if (!releases(op.order) || op.scope < Scope::kGpu || op.space == Space::kShared) return;
  const auto run = [](Context& context, const Instr* instr) {
    context.worker->give_way();
    return instr + 1;
  };
  decoder.emit(run, Opcode::kHint, {}, {});
}

void access_slowly(Context& context, const Instr* instr, void (*move)(Context&, const Access&)) {
  const auto op = instr->as<MemoryOp>();
  const Row row = instr->sources().front();
  const LaneMask lanes = lanes_taking_part(context, op);
  std::array<uint64_t, kWarpSize> addresses{};
  for (const unsigned lane : lanes_of(lanes)) {
    const uint64_t address = context.value(row, lane) + static_cast<uint64_t>(int64_t{op.offset});
    addresses[lane] = op.space == Space::kShared ? kSharedWindow + static_cast<uint32_t>(address) : address;
  }
  Access access;
  begin_access(access, instr, op, op.bytes());
  access.used = context.frame->function->detail(instr).used_bytes;
  access.loaded = instr->results();
  if (op.use != Use::kRead) access.stored = instr->sources().subspan(1);
  access_memory(context, access, addresses.data(), lanes, op.bytes(),
                [&](const Access& valid) { move(context, valid); });
}

}  // namespace wg::engine
