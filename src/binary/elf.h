// A reader of 64-bit little-endian ELF files: executables, libraries, objects and cubins. It needs no other library and
// reads only what is asked for, so it can run inside the user's process at start-up.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "binary/bytes.h"

namespace wg::binary {

/// Views and names refer to the file's bytes, and last as long as the Elf or a copy of it. Every member throws
/// InputError where the part that it reads is damaged.
class Elf {
 public:
  struct Section {
    std::string_view name;
    uint32_t type = 0;  // SHT_*
    uint32_t link = 0;
    uint64_t flags = 0;  // SHF_*
    uint64_t address = 0;
    uint64_t size = 0;
    Bytes bytes;  // empty for one that takes no room in the file
  };

  struct Symbol {
    std::string_view name;
    uint64_t value = 0;  // in an executable or library, relative to the load bias
    uint64_t size = 0;
    uint16_t section = 0;  // an index into sections(), or SHN_*
    uint8_t type = 0;      // STT_*
    uint8_t binding = 0;   // STB_*
    uint8_t other = 0;     // st_other

    bool defined() const { return section != 0; }
    bool is_function() const;
  };

  enum class Table : uint8_t {
    kStatic,   // .symtab, which a stripped file lacks, and the symbols of kSavedSymbols
    kDynamic,  // .dynsym
  };

  /// A section that `strip` leaves alone, with a copy of the symbols that warpgrind needs. `warpgrind build` adds it.
  static constexpr std::string_view kSavedSymbols = ".warpgrind.symbols";
  /// The contents of that section for these functions.
  static std::string encode_saved_symbols(std::span<const Symbol> functions);

  /// Whether `bytes` start with the ELF signature.
  static bool is_elf(Bytes bytes);

  /// Maps the file. Throws InputError, naming `path`, if it cannot be read or is no 64-bit ELF file.
  static Elf open(const std::string& path);
  /// Refers to `bytes`, which must outlive it.
  explicit Elf(Bytes bytes);

  Bytes bytes() const { return bytes_; }
  uint16_t type() const { return type_; }        // ET_*
  uint16_t machine() const { return machine_; }  // EM_*
  uint32_t flags() const { return flags_; }      // e_flags

  const std::vector<Section>& sections() const { return sections_; }
  /// The first section of that name, or null.
  const Section* section(std::string_view name) const;

  /// Saved symbols do not count.
  bool has_symbols(Table table) const;
  /// The named symbols of `table` that start with `prefix`, in the table's order.
  std::vector<Symbol> symbols(Table table, std::string_view prefix = {}) const;

  /// The DT_NEEDED libraries, in order.
  std::vector<std::string_view> needed() const;
  /// The strings of the dynamic entries with `tag`: DT_SONAME, DT_RPATH or DT_RUNPATH.
  std::vector<std::string_view> dynamic_strings(int64_t tag) const;
  /// The dynamic loader that the file asks for; empty for a statically linked program and for most libraries.
  std::string_view interpreter() const;

 private:
  const Section* section_of_type(uint32_t type) const;
  Bytes strings_of(const Section& section) const;
  std::vector<Symbol> table_symbols(Table table, std::string_view prefix) const;
  void add_saved_symbols(std::string_view prefix, std::vector<Symbol>& symbols) const;

  std::shared_ptr<const void> owner_;
  Bytes bytes_;
  uint16_t type_ = 0, machine_ = 0;
  uint32_t flags_ = 0;
  std::vector<Section> sections_;
};

}  // namespace wg::binary
