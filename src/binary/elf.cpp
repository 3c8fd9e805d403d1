#include "binary/elf.h"

#include <elf.h>

#include <algorithm>
#include <unordered_set>

#include "binary/mapped_file.h"

namespace wg::binary {
namespace {

/// All that follows `offset` in a string table, the terminator and later strings included.
std::string_view text_from(Bytes table, uint64_t offset) {
  if (offset > table.size()) throw InputError("damaged ELF file: a name lies outside its string table");
  return {reinterpret_cast<const char*>(table.data()) + offset, table.size() - offset};
}

std::string_view terminated(std::string_view text) { return text.substr(0, text.find('\0')); }

Elf64_Ehdr file_header(Bytes bytes) { return load<Elf64_Ehdr>(bytes, 0, "damaged ELF file: its header"); }

Bytes contents(Bytes file, const Elf64_Shdr& header) {
  if (header.sh_type == SHT_NOBITS || header.sh_type == SHT_NULL) return {};
  return slice(file, header.sh_offset, header.sh_size, "damaged ELF file: a section");
}

/// In relocatable device code, the sections of shared, local and zeroed global variables have a size but no bytes, and
/// types of their own in place of SHT_NOBITS.
bool is_device_storage(const Elf64_Ehdr& elf, const Elf64_Shdr& section) {
  constexpr uint32_t kGlobal = SHT_LOPROC + 7, kLocal = SHT_LOPROC + 9, kShared = SHT_LOPROC + 10;
  const uint32_t type = section.sh_type;
  return elf.e_machine == EM_CUDA && (type == kGlobal || type == kLocal || type == kShared);
}

/// A saved symbol is this, and then its name with a NUL.
struct SavedFunction {
  uint64_t value, size;
};

std::vector<Elf::Section> read_sections(Bytes file, const Elf64_Ehdr& elf) {
  if (elf.e_shoff == 0) return {};
  const Bytes table = file.subspan(std::min<uint64_t>(elf.e_shoff, file.size()));
  const auto header = [&](uint64_t index) {
    return load<Elf64_Shdr>(table, index * sizeof(Elf64_Shdr), "damaged ELF file: its section table");
  };
  // Past 65,279 sections, the count and the index of the names move into section 0.
  const uint64_t count = elf.e_shnum != 0 ? elf.e_shnum : header(0).sh_size;
  const Bytes names = contents(file, header(elf.e_shstrndx == SHN_XINDEX ? header(0).sh_link : elf.e_shstrndx));
  std::vector<Elf::Section> sections;
  for (uint64_t index = 0; index < count; ++index) {
    const Elf64_Shdr section = header(index);
    sections.push_back({.name = terminated(text_from(names, section.sh_name)),
                        .type = section.sh_type,
                        .link = section.sh_link,
                        .flags = section.sh_flags,
                        .address = section.sh_addr,
                        .size = section.sh_size,
                        .bytes = is_device_storage(elf, section) ? Bytes() : contents(file, section)});
  }
  return sections;
}

uint32_t section_type(Elf::Table table) { return table == Elf::Table::kStatic ? SHT_SYMTAB : SHT_DYNSYM; }

}  // namespace

bool Elf::Symbol::is_function() const { return type == STT_FUNC; }

bool Elf::is_elf(Bytes bytes) { return bytes.size() >= SELFMAG && std::memcmp(bytes.data(), ELFMAG, SELFMAG) == 0; }

Elf Elf::open(const std::string& path) {
  const auto file = std::make_shared<const MappedFile>(path);
  try {
    Elf elf(file->bytes());
    elf.owner_ = file;
    return elf;
  } catch (const InputError& error) {
    throw InputError(path + ": " + error.what());
  }
}

Elf::Elf(Bytes bytes) : bytes_(bytes) {
  if (!is_elf(bytes)) throw InputError("not an ELF file");
  const Elf64_Ehdr header = file_header(bytes);
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB) {
    throw InputError("not a 64-bit little-endian ELF file");
  }
  type_ = header.e_type;
  machine_ = header.e_machine;
  flags_ = header.e_flags;
  sections_ = read_sections(bytes, header);
}

const Elf::Section* Elf::section(std::string_view name) const {
  const auto found = std::ranges::find(sections_, name, &Section::name);
  return found == sections_.end() ? nullptr : &*found;
}

const Elf::Section* Elf::section_of_type(uint32_t type) const {
  const auto found = std::ranges::find(sections_, type, &Section::type);
  return found == sections_.end() ? nullptr : &*found;
}

