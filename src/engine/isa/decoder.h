// What an instruction family uses to turn one PTX statement into operations.
#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <type_traits>
#include <vector>

#include "engine/isa/function_builder.h"
#include "engine/isa/skipped_modifiers.h"

namespace wg::engine {

/// The PTX type that gives an operand of C++ type T its width, and its literals their meaning.
template <class T>
constexpr ptx::Type type_for() {
  using ptx::Type;
  if (std::is_same_v<T, bool>) return Type::kPred;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? Type::kF32 : Type::kF64;
  if (sizeof(T) == 1) return std::is_signed_v<T> ? Type::kS8 : Type::kB8;
  if (sizeof(T) == 2) return std::is_signed_v<T> ? Type::kS16 : Type::kB16;
  if (sizeof(T) == 4) return std::is_signed_v<T> ? Type::kS32 : Type::kB32;
  return Type::kB64;
}

/// The statement is refused by name if a modifier or an operand is left over, so a family takes only what it
/// implements. The statement's guard is applied to whatever is emitted.
class Decoder {
 public:
  Decoder(FunctionBuilder& builder, const ptx::Statement& statement);

  const ptx::Statement& statement() const { return statement_; }
  std::string_view opcode() const { return statement_.opcode; }

  // Modifiers, without their dots. They may stand in any order, but types are taken from left to right.
  bool has(std::string_view modifier) const;
  [[nodiscard]] bool take(std::string_view modifier);
  /// The position in `choices` of the leftmost modifier that is among them.
  [[nodiscard]] std::optional<unsigned> take_one_of(std::initializer_list<std::string_view> choices);
  /// The leftmost modifier that starts with `prefix`, such as a matrix shape.
  [[nodiscard]] std::optional<std::string_view> take_prefixed(std::string_view prefix);
  [[nodiscard]] std::optional<ptx::Type> take_optional_type();
  [[nodiscard]] ptx::Type take_type();
  /// Drops those of the modifiers that the statement has. Returns whether it had any.
  bool skip(std::initializer_list<SkippedModifier> harmless);

  // Operands.
  size_t operand_count() const { return statement_.operands.size(); }
  const ptx::Operand& operand(size_t index) const;
  /// Drops the operands from `first` on. They must be hints, or be read from the statement itself.
  void skip_operands(size_t first = 0) { read_operands_ |= UINT64_MAX << std::min<size_t>(first, 63); }
  /// The value of an operand that must be an integer literal.
  int64_t integer(size_t index) const;

  /// Any scalar operand as a row of the type's width: a register (a wider one is cut), a negated predicate, a literal,
  /// a special register or the address of a symbol. A video selector is left to the caller.
  Reg source(const ptx::Operand& operand, ptx::Type type);
  /// A register or the sink, as a row of the type's width. A wider register is extended as the type says.
  Reg result(const ptx::Operand& operand, ptx::Type type);
  Reg source(size_t index, ptx::Type type) { return source(operand(index), type); }
  Reg result(size_t index, ptx::Type type) { return result(operand(index), type); }
  /// The elements of a vector operand, or a scalar one by itself. A .b128 element is two 64-bit rows, low first.
  Regs sources(const ptx::Operand& operand, ptx::Type type);
  Regs results(const ptx::Operand& operand, ptx::Type type);

  Reg constant(uint64_t bits, Width width);
  Reg temporary(Width width);
  /// The carry flag of add.cc, addc and the like: a 32-bit row that holds 0 or 1.
  Reg carry();

  // Emission. A statement may emit several operations.
  Operation& emit(Handler handler, Semantics semantics, const Regs& results, const Regs& sources, uint64_t imm = 0);
  /// The same for an operation that waits for the lanes in `members` (kAllLanes for .aligned) and then runs once for
  /// all of them. `members` becomes its last source.
  Operation& emit_collective(Handler handler, Semantics semantics, const Regs& results, Regs sources, Reg members,
                             uint64_t imm = 0);
  /// Gives the operation just emitted the rule kCustom: `handler` is run in its place, with its `imm`, on rows in which
  /// a set bit marks an undefined one, and sets the bits that are undefined in the results. Sources that the flow names
  /// as steering keep their real values.
  /// `computes` is false if the operation only moves bits, as a shuffle does.
  void shadow(Handler handler, bool computes = true);

  /// Adds effects that depend on the statement's modifiers to its last operation, whenever that is emitted.
  void declare(Effects effects) { declared_ = declared_.value_or(Effects()) | effects; }

  /// Refuses the statement as unsupported. It fails when a thread reaches it.
  [[noreturn]] void reject(std::string_view why = {}) const;

  /// For memory and control families, which need symbols, labels and the frame.
  FunctionBuilder& builder() const { return builder_; }

  /// Refuses leftover modifiers and operands, and emits the extensions that `result` promised.
  void finish();

 private:
  struct Extension {
    Reg to, from;
    ptx::Type type;
  };

  Reg literal(const ptx::Operand& operand, ptx::Type type);
  Regs elements(const ptx::Operand& operand, ptx::Type type, bool written);

  FunctionBuilder& builder_;
  const ptx::Statement& statement_;
  std::vector<std::string_view> modifiers_;
  mutable uint64_t read_operands_ = 0;
  std::vector<Extension> extensions_;
  std::optional<Effects> declared_;
};

}  // namespace wg::engine
