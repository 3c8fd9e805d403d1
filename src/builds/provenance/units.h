// What an ELF file shows of its translation units when it holds no records.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "binary/elf.h"
#include "builds/provenance/record.h"

namespace wg::builds {

struct UnitName {
  std::string name;  // with no folder. nvcc keeps only the stem, to which ".cu" is added. Empty if it was compiled
                     // under another name
  bool by_nvcc = false;
};

/// Whether `path` is a part of a static CUDA runtime, or something that nvcc generates, going by its name.
bool is_toolkit_source(std::string_view path);

/// From the symbol table, so none if the file is stripped. The C runtime's own units are left out.
std::vector<UnitName> unit_names(const binary::Elf& elf);

/// Those of them that no record accounts for.
std::vector<UnitName> unrecorded_units(const binary::Elf& elf, const std::vector<CompileRecord>& records);

/// The stem under which `warpgrind build` compiles a source of its own in place of the user's.
constexpr std::string_view kStandInStem = "warpgrind_stand_in";

struct EmbeddedFatbin {
  binary::Bytes bytes;
  bool relocatable = false;  // compiled with -rdc
};

/// Throws InputError if they are damaged.
std::vector<EmbeddedFatbin> embedded_fatbins(const binary::Elf& elf);

}  // namespace wg::builds
