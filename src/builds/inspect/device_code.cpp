#include "builds/inspect/device_code.h"

#include <elf.h>

#include <algorithm>

#include "binary/fatbin.h"
#include "builds/inspect/containers.h"
#include "builds/inspect/line_tables.h"
#include "support/c_escapes.h"

namespace wg::builds {
namespace {

// The bit of st_other that marks a kernel.
constexpr uint8_t kEntrySymbol = 0x10;

Version toolkit_named_in(std::string_view text) {
  return Version::parse(text_after(text, "Cuda compilation tools, release")).value_or(Version{});
}

std::string_view first_word(std::string_view text) { return text.substr(0, text.find_first_of(" \t\r,(")); }

/// `1 "path"`, optionally followed by `, TIME, SIZE`.
void add_file_directive(std::string_view operands, std::set<SourceMention>& sources) {
  const size_t open = operands.find('"'), close = operands.rfind('"');
  if (open == close) return;
  const std::string path = without_c_escapes(operands.substr(open + 1, close - open - 1));
  const Words stamp = split_any(operands.substr(close + 1), ", \t");
  const auto number = [&](size_t at) { return stamp.size() == 2 ? leading_number(stamp[at]).value_or(0) : 0; };
  add_mention(sources, path, number(1), static_cast<int64_t>(number(0)));
}

/// With -rdc, a static kernel's name follows "__nv_static_", the length of its unit's id, and that id.
void add_kernel(DeviceModule& module, std::string_view name) {
  constexpr std::string_view kStatic = "__nv_static_";
  const std::optional<uint64_t> length =
      name.starts_with(kStatic) ? leading_number(name.substr(kStatic.size())) : std::nullopt;
  if (length && *length < name.size()) {
    // The device runtime, which a device link brings in, has kernels of its own.
    if (has_text(name, "_cuda_device_runtime_cu_")) return;
    name.remove_prefix(std::min<size_t>(name.size(), kStatic.size() + std::to_string(*length).size() + *length + 2));
  }
  module.kernels.emplace(name);
}

void merge_contents(DeviceModule& into, DeviceModule from) {
  into.kernels.merge(from.kernels);
  into.has_line_info |= from.has_line_info;
  into.has_debug_info |= from.has_debug_info;
  into.ptx_isa = std::max(into.ptx_isa, from.ptx_isa);
  into.cuda = std::max(into.cuda, from.cuda);
}

}  // namespace

DeviceModule read_ptx_module(std::string_view ptx, std::set<SourceMention>& sources) {
  DeviceModule module{.cuda = toolkit_named_in(ptx.substr(0, 1024))};
  for (size_t start = 0, end = 0; (start = ptx.find_first_not_of(" \t\r\n", end)) != std::string_view::npos;) {
    end = ptx.find('\n', start);
    if (ptx[start] != '.') continue;
    const std::string_view line = ptx.substr(start, end - start), directive = first_word(line);
    if (directive == ".file") {
      module.has_line_info = true;
      add_file_directive(line, sources);
    } else if (directive == ".version") {
      module.ptx_isa = Version::parse(text_after(line, directive)).value_or(Version{});
    } else if (directive == ".target") {
      if (const auto arch = Arch::parse(first_word(text_after(line, directive)))) module.ptx.insert(*arch);
      module.has_debug_info = has_text(line, "debug");
    } else if (directive == ".entry" || directive == ".visible" || directive == ".weak") {
      const std::string_view name = first_word(text_after(line, ".entry"));
      if (!name.empty()) add_kernel(module, name);
    }
  }
  return module;
}

DeviceModule read_cubin_module(const binary::Elf& cubin, std::set<SourceMention>& sources) {
  DeviceModule module{.has_line_info = cubin.section(".debug_line") != nullptr,
                      .has_debug_info = cubin.section(".debug_info") != nullptr};
  // From version 8 of the cubin format, the architecture is in the second byte of the flags.
  const int number = static_cast<int>(cubin.flags() >> (cubin.bytes()[EI_ABIVERSION] >= 8 ? 8 : 0)) & 0xFF;
  Arch arch{number};
  if (const binary::Elf::Section* tool = cubin.section(".note.nv.tkinfo")) {
    module.cuda = toolkit_named_in(text_of(tool->bytes));
    arch = Arch::parse(first_word(text_after(text_of(tool->bytes), "-arch "))).value_or(arch);
  }
  module.machine_code.insert(arch);
  for (const binary::Elf::Symbol& symbol : cubin.symbols(binary::Elf::Table::kStatic)) {
    if (symbol.is_function() && symbol.defined() && (symbol.other & kEntrySymbol) != 0) add_kernel(module, symbol.name);
  }
  add_line_table_files(cubin, sources);
  return module;
}

DeviceModule read_fatbin_module(binary::Bytes fatbin, std::set<SourceMention>& sources) {
  using Kind = binary::FatbinEntry::Kind;
  DeviceModule module;
  // Every architecture has the same kernels, since the host code names them, so only the newest of each kind is
  // unpacked.
  const std::vector<binary::FatbinEntry> entries = binary::read_fatbin(fatbin);
  const binary::FatbinEntry *cubin = nullptr, *ptx = nullptr;
  for (const binary::FatbinEntry& entry : entries) {
    if (entry.kind == Kind::kOther || !entry.deferred_id().empty()) continue;
    (entry.kind == Kind::kPtx ? module.ptx : module.machine_code).insert(entry.arch);
    const binary::FatbinEntry*& newest = entry.kind == Kind::kPtx ? ptx : cubin;
    if (newest == nullptr || !is_later(newest->arch, entry.arch)) newest = &entry;
  }
  if (cubin != nullptr) {
    const std::string contents = cubin->contents();
    if (binary::Elf::is_elf(bytes_of(contents)))
      merge_contents(module, read_cubin_module(binary::Elf(bytes_of(contents)), sources));
  }
  if (ptx != nullptr) merge_contents(module, read_ptx_module(ptx->contents(), sources));
  return module;
}

}  // namespace wg::builds
