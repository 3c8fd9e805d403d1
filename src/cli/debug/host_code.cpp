#include "cli/debug/host_code.h"

#include <algorithm>
#include <cstdlib>

#include "binary/elf.h"
#include "binary/fatbin.h"
#include "binary/symbols/symbolizer.h"
#include "support/demangle.h"
#include "support/error.h"
#include "support/function_name.h"

namespace wg::cli {
namespace {

std::string last_part(const std::string& name) { return name.substr(name.rfind(':') + 1); }

/// The bytes of the PTX's debug sections, which hold the names of inlined functions as numbers.
std::string debug_bytes(const std::string& ptx) {
  std::string bytes;
  for (size_t at = ptx.find(".section"); (at = ptx.find(".b8 ", at)) != std::string::npos; ++at) {
    char* end = nullptr;
    for (const char* number = &ptx[at + 4]; end == nullptr || *end == ','; number = end + 1)
      bytes += static_cast<char>(std::strtol(number, &end, 10));
  }
  return bytes;
}

bool may_be_on_device(const binary::Elf& elf, const std::string& name) {
  const binary::Elf::Section* section = elf.section(".nv_fatbin");
  if (section == nullptr) return false;
  const std::string mangled = std::to_string(name.size()) + name;
  for (const binary::Bytes fatbin : binary::split_fatbins(section->bytes)) {
    for (const binary::FatbinEntry& entry : binary::read_fatbin(fatbin)) {
      if (entry.kind != binary::FatbinEntry::Kind::kPtx) continue;
      if (!entry.deferred_id().empty()) return true;
      const std::string ptx = entry.contents();
      if (ptx.find(mangled) != std::string::npos || ptx.find(' ' + name + '(') != std::string::npos ||
          debug_bytes(ptx).find(name) != std::string::npos)
        return true;
    }
  }
  return false;
}

}  // namespace

bool is_host_code(const debugger::Breakpoint& breakpoint, const std::string& executable) try {
  const bool is_line = breakpoint.kind == debugger::Breakpoint::Kind::kLine;
  if (!is_line && breakpoint.place == "main") return true;
  const std::string function =
      is_line ? binary::Symbolizer().function_at(executable, breakpoint.place, breakpoint.line) : breakpoint.place;
  const std::string name = last_part(bare_function_name(function));
  if (name.empty() || function.find("operator") != std::string::npos || name.starts_with('~')) return false;
  const binary::Elf elf = binary::Elf::open(executable);
  const auto has_the_name = [&](const binary::Elf::Symbol& symbol) {
    return symbol.defined() && symbol.is_function() && symbol.name.find(name) != std::string_view::npos &&
           last_part(bare_function_name(demangle(symbol.name))) == name;
  };
  return (is_line || std::ranges::any_of(elf.symbols(binary::Elf::Table::kStatic), has_the_name)) &&
         !may_be_on_device(elf, name);
} catch (const InputError&) {
  return false;
}

}  // namespace wg::cli
