// Reads any bytes as the sections that `warpgrind build` adds to an object: as they are, and as what a frame holds.
#include <elf.h>

#include "builds/provenance/recipe.h"
#include "builds/provenance/record.h"
#include "builds/provenance/sections.h"
#include "fuzz/target.h"

namespace wg::fuzz {
namespace {

using namespace builds;
using namespace std::string_view_literals;

/// An object whose two sections of warpgrind's both hold `contents`.
std::string object_with(const std::string& contents) {
  constexpr std::string_view kNames = "\0.warpgrind.sources\0.warpgrind.deferred\0"sv;
  struct Start {
    Elf64_Ehdr header;
    std::array<Elf64_Shdr, 4> sections;
  } start{.header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                     .e_type = ET_REL,
                     .e_machine = EM_X86_64,
                     .e_shoff = sizeof(Elf64_Ehdr),
                     .e_shentsize = sizeof(Elf64_Shdr),
                     .e_shnum = 4,
                     .e_shstrndx = 1}};
  start.sections[1] = {.sh_type = SHT_STRTAB, .sh_offset = sizeof start, .sh_size = kNames.size()};
  start.sections[2] = start.sections[3] = {
      .sh_name = 1, .sh_type = SHT_PROGBITS, .sh_offset = sizeof start + kNames.size(), .sh_size = contents.size()};
  start.sections[3].sh_name = kNames.rfind(".warpgrind");
  return std::string(reinterpret_cast<const char*>(&start), sizeof start).append(kNames) + contents;
}

}  // namespace

void try_input(std::string_view input) {
  const Words words = unpack_words(input);
  require(unpack_words(pack_words(words)) == words, "words change when they are packed again");
  for (const std::string& contents : {std::string(input), compress(input) + compress("headers")}) {
    const std::string object = object_with(contents);
    const binary::Elf elf(bytes_of(object));
    require(has_recipes(elf), "the section is lost");
    for (const CompileRecord& record : read_records(elf)) {
      for (const RecordedFile& file : record.files) require(file.path.starts_with('/'), "a path is not absolute");
    }
    for (const Recipe& recipe : read_recipes(elf)) require(!recipe.id().empty(), "a recipe has no id");
  }
}

}  // namespace wg::fuzz
