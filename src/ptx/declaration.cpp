#include "ptx/declaration.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "ptx/constant.h"

namespace wg::ptx {
namespace {

constexpr uint64_t kMaxVariableBytes = uint64_t{1} << 40;
constexpr size_t kMaxDimensions = 16;

std::optional<Space> space_named(std::string_view directive) {
  constexpr std::array<std::pair<std::string_view, Space>, 7> kSpaces = {{{".reg", Space::kRegister},
                                                                          {".param", Space::kParam},
                                                                          {".global", Space::kGlobal},
                                                                          {".shared", Space::kShared},
                                                                          {".local", Space::kLocal},
                                                                          {".const", Space::kConst},
                                                                          {".tex", Space::kGlobal}}};
  for (const auto& [name, space] : kSpaces) {
    if (directive == name) return space;
  }
  return std::nullopt;
}

void parse_attributes(Lexer& lexer, Variable& variable) {
  lexer.expect("(");
  for (int depth = 1; depth > 0;) {
    if (lexer.at(Token::Kind::kEnd)) lexer.fail("expected `)`");
    const std::string_view text = lexer.take().text;
    variable.managed |= text == ".managed";
    depth += text == "(" ? 1 : text == ")" ? -1 : 0;
  }
}

uint32_t parse_alignment(Lexer& lexer) {
  const uint32_t alignment = parse_count(lexer);
  if (!std::has_single_bit(alignment) || alignment > (1U << 23)) lexer.fail("an alignment must be a power of two");
  return alignment;
}

/// The number of elements in the outermost braces of an initializer.
uint64_t count_elements(const Variable& variable) {
  uint64_t count = 1;
  int depth = 0;
  for (Lexer lexer(variable.initializer, variable.line); !lexer.at(Token::Kind::kEnd); lexer.take()) {
    const char c = lexer.at(Token::Kind::kPunctuation) ? lexer.peek().text[0] : '\0';
    depth += c == '{' || c == '(' ? 1 : c == '}' || c == ')' ? -1 : 0;
    if (c == ',' && depth == 1) ++count;
  }
  return count;
}

class Initializer {
 public:
  Initializer(const Variable& variable, std::span<uint8_t> bytes,
              const std::function<uint64_t(std::string_view)>& address_of)
      : variable_(variable), bytes_(bytes), address_of_(address_of), lexer_(variable.initializer, variable.line) {}

  void evaluate() {
    fill(0, variable_.size, 0);
    if (!lexer_.at(Token::Kind::kEnd)) lexer_.fail("expected `;`");
  }

 private:
  void fill(uint64_t offset, uint64_t extent, size_t depth) {
    const uint64_t element = bytes_of(variable_.type);
    if (!lexer_.take("{")) {
      const uint64_t value = scalar();
      if (offset + element > bytes_.size()) lexer_.fail("too many initial values");
      std::memcpy(bytes_.data() + offset, &value, std::min<uint64_t>(element, sizeof value));
      return;
    }
    if (depth > kMaxDimensions) lexer_.fail("an initializer is nested too deeply");
    const bool nested = lexer_.at("{") && depth < variable_.dimensions.size();
    const uint64_t step = nested ? extent / std::max<uint64_t>(variable_.dimensions[depth], 1) : element;
    for (const uint64_t end = offset + extent; !lexer_.at("}"); offset += step) {
      fill(offset, step, depth + 1);
      if (offset + step > end) lexer_.fail("too many initial values");
      if (!lexer_.take(",")) break;
    }
    lexer_.expect("}");
  }

  uint64_t scalar() {
    if (lexer_.at(Token::Kind::kWord) && !lexer_.at("WARP_SZ")) return address();
    const Operand constant = parse_constant(lexer_);
    if (!lexer_.take("(")) return constant_bits(constant, variable_.type);
    // 0xFF00(symbol) is one byte of an address, inside a packed struct.
    const auto mask = static_cast<uint64_t>(constant.value);
    const uint64_t whole = lexer_.at(Token::Kind::kWord) ? address() : static_cast<uint64_t>(parse_integer(lexer_));
    lexer_.expect(")");
    return mask == 0 ? 0 : (whole & mask) >> std::countr_zero(mask);
  }

