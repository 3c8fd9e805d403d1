// Text to expressions.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "debugger/values/expression.h"
#include "support/error.h"

namespace wg::debugger {
namespace {

constexpr size_t kMostTokens = 1000;  // which also bounds the depth

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
bool is_word_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '$';
}
bool is_number(std::string_view token) {
  return !token.empty() && (is_digit(token[0]) || (token.size() > 1 && (token[0] == '.' || token[0] == '\'')));
}
bool is_name(std::string_view token) { return !token.empty() && is_word_letter(token[0]) && !is_digit(token[0]); }

size_t token_length(std::string_view text) {
  const bool number = is_digit(text[0]) || (text[0] == '.' && text.size() > 1 && is_digit(text[1]));
  size_t length = 0;
  if (number || is_word_letter(text[0])) {
    const auto is_exponent_sign = [&](size_t at) {
      return (text[at] == '+' || text[at] == '-') && (text[at - 1] | 0x20) == 'e' && !text.starts_with("0x");
    };
    while (length < text.size()) {
      if (!number && text.substr(length).starts_with("::")) {
        length += 2;
      } else if (is_word_letter(text[length]) || (number && (text[length] == '.' || is_exponent_sign(length)))) {
        ++length;
      } else {
        break;
      }
    }
    return length;
  }
  if (text.size() >= 3 && text[0] == '\'' && text[2] == '\'') return 3;
  constexpr std::array kPairs = {"->", "<<", ">>", "<=", ">=", "==", "!=", "&&",
                                 "||", "+=", "-=", "*=", "/=", "++", "--"};
  return std::ranges::any_of(kPairs, [&](const char* pair) { return text.starts_with(pair); }) ? 2 : 1;
}

/// Higher binds tighter; 0 if it is no binary operator.
size_t precedence_of(std::string_view token) {
  constexpr std::array<std::array<std::string_view, 4>, 11> kLevels = {{{"||"},
                                                                        {"&&"},
                                                                        {"|"},
                                                                        {"^"},
                                                                        {"&"},
                                                                        {"==", "!="},
                                                                        {"<", ">", "<=", ">="},
                                                                        {"<<", ">>"},
                                                                        {"@"},
                                                                        {"+", "-"},
                                                                        {"*", "/", "%"}}};
  for (size_t level = 0; level < kLevels.size() && !token.empty(); ++level) {
    if (std::ranges::count(kLevels[level], token) != 0) return level + 1;
  }
  return 0;
}

template <class... Operands>
Expression node(Expression::Kind kind, std::string_view text, Operands&&... operands) {
  Expression made{kind, std::string(text)};
  (made.operands.push_back(std::forward<Operands>(operands)), ...);
  return made;
}

class Parser {
 public:
  explicit Parser(std::string_view text) {
    while (!text.empty()) {
      const size_t length = token_length(text);
      if (text[0] != ' ' && text[0] != '\t') tokens_.push_back(text.substr(0, length));
      if (tokens_.size() > kMostTokens) throw InputError("the expression is too long");
      text.remove_prefix(length);
    }
  }

  Expression whole() {
    Expression expression = assignment();
    if (!peek().empty()) fail("an operator");
    return expression;
  }

 private:
  std::string_view peek(size_t ahead = 0) const { return at_ + ahead < tokens_.size() ? tokens_[at_ + ahead] : ""; }
  std::string_view next() { return tokens_[at_++]; }
  bool take(std::string_view token) { return peek() == token && (++at_, true); }
  void expect(std::string_view token) {
    if (!take(token)) fail(fmt::format("`{}`", token));
  }
  [[noreturn]] void fail(std::string_view wanted) const {
    throw InputError(peek().empty() ? fmt::format("the expression ends where {} should come", wanted)
                                    : fmt::format("the expression has `{}` where {} should come", peek(), wanted));
  }

  Expression assignment() {
    Expression target = choice();
    if (take("=")) return node(Expression::Kind::kBinary, "=", std::move(target), assignment());
    if (peek() != "+=" && peek() != "-=" && peek() != "*=" && peek() != "/=") return target;
    const std::string_view operation = next().substr(0, 1);
    Expression result = node(Expression::Kind::kBinary, operation, target, assignment());
    return node(Expression::Kind::kBinary, "=", std::move(target), std::move(result));
  }

  Expression choice() {
    Expression condition = binary(1);
    if (!take("?")) return condition;
    Expression chosen = assignment();
    expect(":");
    return node(Expression::Kind::kChoice, "", std::move(condition), std::move(chosen), choice());
  }

  Expression binary(size_t least) {
    Expression left = unary();
    for (size_t level = precedence_of(peek()); level >= least; level = precedence_of(peek())) {
      const std::string_view operation = next();
      left = node(Expression::Kind::kBinary, operation, std::move(left), binary(level + 1));
    }
    return left;
  }

  /// Takes "(TYPE)". One name alone counts as a type if it is built in, or if no operator follows.
  std::optional<std::string> take_type() {
    if (peek() != "(") return std::nullopt;
    size_t end = 1;
    std::string name;
    for (; is_name(peek(end)); ++end) name += (end > 1 ? " " : "") + std::string(peek(end));
    for (; peek(end) == "*"; ++end) name += '*';
    const std::string_view after = peek(end + 1);
    const bool plainly = end > 2 || builtin_type(name) != nullptr || is_name(after) || is_number(after) || after == "(";
    if (end == 1 || peek(end) != ")" || !plainly) return std::nullopt;
    at_ += end + 1;
    return name;
  }

  Expression unary() {
    if (take("sizeof")) {
      const std::optional<std::string> type = take_type();
      return type ? node(Expression::Kind::kSizeOfType, *type) : node(Expression::Kind::kUnary, "sizeof", unary());
    }
    if (const std::optional<std::string> type = take_type()) return node(Expression::Kind::kCast, *type, unary());
    if (peek().size() != 1 || std::string_view("-+!~*&").find(peek()) == std::string_view::npos) return postfix();
    const std::string_view operation = next();
    return node(Expression::Kind::kUnary, operation, unary());
  }

  Expression postfix() {
    Expression value = primary();
    while (true) {
      if (take("[")) {
        value = node(Expression::Kind::kBinary, "[", std::move(value), assignment());
        expect("]");
      } else if (take(".") || take("->")) {
        if (!is_name(peek())) fail("a member's name");
        value = node(Expression::Kind::kMember, next(), std::move(value));
      } else if (peek() == "(") {
        throw InputError("the debugger cannot call functions");
      } else {
        return value;
      }
    }
  }

  Expression primary() {
    if (is_number(peek())) return node(Expression::Kind::kNumber, next());
    if (is_name(peek())) return node(Expression::Kind::kName, next());
    if (!take("(")) fail("a value");
    Expression inner = assignment();
    expect(")");
    return inner;
  }

  std::vector<std::string_view> tokens_;
  size_t at_ = 0;
};

}  // namespace

bool Expression::assigns() const {
  return (kind == Expression::Kind::kBinary && text == "=") || std::ranges::any_of(operands, &Expression::assigns);
}

Expression parse_expression(std::string_view text) { return Parser(text).whole(); }

}  // namespace wg::debugger
