// Reads any bytes as fatbins, or as an ELF file that may hold some.
#include "binary/fatbin.h"

#include <elf.h>

#include "binary/elf.h"
#include "fuzz/target.h"

namespace wg::fuzz {
namespace {

using binary::Bytes;
using binary::Elf;

/// The limit for users is 1 GiB, and clearing that much for each input would be all that the fuzzer did.
constexpr uint64_t kMostPlainBytes = 1 << 20;

Bytes bytes_of(std::string_view text) { return {reinterpret_cast<const uint8_t*>(text.data()), text.size()}; }

void require_within(Bytes whole, Bytes part) {
  require(part.empty() || (part.data() >= whole.data() && part.data() + part.size() <= whole.data() + whole.size()),
          "a part lies outside the file");
}

void read_tables(const Elf& elf) {
  for (const Elf::Section& section : elf.sections()) {
    require_within(elf.bytes(), section.bytes);
    require_within(elf.bytes(), bytes_of(section.name));
  }
  for (const Elf::Table table : {Elf::Table::kStatic, Elf::Table::kDynamic}) {
    for (const Elf::Symbol& symbol : elf.symbols(table)) require_within(elf.bytes(), bytes_of(symbol.name));
  }
  for (const int64_t tag : {DT_NEEDED, DT_RUNPATH}) {
    for (const std::string_view text : elf.dynamic_strings(tag)) require_within(elf.bytes(), bytes_of(text));
  }
  require_within(elf.bytes(), bytes_of(elf.interpreter()));
}

void read_fatbins(Bytes section) {
  for (const Bytes fatbin : binary::split_fatbins(section)) {
    for (const binary::FatbinEntry& entry : binary::read_fatbin(fatbin)) {
      require_within(fatbin, entry.payload);
      require_within(fatbin, bytes_of(entry.source));
      if (entry.plain_size > kMostPlainBytes) continue;
      const std::string contents = entry.contents();
      require(contents.size() <= entry.plain_size, "an entry is larger than it says");
      if (Elf::is_elf(bytes_of(contents))) read_tables(Elf(bytes_of(contents)));
    }
  }
}

}  // namespace

void try_input(std::string_view input) {
  if (!Elf::is_elf(bytes_of(input))) return read_fatbins(bytes_of(input));
  const Elf elf(bytes_of(input));
  read_tables(elf);
  if (const Elf::Section* section = elf.section(".nv_fatbin")) read_fatbins(section->bytes);
}

}  // namespace wg::fuzz
