#include "engine/isa/arithmetic/arithmetic.h"

#include <algorithm>
#include <utility>

#include "engine/isa/table.h"

namespace wg::engine {

void add_arithmetic(InstructionTable& table) {
  arithmetic::add_integer(table);
  arithmetic::add_carry(table);
  arithmetic::add_bit_fields(table);
  arithmetic::add_logic(table);
  arithmetic::add_compare(table);
  arithmetic::add_floating(table);
  arithmetic::add_approximate(table);
  arithmetic::add_half(table);
  arithmetic::add_convert(table);
  arithmetic::add_packed_integers(table);
  arithmetic::add_packed_floats(table);
  arithmetic::add_video(table);
}

namespace arithmetic {

std::optional<Rounding> take_rounding(Decoder& decoder) {
  const std::optional<unsigned> mode = decoder.take_one_of({"rn", "rm", "rp", "rz"});
  if (!mode) return std::nullopt;
  return static_cast<Rounding>(*mode);
}

void declare_if_fusable(Decoder& decoder) {
  if (decoder.opcode() == "mul") decoder.declare(effect::kInexact);
}

u64 take_count_mask(Decoder& decoder) {
  const std::optional<unsigned> wraps = decoder.take_one_of({"clamp", "wrap"});
  if (!wraps) decoder.reject("it needs .clamp or .wrap");
  return *wraps != 0 ? 31 : UINT32_MAX;
}

Type take_type_among(Decoder& decoder, std::initializer_list<Type> allowed) {
  const Type type = decoder.take_type();
  if (std::ranges::find(allowed, type) == allowed.end()) decoder.reject();
  return type;
}

void expect_operands(const Decoder& decoder, size_t count) {
  if (decoder.operand_count() != count) decoder.reject("it has the wrong number of operands");
}

void emit(Decoder& decoder, Handler handler, Semantics semantics, std::initializer_list<Type> types, u64 imm) {
  emit_in_order(decoder, handler, semantics, std::span(types.begin(), types.size()), imm);
}

void emit_uniform(Decoder& decoder, Handler handler, Semantics semantics, Type type, size_t sources, u64 imm) {
  const std::array<Type, 4> types = {type, type, type, type};
  emit_in_order(decoder, handler, semantics, std::span(types).first(sources + 1), imm);
}

Chain::Chain(Decoder& decoder, Type type, size_t count) : decoder_(decoder), source_type_(type) {
  expect_operands(decoder, count + 1);
  for (size_t at = 1; at <= count; ++at) sources_.push_back(decoder.source(at, type));
}

void Chain::then(Handler handler, Semantics semantics, Width width, u64 imm) {
  steps_.push_back({handler, semantics, width, imm});
}

void Chain::finish(Type type, Reg last) {
  // Between two steps a number is an f32 or f64 if it began as a float, or has its final type already.
  const auto type_after = [&](const Step& step) {
    if (&step == &steps_.back() || step.width == Width::k16) return type;
    if (ptx::is_float(source_type_)) return step.width == Width::k64 ? Type::kF64 : Type::kF32;
    return step.semantics.flow.rule == Flow::Rule::kMove ? Type::kS32 : type;
  };
  for (const Step& step : steps_) {
    const Reg result = &step == &steps_.back() ? last : decoder_.temporary(step.width);
    const Type result_type = type_after(step);
    decoder_.emit(step.handler, step.semantics, {result}, sources_, step.imm)
        .detail.set_types(result_type, std::exchange(source_type_, result_type));
    sources_ = {result};
  }
}

}  // namespace arithmetic
}  // namespace wg::engine
