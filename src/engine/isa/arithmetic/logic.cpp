// PTX ISA, "Logic and Shift Instructions".
#include "engine/isa/arithmetic/arithmetic.h"

namespace wg::engine::arithmetic {
namespace {

template <Logic Op, class T>
T combine(T a, T b) {
  return Op == Logic::kAnd ? a & b : Op == Logic::kOr ? a | b : a ^ b;
}

template <Logic Op>
const Instr* combine_predicates(Context& context, const Instr* instr) {
  context.set_predicate(instr->op[0], combine<Op>(context.predicate(instr->op[1]), context.predicate(instr->op[2])));
  return instr + 1;
}

template <Logic Op>
Handler logic_handler(Width width) {
  if (width == Width::kPred) return combine_predicates<Op>;
  return width == Width::k64 ? simd<combine<Op, u64>>() : simd<combine<Op, u32>>();
}

Type take_logic_type(Decoder& decoder) {
  return take_type_among(decoder, {Type::kPred, Type::kB16, Type::kB32, Type::kB64});
}

template <Logic Op>
void decode_logic(Decoder& decoder) {
  const Type type = take_logic_type(decoder);
  expect_operands(decoder, 3);
  emit_logic(decoder, Op, decoder.result(0, type), decoder.source(1, type), decoder.source(2, type));
}

void decode_not(Decoder& decoder) {
  const Type type = take_logic_type(decoder);
  expect_operands(decoder, 2);
  emit_logic(decoder, Logic::kXor, decoder.result(0, type), decoder.source(1, type),
             decoder.constant(low_bits<u64>(ptx::bits_of(type)), width_of(type)));
}

template <class T>
T is_zero(T a) {
  return a == 0 ? 1 : 0;
}

void decode_cnot(Decoder& decoder) {
  const Type type = decoder.take_type();
  const auto pick = []<class T>() { return scalar<is_zero<T>>(); };
  emit_uniform(decoder, for_integer<u16, u32, u64>(decoder, type, pick), kMix, type, 1);
}

u32 look_up(u32 a, u32 b, u32 c, Imm table) {
  const auto entry = [=](u32 index) { return -(static_cast<u32>(table.bits) >> index & 1); };
  const auto choose = [](u32 by, u32 if_clear, u32 if_set) { return if_clear ^ (by & (if_clear ^ if_set)); };
  const auto by_c = [&](u32 index) { return choose(c, entry(index), entry(index + 1)); };
  return choose(a, choose(b, by_c(0), by_c(2)), choose(b, by_c(4), by_c(6)));
}

/// A bit is undefined if the undefined inputs could select both a one and a zero of the table. The sources are the
/// three shadows, then the three values.
const Instr* look_up_shadow(Context& context, const Instr* instr) {
  alignas(64) std::array<u32, kWarpSize> undefined{};
  for (const unsigned lane : lanes_of(context.active)) {
    std::array<u32, 2> reachable{};
    for (u32 index = 0; index < 8; ++index) {
      u32 possible = ~0U;
      for (u32 input = 0; input < 3; ++input) {
        const u32 wanted = -(index >> (2 - input) & 1);
        possible &= context.row<u32>(instr->sources()[input])[lane] |
                    ~(context.row<u32>(instr->sources()[3 + input])[lane] ^ wanted);
      }
      reachable[instr->imm >> index & 1] |= possible;
    }
    undefined[lane] = reachable[0] & reachable[1];
  }
  write_row(context.row<u32>(instr->op[0]), undefined.data(), context.active);
  return instr + 1;
}

struct CopyRows {
  template <Simd>
  static const Instr* run(Context& context, const Instr* instr) {
    for (size_t i = 0; i < instr->result_count; ++i) {
      write_row(context.row<u32>(instr->rows[i]), context.row<u32>(instr->sources()[i]), context.active);
    }
    return instr + 1;
  }
};

bool is_nonzero(u32 a) { return a != 0; }

void decode_lop3(Decoder& decoder) {
  const Type type = take_type_among(decoder, {Type::kB32});
  const std::optional<unsigned> logic = decoder.take_one_of({"and", "or"});
  expect_operands(decoder, logic ? 6 : 5);
  const ptx::Operand& results = decoder.operand(0);
  if (logic.has_value() != (results.kind == ptx::Operand::Kind::kPair)) decoder.reject();

  Regs sources = {decoder.source(1, type), decoder.source(2, type), decoder.source(3, type)};
  for (const Reg copy : emit_defined_copies(decoder, sources)) sources.push_back(copy);
  const Reg value = decoder.result(logic ? results.items[0] : results, type);
  decoder.emit(simd<look_up>(), Flow{Flow::Rule::kCustom, 0b111000}, {value}, sources,
               static_cast<u64>(decoder.integer(4)) & 0xff);
  decoder.shadow(look_up_shadow, false);
  if (!logic) return;
  const Reg nonzero = decoder.temporary(Width::kPred);
  decoder.emit(scalar<is_nonzero>(), kMix, {nonzero}, {value});
  emit_logic(decoder, static_cast<Logic>(*logic), decoder.result(results.items[1], Type::kPred), nonzero,
             decoder.source(5, Type::kPred));
}

template <class T>
T shift_left(T a, u32 count) {
  return count < kBits<T> ? a << (count & (kBits<T> - 1)) : 0;
}
template <class T>
T shift_left_by(T a, Imm count) {
  return a << static_cast<u32>(count.bits);
}
template <class T>
Cell<T> shift_right(T a, u32 count) {
  constexpr u32 kTop = kBits<Cell<T>> - 1;
  const auto shifted = static_cast<Cell<T>>(a >> lesser(count, kTop));
  return std::is_signed_v<T> || count <= kTop ? shifted : 0;
}
template <class T>
Cell<T> shift_right_by(T a, Imm count) {
  return static_cast<Cell<T>>(a >> static_cast<u32>(count.bits));
}

void decode_shift(Decoder& decoder) {
  const bool left = decoder.opcode() == "shl";
  const Type type = left ? take_type_among(decoder, {Type::kB16, Type::kB32, Type::kB64}) : decoder.take_type();
  expect_operands(decoder, 3);
  const ptx::Operand& count = decoder.operand(2);
  // Most counts are literals, and shifting all lanes by one amount is much the cheaper.
  const bool fixed = count.kind == ptx::Operand::Kind::kInteger && static_cast<u64>(count.value) < ptx::bits_of(type);
  const auto pick_left = [&]<class T>() { return fixed ? simd<shift_left_by<T>>() : simd<shift_left<T>>(); };
  const auto pick_right = [&]<class T>() { return fixed ? simd<shift_right_by<T>>() : simd<shift_right<T>>(); };
  const Handler handler = left ? for_cell(type, pick_left) : for_any_integer(decoder, type, pick_right);
  if (fixed) {
    decoder
        .emit(handler, {left ? Opcode::kShiftLeft : Opcode::kCompute, kMove}, {decoder.result(0, type)},
              {decoder.source(1, type)}, static_cast<u64>(count.value))
        .detail.set_types(type, type);
    // A shift by whole bytes is how a compiler packs a struct, padding and all. Any other multiplies or divides.
    decoder.builder().last().detail.computes = count.value % 8 != 0;
  } else {
    emit(decoder, handler, steered_move(0b10), {type, type, Type::kU32});
  }
}

template <bool Left>
u32 funnel_shift(u32 low, u32 high, u32 count, Imm count_mask) {
  const u32 bounded = lesser(count & static_cast<u32>(count_mask.bits), 32U);
  const u32 right = Left ? 32 - bounded : bounded;
  return shift_right(low, right) | shift_left(high, 32 - right);
}

void decode_shf(Decoder& decoder) {
  take_type_among(decoder, {Type::kB32});
  const std::optional<unsigned> left = decoder.take_one_of({"r", "l"});
  if (!left) decoder.reject("it needs .l or .r");
  emit_uniform(decoder, *left != 0 ? simd<funnel_shift<true>>() : simd<funnel_shift<false>>(), steered_move(0b100),
               Type::kB32, 3, take_count_mask(decoder));
}

}  // namespace

void emit_logic(Decoder& decoder, Logic logic, Reg result, Reg a, Reg b) {
  if (logic == Logic::kAnd) {
    decoder.emit(logic_handler<Logic::kAnd>(result.width), Flow{Flow::Rule::kAnd}, {result}, {a, b});
  } else if (logic == Logic::kOr) {
    decoder.emit(logic_handler<Logic::kOr>(result.width), Flow{Flow::Rule::kOr}, {result}, {a, b});
  } else {
    decoder.emit(logic_handler<Logic::kXor>(result.width), kBitwise, {result}, {a, b});
  }
}

Regs emit_defined_copies(Decoder& decoder, Regs regs) {
  Regs from, to;
  for (Reg& reg : regs) {
    if (reg.constant) continue;
    from.push_back(reg);
    to.push_back(reg = decoder.temporary(Width::k32));
  }
  if (!to.empty()) decoder.emit(simd_handler<CopyRows>(), kDefined, to, from);
  return regs;
}

void add_logic(InstructionTable& table) {
  table.add("and", decode_logic<Logic::kAnd>);
  table.add("or", decode_logic<Logic::kOr>);
  table.add("xor", decode_logic<Logic::kXor>);
  table.add("not", decode_not);
  table.add("cnot", decode_cnot);
  table.add("lop3", decode_lop3);
  table.add({"shl", "shr"}, decode_shift);
  table.add("shf", decode_shf);
}

}  // namespace wg::engine::arithmetic
