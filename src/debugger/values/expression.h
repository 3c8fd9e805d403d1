// C's expressions, with gdb's `@`.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "debugger/values/arithmetic.h"
#include "debugger/values/value.h"

namespace wg::debugger {

struct Expression {
  enum class Kind : uint8_t {
    kNumber,  // `text` is the literal
    kName,
    kUnary,   // `text` is the operator, or "sizeof"
    kBinary,  // also "[" and "="
    kChoice,
    kMember,  // `text` is its name
    kCast,    // `text` is the type
    kSizeOfType,
  };

  Kind kind = Kind::kNumber;
  std::string text;
  std::vector<Expression> operands;

  bool assigns() const;
};

/// Throws InputError.
Expression parse_expression(std::string_view text);

/// These throw InputError too. What is computed from an undefined value is undefined.
Value evaluate(const Expression& expression, Scope& scope);
bool holds(const Expression& condition, Scope& scope);
/// An array gives the address of its first element.
Scalar scalar_of(const Value& value, Scope& scope);
/// An expression that gives this number or pointer wherever it is evaluated.
std::string constant_of(const Value& value, Scope& scope);

}  // namespace wg::debugger
