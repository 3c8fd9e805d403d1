// Parses a function's body, and resolves its nested scopes.
#include <charconv>
#include <map>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "ptx/constant.h"
#include "ptx/declaration.h"
#include "ptx/lexer.h"
#include "ptx/unit.h"

namespace wg::ptx {
namespace {

using Kind = Operand::Kind;

constexpr size_t kMaxScopes = 256;
constexpr int kMaxOperandDepth = 4;

/// `.reg .b32 %r<9>` or a single register. Members get their numbers when first used.
struct RegisterGroup {
  Type type;
  uint32_t count, vector;
  std::unordered_map<uint64_t, uint32_t> members;
};

struct Scope {
  std::unordered_map<std::string_view, RegisterGroup> registers, ranges;
  std::unordered_map<std::string_view, uint32_t> variables, labels;
  size_t first_statement = 0, first_table = 0;
};

class BodyParser {
 public:
  explicit BodyParser(const Function& function) : lexer_(function.body.value_or("{}"), function.line) {
    scopes_.emplace_back();
    for (const Variable& result : function.results) declare_parameter(result);
    for (const Variable& parameter : function.parameters) declare_parameter(parameter);
  }

  Body parse() && {
    while (!lexer_.at(Token::Kind::kEnd)) parse_item();
    if (!tables_.empty()) lexer_.fail("a branch table names an unknown label");
    return std::move(body_);
  }

 private:
  /// An entry of a .branchtargets list whose label has not been seen yet.
  struct TableEntry {
    uint32_t table, position;
    std::string_view name;
  };

  void declare_parameter(const Variable& parameter) {
    if (parameter.space != Space::kRegister) return declare_variable(parameter);
    RegisterGroup& group = scopes_.back().registers[parameter.name] = {parameter.type, 1, parameter.vector};
    body_.register_parameters.emplace_back(body_.variables.size(), register_operand(group, parameter.name, 0, {}));
    body_.variables.push_back(parameter);
  }

  void declare_variable(Variable variable) {
    variable.location = location_;
    scopes_.back().variables[variable.name] = static_cast<uint32_t>(body_.variables.size());
    body_.variables.push_back(std::move(variable));
  }

  void parse_item() {
    if (lexer_.at(Token::Kind::kDirective)) return parse_directive();
    if (lexer_.take(";")) return;
    if (lexer_.take("{")) {
      if (scopes_.size() == kMaxScopes) lexer_.fail("scopes are nested too deeply");
      scopes_.push_back({.first_statement = body_.statements.size(), .first_table = tables_.size()});
    } else if (lexer_.take("}")) {
      close_scope();
    } else {
      parse_statement();
    }
  }

  /// Labels may be used before they are defined, so their uses are bound when their scope ends.
  void close_scope() {
    if (scopes_.size() == 1) lexer_.fail("too many closing braces");
    const Scope& scope = scopes_.back();
    for (size_t i = scope.first_statement; i < body_.statements.size() && !scope.labels.empty(); ++i) {
      for (Operand& operand : body_.statements[i].operands) {
        const auto label = operand.kind == Kind::kName ? scope.labels.find(operand.name) : scope.labels.end();
        if (label != scope.labels.end()) operand = {.kind = Kind::kLabel, .index = label->second};
      }
    }
    size_t kept = scope.first_table;
    for (size_t i = scope.first_table; i < tables_.size(); ++i) {
      const auto label = scope.labels.find(tables_[i].name);
      if (label == scope.labels.end()) {
        tables_[kept++] = tables_[i];
      } else {
        body_.labels[tables_[i].table].targets[tables_[i].position] = label->second;
      }
    }
    tables_.resize(kept);
    scopes_.pop_back();
  }

  void parse_directive() {
    if (lexer_.take(".loc")) return parse_location();
    if (lexer_.take(".pragma")) return parse_pragma();
    const bool external = lexer_.take(".extern");
    if (!starts_declaration(lexer_.peek())) lexer_.fail("an unknown directive");
    Variable head = parse_declaration_head(lexer_);
    head.external = external;
    do {
      if (head.space == Space::kRegister) {
        declare_registers(head);
      } else {
        declare_variable(parse_declarator(lexer_, head));
      }
    } while (lexer_.take(","));
    lexer_.expect(";");
  }

  void declare_registers(const Variable& head) {
    const std::string_view name = lexer_.expect(Token::Kind::kWord, "a register name").text;
    if (lexer_.take("<")) {
      scopes_.back().ranges[name] = {head.type, parse_count(lexer_), head.vector};
      lexer_.expect(">");
    } else {
      scopes_.back().registers[name] = {head.type, 1, head.vector};
    }
  }

