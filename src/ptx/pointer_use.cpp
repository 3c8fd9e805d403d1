// Marks every register that is computed from the pointer, in any order of the statements, and then looks at what those
// registers address. A pointer that is stored or passed on may be used for anything.
#include "ptx/pointer_use.h"

#include <algorithm>
#include <span>

#include "ptx/unit.h"

namespace wg::ptx {
namespace {

using Kind = Operand::Kind;

bool has(const Statement& statement, std::string_view modifier) {
  return statement.text.find(modifier) != std::string_view::npos;
}

bool reaches_memory(const Statement& statement) {
  return std::ranges::count(statement.operands, Kind::kAddress, &Operand::kind) != 0;
}

class Follower {
 public:
  Follower(const Function& kernel, size_t parameter, uint32_t offset)
      : body_(parse_body(kernel)),
        variable_(kernel.results.size() + parameter),
        offset_(offset),
        marked_(body_.registers.size()) {}

  PointerUse run() {
    for (const Statement& statement : body_.statements) seed(statement);
    for (bool grew = true; grew;) {
      grew = false;
      for (const Statement& statement : body_.statements) grew |= spread(statement);
    }
    for (const Statement& statement : body_.statements) judge(statement);
    if (writes_) return PointerUse::kWrite;
    if (escapes_) return PointerUse::kUnknown;
    if (updates_) return reads_ ? PointerUse::kWrite : PointerUse::kAtomic;
    return reads_ ? PointerUse::kRead : PointerUse::kUnused;
  }

 private:
  bool is_parameter(const Operand& operand) const {
    return operand.kind == Kind::kVariable && operand.index == variable_;
  }

  bool is_marked(const Operand& operand) const {
    if (operand.kind == Kind::kRegister) return marked_[operand.index];
    return std::ranges::any_of(operand.items, [this](const Operand& item) { return is_marked(item); });
  }

  void mark(const Operand& operand) {
    if (operand.kind == Kind::kRegister && body_.registers[operand.index].type != Type::kPred) {
      grew_ |= !marked_[operand.index];
      marked_[operand.index] = true;
    }
    for (const Operand& item : operand.items) mark(item);
  }

  void seed(const Statement& statement) {
    for (const Operand& operand : statement.operands) {
      escapes_ |= is_parameter(operand);  // its address is taken
      if (operand.kind != Kind::kAddress || operand.items.empty() || !is_parameter(operand.items[0])) continue;
      const Operand& result = statement.operands[0];
      const std::span loaded = result.kind == Kind::kVector ? std::span(result.items) : std::span(&result, 1);
      int64_t at = operand.value + operand.items[0].value;
      for (const Operand& element : loaded) {
        const int64_t bytes = has(statement, "64") ? 8 : has(statement, "32") ? 4 : has(statement, "16") ? 2 : 1;
        if (at < int64_t{offset_} + 8 && at + bytes > offset_) mark(element);
        at += bytes;
      }
    }
  }

  bool spread(const Statement& statement) {
    grew_ = false;
    if (statement.operands.size() < 2 || statement.opcode == "call" || reaches_memory(statement)) return false;
    if (std::any_of(statement.operands.begin() + 1, statement.operands.end(),
                    [this](const Operand& source) { return is_marked(source); }))
      mark(statement.operands[0]);
    return grew_;
  }

  void judge(const Statement& statement) {
    const std::string_view opcode = statement.opcode;
    if ((opcode != "call" && !reaches_memory(statement)) || opcode.starts_with("prefetch")) return;
    const bool loads = opcode == "ld" || opcode == "ldu" || has(statement, "wmma.load");
    const bool stores = opcode == "st" || has(statement, "wmma.store");
    const bool strong = has(statement, ".volatile") || has(statement, ".relaxed") || has(statement, ".acquire") ||
                        has(statement, ".release");
    const bool copies = opcode == "cp" && !has(statement, ".tensor") && !has(statement, ".reduce");
    for (const Operand& operand : statement.operands) {
      const bool first = &operand == statement.operands.data();
      if (!is_marked(operand) || (first && operand.kind != Kind::kAddress && (loads || opcode == "atom"))) continue;
      if (operand.kind != Kind::kAddress) {
        escapes_ = true;
      } else if (opcode == "atom" || opcode == "red" || (stores && strong)) {
        updates_ = true;
      } else if (loads || (copies && (!first || has(statement, ".prefetch")))) {
        reads_ |= !strong;  // anybody may write a flag that it polls
      } else {
        (stores || copies ? writes_ : escapes_) = true;
      }
    }
  }

  const Body body_;
  const size_t variable_;
  const uint32_t offset_;
  std::vector<bool> marked_;
  bool grew_ = false, reads_ = false, updates_ = false, writes_ = false, escapes_ = false;
};

}  // namespace

PointerUse use_of_pointer(const Function& kernel, size_t parameter, uint32_t offset) {
  if (!kernel.body || parameter >= kernel.parameters.size()) return PointerUse::kUnknown;
  return Follower(kernel, parameter, offset).run();
}

}  // namespace wg::ptx
