// Expressions to values.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "debugger/values/arithmetic.h"
#include "debugger/values/expression.h"
#include "support/error.h"
#include "support/spelling.h"

namespace wg::debugger {
namespace {

using Kind = Type::Kind;

Value value_of(Scalar scalar) {
  return {.type = scalar.type, .bytes = Bytes::of(scalar.bits, scalar.type->size, scalar.undefined ? UINT64_MAX : 0)};
}

class Evaluator {
 public:
  explicit Evaluator(Scope& scope) : scope_(scope) {}

  Value value(const Expression& node) { return referent(evaluate_node(node), scope_); }

  Scalar scalar(const Expression& node) {
    const Value given = value(node);
    if (!given.missing.empty() && node.kind == Expression::Kind::kName) {
      const std::string message = fmt::format("`{}` is {}", node.text, given.missing);
      if (given.missing == kNotSet) throw NotSetError(message);
      throw InputError(message);
    }
    return scalar_of(given, scope_);
  }

  Scalar defined(const Expression& node, std::string_view role) {
    const Scalar given = scalar(node);
    if (given.undefined) throw InputError(fmt::format("{} is undefined", role));
    return given;
  }

 private:
  Value evaluate_node(const Expression& node) {
    const std::vector<Expression>& operands = node.operands;
    switch (node.kind) {
      case Expression::Kind::kNumber:
        return value_of(literal(node.text));
      case Expression::Kind::kName:
        if (node.text == "true" || node.text == "false")
          return Value::of(builtin_type("bool"), node.text == "true" ? 1 : 0);
        if (node.text == "nullptr" || node.text == "NULL") return Value::of(pointer_to(builtin_type("void")), 0);
        return scope_.variable(node.text);
      case Expression::Kind::kUnary:
        return unary(node.text, operands[0]);
      case Expression::Kind::kBinary:
        return binary(node.text, operands[0], operands[1]);
      case Expression::Kind::kChoice:
        return value(operands[defined(operands[0], "the condition").truth() ? 1 : 2]);
      case Expression::Kind::kMember:
        return named_member(operands[0], node.text);
      case Expression::Kind::kCast:
        return value_of(converted(scalar(operands[0]), scope_.type(node.text)));
      default:
        return Value::of(builtin_type("size_t"), scope_.type(node.text)->size);
    }
  }

  static Value target_of(Scalar pointer) {
    if (pointer.type->kind != Kind::kPointer) throw InputError(fmt::format("`{}` is no pointer", pointer.type->name));
    if (pointer.undefined) throw InputError("the address is undefined");
    if (pointer.type->target->kind == Kind::kOpaque)
      throw InputError(fmt::format("nothing is known of what `{}` points to; cast it first", pointer.type->name));
    return Value::at(pointer.type->target, pointer.bits);
  }

  static uint64_t address_of(const Value& place) {
    if (!place.missing.empty()) throw InputError("the value is " + place.missing);
    if (!place.address)
      throw InputError(place.home ? "the value is in a register, and has no address" : "the value has no address");
    return *place.address;
  }

  /// The parser cannot tell a type's name from a variable's.
  const Type* type_of(const Expression& operand) {
    try {
      return value(operand).type;
    } catch (const InputError&) {
      if (operand.kind != Expression::Kind::kName) throw;
      return scope_.type(operand.text);
    }
  }

  Value unary(std::string_view operation, const Expression& operand) {
    if (operation == "*") return target_of(scalar(operand));
    if (operation == "sizeof") return Value::of(builtin_type("size_t"), type_of(operand)->size);
    if (operation != "&") return value_of(apply(operation, scalar(operand)));
    const Value place = value(operand);
    return Value::of(pointer_to(place.type), address_of(place));
  }

  Value binary(std::string_view operation, const Expression& left, const Expression& right) {
    if (operation == "=") return assign(value(left), right);
    if (operation == "[") return subscript(left, right);
    if (operation == "@") {
      const Value first = value(left);
      const uint64_t count = index(right);
      if (count == 0 || count > INT32_MAX) throw InputError("the count after `@` must be positive, and fit an int");
      return Value::at(array_of(first.type, count), address_of(first));
    }
    const Scalar first = scalar(left);
    if (operation != "&&" && operation != "||") return value_of(apply(operation, first, scalar(right)));
    const bool decided = first.undefined || first.truth() == (operation == "||");
    return value_of(converted(decided ? first : scalar(right), builtin_type("bool")));
  }