  void parse_pragma() {
    constexpr std::string_view kUsedBytes = "used_bytes_mask ";
    do {
      const Token text = lexer_.expect(Token::Kind::kString, "a string");
      if (text.text.starts_with(kUsedBytes)) {
        Lexer mask(text.text.substr(kUsedBytes.size()), text.line);
        used_bytes_ = parse_count(mask);
      }
    } while (lexer_.take(","));
    lexer_.expect(";");
  }

  std::tuple<uint32_t, uint32_t, uint32_t> parse_position() {
    return {parse_count(lexer_), parse_count(lexer_), parse_count(lexer_)};
  }

  void parse_location() {
    Location location;
    const auto position = parse_position();
    std::tie(location.file, location.line, location.column) = position;
    while (lexer_.take(",")) {
      if (lexer_.take("function_name")) {
        location.function_label = lexer_.take().text;
        if (lexer_.take("+")) location.function_offset = parse_count(lexer_);
      } else {
        lexer_.expect("inlined_at");
        location.inlined_at = caller_at(parse_position());
      }
    }
    const auto index = static_cast<uint32_t>(body_.locations.size());
    body_.locations.push_back(location);
    latest_[position] = index;
    // Line 0 marks code that the compiler merged or moved. The line before it is the best guess that we have.
    if (location.line != 0 || location_ == Location::kNone) location_ = index;
  }

  /// A .loc names only its caller's position. The caller's own callers are those of the latest .loc at that position.
  uint32_t caller_at(std::tuple<uint32_t, uint32_t, uint32_t> position) {
    const auto [entry, added] = latest_.try_emplace(position, static_cast<uint32_t>(body_.locations.size()));
    if (added) body_.locations.push_back({std::get<0>(position), std::get<1>(position), std::get<2>(position)});
    return entry->second;
  }

  void parse_label(std::string_view name) {
    const auto index = static_cast<uint32_t>(body_.labels.size());
    if (!scopes_.back().labels.emplace(name, index).second) lexer_.fail("a label is defined twice");
    Label& label = body_.labels.emplace_back(Label{name, static_cast<uint32_t>(body_.statements.size())});
    if (lexer_.take(".branchtargets")) {
      do {
        const auto position = static_cast<uint32_t>(label.targets.size());
        tables_.push_back({index, position, lexer_.expect(Token::Kind::kWord, "a label").text});
        label.targets.push_back(index);
      } while (lexer_.take(","));
    } else if (lexer_.at(".callprototype") || lexer_.at(".calltargets")) {
      while (!lexer_.at(Token::Kind::kEnd) && !lexer_.at(";")) lexer_.take();
    }
  }

  void parse_statement() {
    Statement statement{.location = location_, .line = lexer_.peek().line};
    if (lexer_.take("@")) {
      const Operand guard = parse_simple_operand(0);
      if (guard.kind != Kind::kRegister || body_.registers[guard.index].type != Type::kPred) {
        lexer_.fail("a guard must be a predicate register");
      }
      statement.guard = guard.index;
      statement.guard_negated = guard.negated;
    }
    statement.text = statement.opcode = lexer_.expect(Token::Kind::kWord, "an instruction").text;
    if (!statement.guard && lexer_.take(":")) return parse_label(statement.opcode);
    while (lexer_.at(Token::Kind::kDirective)) {
      const std::string_view modifier = lexer_.take().text;
      statement.text = {statement.opcode.begin(), modifier.end()};
    }
    in_call_ = statement.opcode == "call";
    if (!lexer_.at(";")) statement.operands = parse_operands(0);
    lexer_.expect(";");
    statement.used_bytes = std::exchange(used_bytes_, UINT32_MAX);
    body_.statements.push_back(std::move(statement));
  }

  std::vector<Operand> parse_operands(int depth) {
    if (depth > kMaxOperandDepth) lexer_.fail("an operand is nested too deeply");
    std::vector<Operand> operands;
    operands.reserve(3);
    do {
      Operand operand = parse_simple_operand(depth);
      if (lexer_.take("|")) operand = {.kind = Kind::kPair, .items = {operand, parse_simple_operand(depth)}};
      operands.push_back(std::move(operand));
    } while (lexer_.take(","));
    return operands;
  }

  Operand parse_group(Kind kind, std::string_view close, int depth) {
    Operand group{.kind = kind};
    if (!lexer_.at(close)) group.items = parse_operands(depth + 1);
    lexer_.expect(close);
    return group;
  }