Bytes Elf::strings_of(const Section& section) const {
  if (section.link >= sections_.size()) throw InputError("damaged ELF file: a table's strings are missing");
  return sections_[section.link].bytes;
}

bool Elf::has_symbols(Table table) const { return section_of_type(section_type(table)) != nullptr; }

std::string Elf::encode_saved_symbols(std::span<const Symbol> functions) {
  std::string bytes;
  for (const Symbol& function : functions) {
    const SavedFunction saved{function.value, function.size};
    bytes.append(reinterpret_cast<const char*>(&saved), sizeof saved).append(function.name) += '\0';
  }
  return bytes;
}

void Elf::add_saved_symbols(std::string_view prefix, std::vector<Symbol>& symbols) const {
  const Section* saved = section(kSavedSymbols);
  if (saved == nullptr) return;
  // Some ways of stripping leave a part of the table.
  std::unordered_set<std::string_view> present;
  for (const Symbol& symbol : symbols) present.insert(symbol.name);
  for (size_t at = 0; at < saved->bytes.size();) {
    const auto function = load<SavedFunction>(saved->bytes, at, "damaged ELF file: a saved symbol");
    const std::string_view name = terminated(text_from(saved->bytes, at + sizeof function));
    at += sizeof function + name.size() + 1;
    if (!name.starts_with(prefix) || present.contains(name)) continue;
    // Tools such as patchelf renumber the sections.
    const auto home = std::ranges::find_if(sections_, [&](const Section& code) {
      return (code.flags & SHF_EXECINSTR) != 0 && function.value - code.address < code.size;
    });
    if (home == sections_.end()) continue;
    symbols.push_back({name, function.value, function.size, static_cast<uint16_t>(home - sections_.begin()), STT_FUNC});
  }
}

std::vector<Elf::Symbol> Elf::symbols(Table table, std::string_view prefix) const {
  std::vector<Symbol> symbols = table_symbols(table, prefix);
  if (table == Table::kStatic) add_saved_symbols(prefix, symbols);
  return symbols;
}

std::vector<Elf::Symbol> Elf::table_symbols(Table table, std::string_view prefix) const {
  const Section* section = section_of_type(section_type(table));
  if (section == nullptr) return {};
  const Bytes strings = strings_of(*section);
  std::vector<Symbol> symbols;
  for (size_t at = 0; at + sizeof(Elf64_Sym) <= section->bytes.size(); at += sizeof(Elf64_Sym)) {
    const auto symbol = load<Elf64_Sym>(section->bytes, at, "damaged ELF file: a symbol");
    const std::string_view text = text_from(strings, symbol.st_name);
    if (symbol.st_name == 0 || !text.starts_with(prefix)) continue;
    symbols.push_back({.name = terminated(text),
                       .value = symbol.st_value,
                       .size = symbol.st_size,
                       .section = symbol.st_shndx,
                       .type = static_cast<uint8_t>(ELF64_ST_TYPE(symbol.st_info)),
                       .binding = static_cast<uint8_t>(ELF64_ST_BIND(symbol.st_info)),
                       .other = symbol.st_other});
  }
  return symbols;
}

std::vector<std::string_view> Elf::needed() const { return dynamic_strings(DT_NEEDED); }

std::vector<std::string_view> Elf::dynamic_strings(int64_t tag) const {
  const Section* section = section_of_type(SHT_DYNAMIC);
  if (section == nullptr) return {};
  std::vector<std::string_view> found;
  for (size_t at = 0; at + sizeof(Elf64_Dyn) <= section->bytes.size(); at += sizeof(Elf64_Dyn)) {
    const auto entry = load<Elf64_Dyn>(section->bytes, at, "damaged ELF file: a dynamic entry");
    if (entry.d_tag == DT_NULL) break;
    if (entry.d_tag == tag) found.push_back(terminated(text_from(strings_of(*section), entry.d_un.d_val)));
  }
  return found;
}

std::string_view Elf::interpreter() const {
  constexpr const char* kWhat = "damaged ELF file: its segment table";
  const Elf64_Ehdr header = file_header(bytes_);
  const Bytes table = slice(bytes_, header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr), kWhat);
  for (size_t at = 0; at < table.size(); at += sizeof(Elf64_Phdr)) {
    const auto segment = load<Elf64_Phdr>(table, at, kWhat);
    if (segment.p_type != PT_INTERP) continue;
    return terminated(text_from(slice(bytes_, segment.p_offset, segment.p_filesz, kWhat), 0));
  }
  return {};
}

}  // namespace wg::binary
