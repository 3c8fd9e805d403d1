#include "builds/provenance/units.h"

#include <elf.h>

#include <algorithm>
#include <array>
#include <set>

#include "binary/fatbin.h"
#include "builds/machine/files.h"

namespace wg::builds {
namespace {

/// "attention" for "tmpxft_00002eaa_00000000-6_attention.compute_90.cudafe1.cpp". With --keep there is no prefix.
std::string_view nvcc_stem(std::string_view name) {
  name = name.substr(0, name.rfind(".cudafe1."));
  if (name.starts_with("tmpxft_")) name.remove_prefix(name.find('_', name.find('-')) + 1);
  return name.substr(0, name.rfind(".compute_"));
}

/// sccache renames nvcc's temporary files to x_0, x_1 and so on, so that they do not spoil its hits.
bool is_alias(std::string_view stem) {
  return stem == kStandInStem || (stem.starts_with("x_") && stem.size() > 2 &&
                                  stem.find_first_not_of("0123456789", 2) == std::string_view::npos);
}

bool is_runtime_unit(std::string_view name) {
  constexpr std::array kNames{"crtstuff.c", "link.stub", "elf-init.c", "init.c", "abi-note.c", "<artificial>"};
  return name.ends_with(".o") || std::ranges::find(kNames, name) != kNames.end();
}

}  // namespace

bool is_toolkit_source(std::string_view path) {
  constexpr std::array kPrefixes{"cudart_",
                                 "cuos",
                                 "tools_runtime_",
                                 "runtime_error_table.",
                                 "generated_error_tables.",
                                 "generated_cuda",
                                 "cuda_runtime_api.",
                                 "cuda_device_runtime."};
  const std::string_view name = base_name(path);
  if (name == "link.stub" || name.ends_with(".fatbin.c") || name.ends_with("_dlink.reg.c")) return true;
  return name == path && std::ranges::any_of(kPrefixes, [&](const char* prefix) { return name.starts_with(prefix); });
}

std::vector<UnitName> unit_names(const binary::Elf& elf) {
  std::vector<UnitName> units;
  for (const binary::Elf::Symbol& symbol : elf.symbols(binary::Elf::Table::kStatic)) {
    const std::string_view name = base_name(symbol.name);
    if (symbol.type != STT_FILE || name.empty() || is_runtime_unit(name)) continue;
    if (!has_text(name, ".cudafe1.")) {
      units.push_back({std::string(name)});
    } else {
      units.push_back({is_alias(nvcc_stem(name)) ? "" : std::string(nvcc_stem(name)) + ".cu", true});
    }
  }
  return units;
}

std::vector<UnitName> unrecorded_units(const binary::Elf& elf, const std::vector<CompileRecord>& records) {
  std::multiset<std::string_view> stems;
  for (const CompileRecord& record : records) {
    for (const RecordedFile& file : record.files) {
      if (file.is_main) stems.insert(stem_of(file.path));
    }
  }
  std::vector<UnitName> units = unit_names(elf);
  std::erase_if(units, [&](const UnitName& unit) { return !stems.extract(stem_of(unit.name)).empty(); });
  // The records that are left over belong to the units that have lost their names.
  size_t spare = stems.size();
  std::erase_if(units, [&](const UnitName& unit) {
    if (!unit.name.empty() || spare == 0) return is_toolkit_source(unit.name);
    --spare;
    return true;
  });
  return units;
}

std::vector<EmbeddedFatbin> embedded_fatbins(const binary::Elf& elf) {
  std::vector<EmbeddedFatbin> fatbins;
  for (const binary::Elf::Section& section : elf.sections()) {
    const bool relocatable = section.name == "__nv_relfatbin";
    if (!relocatable && section.name != ".nv_fatbin") continue;
    for (const binary::Bytes bytes : binary::split_fatbins(section.bytes)) fatbins.push_back({bytes, relocatable});
  }
  return fatbins;
}

}  // namespace wg::builds
