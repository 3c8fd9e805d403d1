#include "ptx/unit.h"

#include <algorithm>
#include <charconv>

#include "ptx/constant.h"
#include "ptx/debug_info.h"
#include "ptx/declaration.h"
#include "ptx/lexer.h"
#include "support/c_escapes.h"
#include "support/error.h"

namespace wg::ptx {
namespace {

std::vector<Variable> parse_parameters(Lexer& lexer) {
  std::vector<Variable> parameters;
  if (!lexer.take("(")) return parameters;
  while (!lexer.at(")")) {
    if (lexer.at(".hidden")) {
      throw Unsupported(
          "the kernel has hidden parameters, which NVIDIA's driver fills in; cuTile makes them for its tensor maps, "
          "unless each load and store has `allow_tma=False`");
    }
    parameters.push_back(parse_declarator(lexer, parse_declaration_head(lexer)));
    if (!lexer.take(",")) break;
  }
  lexer.expect(")");
  return parameters;
}

Dim3 parse_extent(Lexer& lexer) {
  Dim3 extent;
  extent.x = parse_count(lexer);
  if (lexer.take(",")) extent.y = parse_count(lexer);
  if (lexer.take(",")) extent.z = parse_count(lexer);
  return extent;
}

void skip_pragma(Lexer& lexer) {
  do {
    lexer.expect(Token::Kind::kString, "a string");
  } while (lexer.take(","));
  lexer.expect(";");
}

void parse_tuning(Lexer& lexer, Function& function) {
  while (true) {
    if (lexer.take(".maxntid")) {
      function.max_threads = parse_extent(lexer);
    } else if (lexer.take(".reqntid")) {
      function.required_threads = parse_extent(lexer);
    } else if (lexer.take(".reqnctapercluster")) {
      function.required_cluster = parse_extent(lexer);
    } else if (lexer.take(".explicitcluster")) {
      function.explicit_cluster = true;
    } else if (lexer.take(".blocksareclusters")) {
      function.grid_counts_clusters = true;
    } else if (lexer.take(".maxclusterrank")) {
      function.max_cluster_blocks = parse_count(lexer);
    } else if (lexer.take(".maxnreg")) {
      function.max_registers = parse_count(lexer);
    } else if (lexer.take(".minnctapersm") || lexer.take(".maxnctapersm")) {
      function.min_blocks_per_sm = parse_count(lexer);
    } else if (lexer.take(".abi_preserve") || lexer.take(".abi_preserve_control") || lexer.take(".local_maxnreg") ||
               lexer.take(".language")) {
      parse_count(lexer);
    } else if (lexer.take(".pragma")) {
      skip_pragma(lexer);
    } else if (!lexer.take(".noreturn")) {
      return;
    }
  }
}

void parse_function(Lexer& lexer, Function& function) {
  function.kernel = lexer.take().text == ".entry";
  if (lexer.take(".attribute")) {
    while (!lexer.at(Token::Kind::kEnd) && !lexer.take(")")) lexer.take();
    lexer.take(")");
  }
  function.results = parse_parameters(lexer);
  function.name = lexer.expect(Token::Kind::kWord, "a function name").text;
  function.parameters = parse_parameters(lexer);
  parse_tuning(lexer, function);
  function.line = lexer.peek().line;
  if (lexer.at("{")) function.body = lexer.take_braces();
}

}  // namespace

Unit::Unit(std::string text) : text_(std::move(text)) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  Lexer lexer(std::string_view(text_).substr(text_.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0), 1);
  if (!lexer.at(".version")) lexer.fail("expected `.version`");
  while (!lexer.at(Token::Kind::kEnd)) parse_directive(lexer);
  if (target_.number == 0) lexer.fail("expected `.target`");
}