  uint64_t index(const Expression& node) {
    const Scalar given = defined(node, "the index");
    if (!given.type->is_integer()) throw InputError(fmt::format("`{}` is no integer", given.type->name));
    return integer_in(*given.type, given.bits);
  }

  Value subscript(const Expression& left, const Expression& right) {
    const Value array = value(left);
    const uint64_t at = index(right);
    if (array.type->kind == Kind::kArray) return element(array, at);
    if (array.type->kind != Kind::kPointer)
      throw InputError(fmt::format("`{}` is no array or pointer", array.type->name));
    const Bytes pointer = contents(array, scope_);
    return target_of({array.type, pointer.bits() + at * array.type->target->size, pointer.undefined_bits() != 0});
  }

  /// As in gdb, `.` and `->` are the same.
  Value named_member(const Expression& operand, const std::string& name) {
    Value whole = value(operand);
    if (whole.type->kind == Kind::kPointer) {
      const Bytes pointer = contents(whole, scope_);
      whole = target_of({whole.type, pointer.bits(), pointer.undefined_bits() != 0});
    }
    const std::vector<Type::Member> members = flat_members(*whole.type);
    // A class's own members come after those of its bases, and hide them.
    const auto found = std::ranges::find(members.rbegin(), members.rend(), name, &Type::Member::name);
    if (found != members.rend()) return member(whole, *found, scope_);
    std::vector<std::string> names;
    std::ranges::transform(members, std::back_inserter(names), &Type::Member::name);
    const std::string near = nearest_spelling(name, names);
    throw InputError(fmt::format("`{}` has no member `{}`{}", whole.type->name, name,
                                 near.empty() ? "" : fmt::format("; did you mean `{}`?", near)));
  }

  Value assign(Value target, const Expression& source) {
    if (!target.missing.empty()) throw InputError("the variable cannot be changed, since it is " + target.missing);
    if (!target.address && !target.home) throw InputError("that is no place that can be changed");
    const Bytes bytes = *value_of(converted(defined(source, "the new value"), target.type)).bytes;
    scope_.write(target, bytes);
    if (!target.address) target.bytes = bytes;
    return target;
  }

  Scope& scope_;
};

}  // namespace

Value evaluate(const Expression& expression, Scope& scope) { return Evaluator(scope).value(expression); }

Scalar scalar_of(const Value& value, Scope& scope) {
  if (value.type->kind == Kind::kArray && value.address) return {pointer_to(value.type->target), *value.address};
  if (!value.type->is_scalar()) throw InputError(fmt::format("`{}` is no number or pointer", value.type->name));
  const Bytes bytes = contents(value, scope);
  return {value.type, bytes.bits(), bytes.undefined_bits() != 0};
}

std::string constant_of(const Value& value, Scope& scope) {
  const Scalar given = scalar_of(value, scope);
  const Type& type = *given.type;
  if (given.undefined) throw InputError("the value is undefined");
  if (type.is_floating()) {
    const double number = floating_in(type, given.bits);
    const std::string digits = std::isfinite(number) ? fmt::format("{:.17e}", number)
                               : std::isnan(number)  ? "(0.0/0.0)"
                               : number > 0          ? "(1.0/0.0)"
                                                     : "(-1.0/0.0)";
    return fmt::format("(({}){})", type.size == 8 ? "double" : "float", digits);
  }
  const bool keeps_name = type.kind == Kind::kPointer || type.kind == Kind::kBool;
  const Type& named = keeps_name ? type : *integer_type(type.size, type.kind == Kind::kSigned);
  // A cast cannot spell every type, such as a pointer to an array.
  const bool spelled = type.kind != Kind::kPointer || named.name.find_first_of("(<[") == std::string::npos;
  return fmt::format("(({}){:#x})", spelled ? named.name : "void *", integer_in(type, given.bits));
}

bool holds(const Expression& condition, Scope& scope) {
  return Evaluator(scope).defined(condition, "the condition").truth();
}

}  // namespace wg::debugger
