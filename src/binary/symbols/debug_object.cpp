#include "binary/symbols/debug_object.h"

#include <dwarf.h>

#include <algorithm>
#include <optional>

#include "binary/elf.h"
#include "support/demangle.h"

namespace wg::binary {
namespace {

// Separate debug files are found by build id, on this machine only: the standard search would also ask a debuginfod
// server, and stall the report.
constexpr Dwfl_Callbacks kCallbacks{.find_debuginfo = dwfl_build_id_find_debuginfo,
                                    .section_address = dwfl_offline_section_address};

std::vector<Dwarf_Die> children(Dwarf_Die& parent) {
  std::vector<Dwarf_Die> found;
  Dwarf_Die child;
  for (int end = dwarf_child(&parent, &child); end == 0; end = dwarf_siblingof(&child, &child)) found.push_back(child);
  return found;
}

std::optional<Dwarf_Die> unit_at(Dwarf* dwarf, Dwarf_Addr address) {
  Dwarf_Die unit;
  if (dwarf_addrdie(dwarf, address, &unit) != nullptr) return unit;
  // clang writes no .debug_aranges.
  for (Dwarf_CU* next = nullptr; dwarf_get_units(dwarf, next, &next, nullptr, nullptr, &unit, nullptr) == 0;) {
    if (dwarf_haspc(&unit, address) == 1) return unit;
  }
  return std::nullopt;
}

/// The calls inlined into `scope` at `address`, outermost first.
std::vector<Dwarf_Die> inlined_calls(Dwarf_Die scope, Dwarf_Addr address) {
  std::vector<Dwarf_Die> calls;
  while (true) {
    std::vector<Dwarf_Die> inner = children(scope);
    const auto holder = std::ranges::find_if(inner, [&](Dwarf_Die& die) { return dwarf_haspc(&die, address) == 1; });
    if (holder == inner.end()) return calls;
    scope = *holder;
    if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine) calls.push_back(scope);
  }
}

const char* text_attribute(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  return dwarf_formstring(dwarf_attr_integrate(&die, name, &attribute));
}

int number_attribute(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  return dwarf_formudata(dwarf_attr(&die, name, &attribute), &value) == 0 ? static_cast<int>(value) : 0;
}

std::string function_name(Dwarf_Die& die) {
  const char* name = text_attribute(die, DW_AT_linkage_name);
  if (name == nullptr) name = text_attribute(die, DW_AT_name);
  return name != nullptr ? demangle(name) : "";
}

/// Without the suffix of a specialised copy (".constprop.0", ".cold") or of a symbol version.
std::string symbol_name(const char* symbol) {
  const std::string_view name = symbol != nullptr ? symbol : "";
  return demangle(name.substr(0, name.find_first_of(".@")));
}

std::string full_path(Dwarf_Die& unit, const char* file) {
  if (file == nullptr) return "";
  const char* folder = text_attribute(unit, DW_AT_comp_dir);
  return file[0] == '/' || folder == nullptr ? file : std::string(folder) + '/' + file;
}

std::string calling_file(Dwarf_Die& unit, Dwarf_Die& call) {
  Dwarf_Files* files = nullptr;
  if (dwarf_getsrcfiles(&unit, &files, nullptr) != 0) return "";
  return full_path(unit, dwarf_filesrc(files, number_attribute(call, DW_AT_call_file), nullptr, nullptr));
}

}  // namespace

DebugObject::DebugObject(std::string path) : path_(std::move(path)), session_(dwfl_begin(&kCallbacks), dwfl_end) {
  try {
    has_device_code_ = Elf::open(path_).section(".nv_fatbin") != nullptr;
  } catch (const InputError&) {
    return;
  }
  module_ = dwfl_report_elf(session_.get(), path_.c_str(), path_.c_str(), -1, 0, true);
  dwfl_report_end(session_.get(), nullptr, nullptr);
}

std::string DebugObject::function_at(const std::string& file, int line) {
  Dwarf_Addr bias = 0;
  for (Dwarf_Die* unit = nullptr; module_ != nullptr && (unit = dwfl_module_nextcu(module_, unit, &bias)) != nullptr;) {
    Dwarf_Lines* rows = nullptr;
    size_t count = 0;
    if (dwarf_getsrclines(unit, &rows, &count) != 0) continue;
    for (size_t index = 0; index < count; ++index) {
      Dwarf_Line* row = dwarf_onesrcline(rows, index);
      int number = 0;
      Dwarf_Addr address = 0;
      if (dwarf_lineno(row, &number) != 0 || number != line || dwarf_lineaddr(row, &address) != 0) continue;
      const std::string path = '/' + full_path(*unit, dwarf_linesrc(row, nullptr, nullptr));
      if (!path.ends_with('/' + file)) continue;
      const report::Frame& frame = frames_at(address + bias).front();
      if (frame.line == line) return frame.function;
    }
  }
  return "";
}

const report::Stack& DebugObject::frames_at(uint64_t offset) {
  const auto [entry, added] = known_.try_emplace(offset);
  if (added) entry->second = look_up(offset);
  return entry->second;
}

/// libdw's own search by address skips the functions of local classes, lambdas among them.
const std::vector<Dwarf_Die>& DebugObject::functions_of(Dwarf_Die& unit) {
  const auto [entry, added] = functions_.try_emplace(dwarf_dieoffset(&unit));
  std::vector<Dwarf_Die> pending(added ? 1 : 0, unit);
  while (!pending.empty()) {
    Dwarf_Die die = pending.back();
    pending.pop_back();
    const bool has_code = dwarf_hasattr(&die, DW_AT_low_pc) != 0 || dwarf_hasattr(&die, DW_AT_ranges) != 0;
    if (has_code && dwarf_tag(&die) == DW_TAG_subprogram) entry->second.push_back(die);
    std::ranges::copy(children(die), std::back_inserter(pending));
  }
  return entry->second;
}

report::Stack DebugObject::look_up(uint64_t offset) {
  report::Frame frame{.object = path_, .offset = offset};
  if (module_ == nullptr) return {frame};
  GElf_Off inside = 0;
  GElf_Sym symbol{};
  const char* name = dwfl_module_addrinfo(module_, offset, &inside, &symbol, nullptr, nullptr, nullptr);
  frame.function = inside < symbol.st_size ? symbol_name(name) : "";

  Dwarf_Addr bias = 0;
  Dwarf* dwarf = dwfl_module_getdwarf(module_, &bias);
  const Dwarf_Addr address = offset - bias;
  std::optional<Dwarf_Die> unit = dwarf != nullptr ? unit_at(dwarf, address) : std::nullopt;
  Dwarf_Line* line = unit ? dwarf_getsrc_die(&*unit, address) : nullptr;
  if (line == nullptr) return {frame};
  frame.file = full_path(*unit, dwarf_linesrc(line, nullptr, nullptr));
  dwarf_lineno(line, &frame.line);

  report::Stack frames;
  for (Dwarf_Die function : functions_of(*unit)) {
    if (dwarf_haspc(&function, address) != 1) continue;
    if (frame.function.empty()) frame.function = function_name(function);
    std::vector<Dwarf_Die> calls = inlined_calls(function, address);
    for (; !calls.empty(); calls.pop_back()) {
      frames.push_back(frame);
      frames.back().function = function_name(calls.back());
      frame.file = calling_file(*unit, calls.back());
      frame.line = number_attribute(calls.back(), DW_AT_call_line);
    }
    break;
  }
  frames.push_back(frame);
  return frames;
}

}  // namespace wg::binary
