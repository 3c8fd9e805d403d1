#include "builds/inspect/line_tables.h"

#include <elf.h>
#include <elfutils/libdw.h>

#include <memory>

#include "builds/inspect/containers.h"
#include "builds/machine/files.h"
#include "builds/provenance/recipe.h"
#include "support/c_escapes.h"

namespace wg::builds {
namespace {

/// In an object, DWARF's offsets into its string sections are still relocations. Each is against a section, at 0.
void apply_debug_relocations(const binary::Elf& elf, std::string& copy) {
  constexpr std::string_view kPrefix = ".rela";
  for (const binary::Elf::Section& section : elf.sections()) {
    if (!section.name.starts_with(".rela.debug_")) continue;
    const binary::Elf::Section* target = elf.section(section.name.substr(kPrefix.size()));
    if (target == nullptr || target->bytes.empty() || (target->flags & SHF_COMPRESSED) != 0) continue;
    for (size_t at = 0; at + sizeof(Elf64_Rela) <= section.bytes.size(); at += sizeof(Elf64_Rela)) {
      const auto relocation = binary::load<Elf64_Rela>(section.bytes, at, "a relocation");
      const auto type = ELF64_R_TYPE(relocation.r_info);
      const bool is_offset = type == (elf.machine() == EM_AARCH64 ? R_AARCH64_ABS32 : R_X86_64_32);
      if (!is_offset || target->bytes.size() < 4 || relocation.r_offset > target->bytes.size() - 4) continue;
      const auto offset = static_cast<uint32_t>(relocation.r_addend);
      std::memcpy(copy.data() + (target->bytes.data() - elf.bytes().data()) + relocation.r_offset, &offset,
                  sizeof offset);
    }
  }
}

}  // namespace

void add_mention(std::set<SourceMention>& sources, std::string_view path, uint64_t size, int64_t seconds) {
  const std::string_view name = base_name(path);
  if (name.empty() || name.starts_with("tmpxft_") || name.starts_with('<') || has_text(name, ".cudafe1.") ||
      name == kGuardHeader)
    return;
  if (!path.starts_with('/')) {
    sources.insert({.path = std::string(name)});
  } else {
    sources.insert(
        {.path = std::string(path), .basis = SourceMention::Basis::kLineTable, .size = size, .seconds = seconds});
  }
}

void add_line_table_files(const binary::Elf& elf, std::set<SourceMention>& sources) {
  if (elf.section(".debug_line") == nullptr) return;
  // libelf writes to the image that it is given.
  std::string copy(text_of(elf.bytes()));
  if (elf.type() == ET_REL && elf.machine() != EM_CUDA) apply_debug_relocations(elf, copy);
  elf_version(EV_CURRENT);
  const std::unique_ptr<::Elf, int (*)(::Elf*)> file(elf_memory(copy.data(), copy.size()), elf_end);
  const std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf(
      file ? dwarf_begin_elf(file.get(), DWARF_C_READ, nullptr) : nullptr, dwarf_end);
  if (!dwarf) return;

  Dwarf_CU* unit = nullptr;
  Dwarf_Files* files = nullptr;
  size_t count = 0;
  for (Dwarf_Off at = 0; dwarf_next_lines(dwarf.get(), at, &at, &unit, &files, &count, nullptr, nullptr) == 0;) {
    // The other folders may be relative to the first, which is the compiler's working folder.
    const char* const* folders = nullptr;
    size_t folder_count = 0;
    const bool has_base = dwarf_getsrcdirs(files, &folders, &folder_count) == 0 && folder_count != 0 &&
                          folders[0] != nullptr && folders[0][0] == '/';
    for (size_t index = 0; index < count; ++index) {
      Dwarf_Word seconds = 0, size = 0;
      const char* path = dwarf_filesrc(files, index, &seconds, &size);
      // Before DWARF 5, libdw makes up a file 0.
      if (path == nullptr || std::string_view(path) == "???") continue;
      const std::string base = has_base && path[0] != '/' ? std::string(folders[0]) + "/" : "";
      // ptxas copies a name from the PTX as it is spelled there.
      const std::string whole = elf.machine() == EM_CUDA ? without_c_escapes(base + path) : base + path;
      add_mention(sources, whole, size, static_cast<int64_t>(seconds));
    }
  }
}

}  // namespace wg::builds