  uint64_t address() {
    std::string_view name = lexer_.take().text;
    if (name == "generic" && lexer_.take("(")) {
      name = lexer_.expect(Token::Kind::kWord, "a symbol").text;
      lexer_.expect(")");
    }
    const int64_t offset = lexer_.at("+") || lexer_.at("-") ? parse_integer(lexer_) : 0;
    return address_of_(name) + static_cast<uint64_t>(offset);
  }

  const Variable& variable_;
  std::span<uint8_t> bytes_;
  const std::function<uint64_t(std::string_view)>& address_of_;
  Lexer lexer_;
};

}  // namespace

bool starts_declaration(const Token& token) {
  return token.kind == Token::Kind::kDirective && space_named(token.text).has_value();
}

Variable parse_declaration_head(Lexer& lexer) {
  Variable head;
  head.line = lexer.peek().line;
  const auto space = space_named(lexer.peek().text);
  if (!space) lexer.fail("expected a state space");
  head.space = *space;
  lexer.take();
  bool typed = false;
  bool pointee = false;  // what follows .ptr describes the memory pointed to
  uint32_t alignment = 0;
  while (lexer.at(Token::Kind::kDirective)) {
    const std::string_view word = lexer.peek().text.substr(1);
    if (const auto type = parse_type(word)) {
      head.type = *type;
      typed = true;
    } else if (word == "texref" || word == "samplerref" || word == "surfref") {
      head.type = Type::kU64;
      typed = head.opaque = true;
    } else if (word == "v2" || word == "v4" || word == "v8") {
      head.vector = static_cast<uint32_t>(word[1] - '0');
    } else if (word == "ptr") {
      pointee = true;
    } else if (word != "align" && word != "attribute" && !(pointee && starts_declaration(lexer.peek()))) {
      lexer.fail("an unknown word in a declaration");
    }
    lexer.take();
    if (word == "attribute") parse_attributes(lexer, head);
    if (word == "align") {
      const uint32_t value = parse_alignment(lexer);
      if (!pointee) alignment = value;
    }
  }
  if (!typed) lexer.fail("expected a type");
  head.size = uint64_t{bytes_of(head.type)} * head.vector;
  head.alignment = alignment != 0 ? alignment : static_cast<uint32_t>(head.size);
  return head;
}

Variable parse_declarator(Lexer& lexer, const Variable& head) {
  Variable variable = head;
  variable.name = lexer.expect(Token::Kind::kWord, "a name").text;
  while (lexer.take("[")) {
    if (variable.dimensions.size() == kMaxDimensions) lexer.fail("too many dimensions");
    variable.dimensions.push_back(lexer.at("]") ? 0 : static_cast<uint64_t>(parse_integer(lexer)));
    lexer.expect("]");
  }
  if (lexer.take("=")) {
    variable.initializer = lexer.take_until_separator();
    if (!variable.dimensions.empty() && variable.dimensions[0] == 0) {
      variable.dimensions[0] = count_elements(variable);
    }
  }
  for (const uint64_t extent : variable.dimensions) {
    if (__builtin_mul_overflow(variable.size, extent, &variable.size) || variable.size > kMaxVariableBytes) {
      lexer.fail("a variable is too large");
    }
  }
  return variable;
}

void evaluate_initializer(const Variable& variable, std::span<uint8_t> bytes,
                          const std::function<uint64_t(std::string_view)>& address_of) {
  if (variable.initializer.empty() || variable.opaque) return;
  Initializer(variable, bytes, address_of).evaluate();
}

}  // namespace wg::ptx
