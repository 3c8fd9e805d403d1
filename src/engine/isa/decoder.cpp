#include "engine/isa/decoder.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/isa/values.h"
#include "ptx/constant.h"
#include "support/error.h"

namespace wg::engine {

using Kind = ptx::Operand::Kind;

Decoder::Decoder(FunctionBuilder& builder, const ptx::Statement& statement) : builder_(builder), statement_(statement) {
  const std::string_view text = statement.text;
  for (size_t dot = text.find('.'); dot != std::string_view::npos;) {
    const size_t end = std::min(text.find_first_of(". \t\r\n/", dot + 1), text.size());
    modifiers_.push_back(text.substr(dot + 1, end - dot - 1));
    dot = text.find('.', end);
  }
}

bool Decoder::has(std::string_view modifier) const { return std::ranges::count(modifiers_, modifier) != 0; }

bool Decoder::take(std::string_view modifier) { return take_one_of({modifier}).has_value(); }

bool Decoder::skip(std::initializer_list<SkippedModifier> harmless) {
  const auto is_listed = [&](std::string_view modifier) {
    return std::ranges::count(harmless, modifier, &SkippedModifier::word) != 0;
  };
  return std::erase_if(modifiers_, is_listed) != 0;
}

std::optional<unsigned> Decoder::take_one_of(std::initializer_list<std::string_view> choices) {
  const auto found = std::ranges::find_first_of(modifiers_, choices);
  if (found == modifiers_.end()) return std::nullopt;
  const auto choice = static_cast<unsigned>(std::ranges::find(choices, *found) - choices.begin());
  modifiers_.erase(found);
  return choice;
}

std::optional<std::string_view> Decoder::take_prefixed(std::string_view prefix) {
  const auto found = std::ranges::find_if(modifiers_, [&](std::string_view m) { return m.starts_with(prefix); });
  if (found == modifiers_.end()) return std::nullopt;
  const std::string_view modifier = *found;
  modifiers_.erase(found);
  return modifier;
}

std::optional<ptx::Type> Decoder::take_optional_type() {
  for (auto modifier = modifiers_.begin(); modifier != modifiers_.end(); ++modifier) {
    if (const auto type = ptx::parse_type(*modifier)) {
      modifiers_.erase(modifier);
      return type;
    }
  }
  return std::nullopt;
}

ptx::Type Decoder::take_type() {
  const auto type = take_optional_type();
  if (!type) reject("a type is missing or unknown");
  return *type;
}

const ptx::Operand& Decoder::operand(size_t index) const {
  if (index >= operand_count()) reject("an operand is missing");
  read_operands_ |= uint64_t{1} << index % 64;
  return statement_.operands[index];
}

int64_t Decoder::integer(size_t index) const {
  if (operand(index).kind != Kind::kInteger) reject("an operand must be an integer literal");
  return operand(index).value;
}

Reg Decoder::literal(const ptx::Operand& operand, ptx::Type type) {
  return constant(ptx::constant_bits(operand, type), width_of(type));
}

Reg Decoder::source(const ptx::Operand& operand, ptx::Type type) {
  const Width width = width_of(type);
  if (operand.kind == Kind::kInteger || operand.kind == Kind::kFloat32 || operand.kind == Kind::kFloat64) {
    return literal(operand, type);
  }
  if (operand.kind == Kind::kSink) return constant(0, width);
  if (operand.kind == Kind::kVector && operand.items.size() == 1) return source(operand.items[0], type);
  if (operand.kind == Kind::kSum) {
    if (width == Width::kPred || ptx::is_float(type)) reject("a constant is added to something that is no integer");
    return emit_sum(builder_, source(operand.items[0], type), operand.value);
  }
  if (operand.kind != Kind::kRegister && operand.kind != Kind::kVariable && operand.kind != Kind::kName) {
    reject("an operand must be a register or a constant");
  }
  Reg value = operand.kind == Kind::kRegister ? builder_.reg(operand.index) : named_value(builder_, operand, width);
  if ((value.width == Width::kPred) != (width == Width::kPred)) reject("a predicate is mixed up with a value");
  if (width == Width::kPred && operand.negated) {
    const Reg inverse = temporary(width);
    emit_inverse(builder_, inverse, value);
    return inverse;
  }
  if ((value.width == Width::k64) != (width == Width::k64)) {
    const Reg resized = temporary(width);
    emit_resize(builder_, resized, value, value.width == Width::k16 ? ptx::Type::kU16 : ptx::Type::kU32);
    value = resized;
  }
  value.width = width;
  return value;
}

Reg Decoder::result(const ptx::Operand& operand, ptx::Type type) {
  const Width width = width_of(type);
  if (operand.kind == Kind::kSink) return temporary(width);
  if (operand.kind == Kind::kVector && operand.items.size() == 1) return result(operand.items[0], type);
  if (operand.kind != Kind::kRegister) reject("a result must be a register");
  const Reg declared = builder_.reg(operand.index);
  if ((declared.width == Width::kPred) != (width == Width::kPred)) reject("a predicate is mixed up with a value");
  if (declared.width != Width::k64 && width == Width::k64) reject("a result register is too narrow");
  if (declared.width != Width::k64 || width == Width::k64) return declared;
  return extensions_.emplace_back(Extension{declared, temporary(width), type}).from;
}

Regs Decoder::elements(const ptx::Operand& operand, ptx::Type type, bool written) {
  Regs regs;
  const auto items = operand.kind == Kind::kVector ? std::span(operand.items) : std::span(&operand, 1);
  for (const ptx::Operand& item : items) {
    regs.push_back(written ? result(item, type) : source(item, type));
    if (type != ptx::Type::kB128) continue;
    const bool declared = item.kind == Kind::kRegister;
    regs.push_back(declared  ? builder_.reg(item.index, true)
                   : written ? temporary(Width::k64)
                             : constant(0, Width::k64));
  }
  return regs;
}

Regs Decoder::sources(const ptx::Operand& operand, ptx::Type type) { return elements(operand, type, false); }

Regs Decoder::results(const ptx::Operand& operand, ptx::Type type) { return elements(operand, type, true); }

Reg Decoder::constant(uint64_t bits, Width width) { return builder_.constant(bits, width); }

Reg Decoder::temporary(Width width) { return builder_.temporary(width); }

Reg Decoder::carry() { return builder_.carry(); }

Operation& Decoder::emit(Handler handler, Semantics semantics, const Regs& results, const Regs& sources, uint64_t imm) {
  return builder_.emit(handler, semantics, results, sources, imm);
}

Operation& Decoder::emit_collective(Handler handler, Semantics semantics, const Regs& results, Regs sources,
                                    Reg members, uint64_t imm) {
  sources.push_back(members);
  Operation& op = builder_.emit(handler, semantics, results, sources, imm);
  if (op.is(Opcode::kCompute)) op.detail.opcode = Opcode::kCollective;
  op.detail.effects |= effect::kCollective | effect::kParks;
  // Lanes at different instructions can meet only with a few operands. Whatever has more is .aligned by the manual.
  op.detail.aligned = statement_.text.find(".aligned") != std::string_view::npos ||
                      results.size() + sources.size() > Instr::kInlineRows;
  return op;
}

void Decoder::shadow(Handler handler, bool computes) {
  builder_.last().detail.computes = computes;
  builder_.last().flow.rule = Flow::Rule::kCustom;
  builder_.last().detail.shadow = handler;
}

void Decoder::reject(std::string_view why) const { throw Unsupported(std::string(why)); }

void Decoder::finish() {
  if (!modifiers_.empty()) reject(fmt::format("the modifier .{}", modifiers_.front()));
  if (const auto unread = static_cast<size_t>(std::countr_one(read_operands_)); unread < operand_count())
    reject(fmt::format("its operand {}", unread + 1));
  if (declared_ && !builder_.listing().operations.empty()) builder_.last().detail.effects |= *declared_;
  for (const Extension& extension : extensions_) emit_resize(builder_, extension.to, extension.from, extension.type);
}

}  // namespace wg::engine