void Unit::parse_directive(Lexer& lexer) {
  const uint32_t line = lexer.peek().line;
  if (lexer.take(";")) return;
  if (lexer.take(".version")) {
    lexer.expect(Token::Kind::kNumber, "a version");
  } else if (lexer.take(".target")) {
    parse_target(lexer);
  } else if (lexer.take(".address_size")) {
    if (parse_count(lexer) != 64) throw Unsupported("PTX with 32-bit addresses");
  } else if (lexer.take(".file")) {
    const uint32_t number = parse_count(lexer);
    std::string path = without_c_escapes(lexer.expect(Token::Kind::kString, "a file name").text);
    if (lexer.at(Token::Kind::kString)) path += "/" + without_c_escapes(lexer.take().text);
    files_[number] = std::move(path);
    while (lexer.take(",")) lexer.take();
  } else if (lexer.take(".section")) {
    const std::string_view name = lexer.take().text, contents = lexer.take_braces();
    if (debug_) unread_sections_.emplace_back(name, contents);
    if (name == ".debug_str") unindexed_strings_.push_back(contents);
  } else if (lexer.take(".pragma")) {
    skip_pragma(lexer);
  } else if (lexer.take(".nv_intermediate_source_section")) {
    lexer.take_braces();  // a listing of an earlier form of the code, for profilers
  } else if (lexer.take(".alias")) {
    const std::string_view alias = lexer.expect(Token::Kind::kWord, "a name").text;
    lexer.expect(",");
    aliases_.emplace_back(alias, lexer.expect(Token::Kind::kWord, "a name").text);
  } else if (lexer.at(".loc") || lexer.at("@")) {
    lexer.skip_line(line);
  } else {
    parse_definition(lexer);
  }
}

void Unit::parse_target(Lexer& lexer) {
  do {
    const std::string_view word = lexer.expect(Token::Kind::kWord, "a target").text;
    debug_ |= word == "debug";
    if (word.starts_with("sm_") || word.starts_with("compute_")) target_ = Arch::parse(word).value_or(Arch{});
  } while (lexer.take(","));
}

void Unit::parse_definition(Lexer& lexer) {
  const bool external = lexer.take(".extern");
  const bool weak = lexer.take(".weak") || lexer.take(".common");
  const bool exported = lexer.take(".visible") || weak;
  if (lexer.at(".entry") || lexer.at(".func")) {
    parse_function(lexer, functions_.emplace_back(Function{.exported = exported, .weak = weak}));
    return;
  }
  if (!starts_declaration(lexer.peek())) lexer.fail("expected a directive");
  Variable head = parse_declaration_head(lexer);
  head.external = external;
  head.exported = exported;
  head.weak = weak;
  do {
    variables_.push_back(parse_declarator(lexer, head));
  } while (lexer.take(","));
  lexer.expect(";");
}

std::string_view Unit::file(uint32_t number) const {
  const auto found = files_.find(number);
  return found == files_.end() ? std::string_view() : found->second;
}

const DebugInfo* Unit::debug_info() const {
  try {
    if (!unread_sections_.empty()) debug_info_ = std::make_shared<DebugInfo>(std::exchange(unread_sections_, {}));
  } catch (const InputError& error) {
    debug_info_fault_ = error.what();
  }
  return debug_info_.get();
}

void Unit::index_debug_strings() const {
  for (const std::string_view section : unindexed_strings_) {
    string_labels_.emplace(".debug_str", section.substr(1));
    for (size_t colon = section.find(':'); colon != std::string_view::npos; colon = section.find(':', colon + 1)) {
      const size_t start = section.find_last_of(" \t\r\n{", colon) + 1;
      string_labels_.emplace(section.substr(start, colon - start), section.substr(colon + 1));
    }
  }
  unindexed_strings_.clear();
}

std::string Unit::debug_string(std::string_view label, uint32_t offset) const {
  index_debug_strings();
  const auto found = string_labels_.find(label);
  if (found == string_labels_.end()) return {};
  std::string text;
  for (Lexer lexer(found->second, 1); !lexer.at(Token::Kind::kEnd);) {
    if (!lexer.at(Token::Kind::kNumber)) {
      lexer.take();
      continue;
    }
    const uint32_t byte = parse_count(lexer);
    if (offset > 0) {
      --offset;
    } else if (byte == 0) {
      break;
    } else {
      text += static_cast<char>(byte);
    }
  }
  return text;
}

}  // namespace wg::ptx