  Operand parse_address(int depth) {
    Operand address = parse_group(Kind::kAddress, "]", depth);
    if (address.items.empty()) lexer_.fail("an empty address");
    Operand& base = address.items[0];
    address.value = std::exchange(base.value, 0);
    if (base.kind == Kind::kSum) base = Operand(base.items[0]);
    lexer_.take(".unified");
    return address;
  }

  Operand parse_simple_operand(int depth) {
    if (lexer_.take("{")) return parse_group(Kind::kVector, "}", depth);
    if (lexer_.take("[")) return parse_address(depth);
    if (in_call_ && lexer_.take("(")) return parse_group(Kind::kList, ")", depth);
    bool negated = false;
    if (lexer_.at("!") || lexer_.at("-")) {
      Lexer ahead = lexer_;
      ahead.take();
      negated = ahead.at(Token::Kind::kWord);
      if (negated) lexer_ = ahead;
    }
    if (!lexer_.at(Token::Kind::kWord) || lexer_.at("WARP_SZ")) return parse_constant(lexer_);
    Operand operand = parse_name();
    operand.negated = negated;
    if (!lexer_.at("+") && !lexer_.at("-")) return operand;
    if (operand.kind == Kind::kRegister) operand = {.kind = Kind::kSum, .items = {operand}};
    operand.value = parse_integer(lexer_);
    return operand;
  }

  Operand parse_name() {
    std::string_view name = lexer_.take().text;
    const std::string_view suffix = lexer_.at(Token::Kind::kDirective) ? lexer_.take().text : std::string_view();
    if (name == "_") return {.kind = Kind::kSink};
    const size_t digits = name.find_last_not_of("0123456789") + 1;
    for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
      for (size_t split = digits; split < name.size() && !scope->ranges.empty(); ++split) {
        const auto range = scope->ranges.find(name.substr(0, split));
        uint32_t number = UINT32_MAX;
        std::from_chars(name.data() + split, name.data() + name.size(), number);
        if (range != scope->ranges.end() && number < range->second.count) {
          const Operand operand = register_operand(range->second, range->first, number, suffix);
          if (operand.kind == Kind::kRegister) body_.registers[operand.index].number = number;
          return operand;
        }
      }
      if (const auto single = scope->registers.find(name); single != scope->registers.end()) {
        return register_operand(single->second, name, 0, suffix);
      }
      if (const auto variable = scope->variables.find(name); variable != scope->variables.end()) {
        return {.kind = Kind::kVariable, .index = variable->second};
      }
    }
    if (!suffix.empty()) name = {name.begin(), suffix.end()};
    return {.kind = Kind::kName, .name = name};
  }

  Operand register_operand(RegisterGroup& group, std::string_view name, uint32_t number, std::string_view suffix) {
    const auto element = [&](size_t index) {
      return Operand{.kind = Kind::kRegister, .index = member(group, name, number, static_cast<uint32_t>(index))};
    };
    if (group.vector == 1) {
      Operand scalar = element(0);
      if (!suffix.empty()) scalar.name = suffix.substr(1);
      return scalar;
    }
    if (!suffix.empty()) {
      const size_t index = std::string_view("xyzwrgba").find(suffix[1]);
      if (index == std::string_view::npos || index % 4 >= group.vector) lexer_.fail("no such element of a vector");
      return element(index % 4);
    }
    Operand whole{.kind = Kind::kVector};
    for (uint32_t i = 0; i < group.vector; ++i) whole.items.push_back(element(i));
    return whole;
  }

  uint32_t member(RegisterGroup& group, std::string_view name, uint32_t number, uint32_t element) {
    const auto next = static_cast<uint32_t>(body_.registers.size());
    const auto [entry, added] = group.members.try_emplace(uint64_t{number} * 8 + element, next);
    if (added) body_.registers.push_back({group.type, name});
    ++body_.registers[entry->second].mentions;
    return entry->second;
  }

  Lexer lexer_;
  Body body_;
  std::vector<Scope> scopes_;
  std::vector<TableEntry> tables_;
  std::map<std::tuple<uint32_t, uint32_t, uint32_t>, uint32_t> latest_;
  uint32_t location_ = Location::kNone;
  uint32_t used_bytes_ = UINT32_MAX;
  bool in_call_ = false;
};

}  // namespace

Body parse_body(const Function& function) { return BodyParser(function).parse(); }

}  // namespace wg::ptx
