#include "ptx/cubin_text.h"

#include <elf.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <string_view>

#include "ptx/line_program.h"
#include "support/trimmed.h"

namespace wg::ptx {
namespace {

using binary::Elf;

/// A unit of relocatable code has a number after this.
constexpr std::string_view kTextSection = ".nv_debug_ptx_txt";

/// One unit's text, while it gets its directives back.
class RecoveredText {
 public:
  explicit RecoveredText(binary::Bytes section) {
    const std::string_view text(reinterpret_cast<const char*>(section.data()), section.size());
    int depth = 0;
    bool in_section = false, between_statements = true;
    size_t gap = kNoGap;
    for (size_t start = 0; start < text.size();) {
      const std::string_view line = text.substr(start, text.find('\0', start) - start);
      start += line.size() + 1;
      const std::string_view code = trimmed(line.substr(0, line.find("//")));
      if (depth == 0) gap = kNoGap;
      if (line.empty() && depth > 0 && between_statements) gap = lines_.size();
      // The sections have lost their contents.
      in_section |= code.starts_with(".section");
      lines_.push_back({.text = in_section ? "" : line, .gap = gap});
      depth += static_cast<int>(std::ranges::count(code, '{') - std::ranges::count(code, '}'));
      in_section &= depth > 0 || !code.ends_with('}');
      if (!code.empty()) between_statements = std::string_view(";{}:").find(code.back()) != std::string_view::npos;
    }
  }

  /// The statements round `line` of the PTX come from `row` of `rows`.
  void place(uint32_t line, const std::vector<LineRow>& rows, const LineRow& row) {
    if (line == 0 || line > lines_.size() || lines_[line - 1].gap == kNoGap || row.file == 0) return;
    std::string& directives = lines_[lines_[line - 1].gap].directives;
    if (!directives.empty()) return;
    for (const LineRow* at = &row; at != nullptr;) {
      const LineRow* caller = at->caller != 0 ? &rows[at->caller - 1] : nullptr;
      std::string directive = fmt::format(" .loc {} {} 0", at->file, at->line);
      if (caller != nullptr) {
        directive += fmt::format(", function_name $name{}, inlined_at {} {} 0", at->name, caller->file, caller->line);
        names_.insert(at->name);
      }
      directives.insert(0, directive);
      files_.insert(at->file);
      at = caller;
    }
  }

  std::string whole(const std::vector<std::string>& files, binary::Bytes names) const {
    std::string text;
    for (const Line& line : lines_) text.append(line.directives).append(line.text).append("\n");
    // ptxas has kept each name as the PTX spelt it, escapes and all.
    for (const uint32_t file : files_) text += fmt::format(".file {} \"{}\"\n", file, files[file]);
    if (names_.empty()) return text;
    text += ".section .debug_str {\n";
    for (const uint32_t offset : names_) {
      const binary::Bytes rest = names.subspan(std::min<size_t>(offset, names.size()));
      text += fmt::format("$name{}: .b8 ", offset);
      for (const uint8_t byte : std::span(rest.begin(), std::ranges::find(rest, 0))) text += fmt::format("{},", byte);
      text += "0\n";
    }
    return text + "}\n";
  }

 private:
  static constexpr size_t kNoGap = SIZE_MAX;

  struct Line {
    std::string_view text;
    size_t gap = kNoGap;  // the last empty line of its function, up to here, that can take directives
    std::string directives;
  };

  std::vector<Line> lines_;
  std::set<uint32_t> files_, names_;
};

binary::Bytes bytes_of_section(const Elf& cubin, std::string_view name) {
  const Elf::Section* section = cubin.section(name);
  return section != nullptr ? section->bytes : binary::Bytes();
}

/// A line table whose sequences are known by the symbol of their function.
struct CubinLines {
  CubinLines(const Elf& cubin, const std::string& name) : program(read_line_program(bytes_of_section(cubin, name))) {
    std::map<uint64_t, uint32_t> symbols;
    for (const auto& [prefix, step] : {std::pair(".rel", sizeof(Elf64_Rel)), std::pair(".rela", sizeof(Elf64_Rela))}) {
      const binary::Bytes relocations = bytes_of_section(cubin, prefix + name);
      for (size_t at = 0; at < relocations.size(); at += step) {
        const auto relocation = binary::load<Elf64_Rel>(relocations, at, "a relocation");
        symbols[relocation.r_offset] = ELF64_R_SYM(relocation.r_info);
      }
    }
    for (const LineSequence& sequence : program.sequences) {
      if (symbols.contains(sequence.relocated_at)) rows[symbols[sequence.relocated_at]] = &sequence.rows;
    }
  }

  LineProgram program;
  std::map<uint32_t, const std::vector<LineRow>*> rows;
};

}  // namespace

std::vector<std::string> ptx_in(const Elf& cubin) {
  std::map<std::string_view, RecoveredText> texts;
  for (const Elf::Section& section : cubin.sections()) {
    if (section.name.starts_with(kTextSection)) texts.try_emplace(section.name, section.bytes);
  }
  if (texts.empty()) return {};

  const CubinLines of_source(cubin, ".debug_line"), of_ptx(cubin, ".nv_debug_line_sass");
  for (const auto& [symbol, ptx_rows] : of_ptx.rows) {
    if (!of_source.rows.contains(symbol)) continue;
    const std::vector<LineRow>& rows = *of_source.rows.at(symbol);
    for (size_t index = 0; index < ptx_rows->size(); ++index) {
      const LineRow& at = (*ptx_rows)[index];
      // Of the rows with one address, the last describes the instruction.
      if (index + 1 < ptx_rows->size() && (*ptx_rows)[index + 1].address == at.address) continue;
      const auto after = std::ranges::upper_bound(rows, at.address, {}, &LineRow::address);
      const auto text = texts.size() == 1 ? texts.begin() : texts.find(of_ptx.program.files[at.file]);
      if (after != rows.begin() && text != texts.end()) text->second.place(at.line, rows, after[-1]);
    }
  }
  std::vector<std::string> units;
  units.reserve(texts.size());
  for (const auto& [name, text] : texts)
    units.push_back(text.whole(of_source.program.files, bytes_of_section(cubin, ".debug_str")));
  return units;
}

}  // namespace wg::ptx
