#include "device/code/cubin.h"

#include <elf.h>

#include <algorithm>
#include <cstring>

#include "binary/elf.h"
#include "support/arch.h"
#include "support/error.h"

namespace wg::device {
namespace {

constexpr uint8_t kSizedFormat = 4, kRegisterCount = 0x2f;

struct AttributeHeader {
  uint8_t format, attribute;
  uint16_t size;  // of what follows, in the sized format
};

struct RegisterCount {
  uint32_t symbol, count;
};

}  // namespace

void read_register_counts(binary::Bytes cubin, std::unordered_map<std::string, uint32_t>& counts) {
  const binary::Elf elf(cubin);
  const binary::Elf::Section *attributes = elf.section(".nv.info"), *symbols = elf.section(".symtab");
  if (attributes == nullptr || symbols == nullptr || symbols->link >= elf.sections().size()) return;
  const binary::Bytes names = elf.sections()[symbols->link].bytes;
  for (uint64_t at = 0; at < attributes->bytes.size();) {
    const auto header = binary::load<AttributeHeader>(attributes->bytes, at, "an attribute");
    at += sizeof header;
    if (header.format != kSizedFormat) continue;
    if (header.attribute == kRegisterCount) {
      const auto entry = binary::load<RegisterCount>(attributes->bytes, at, "an attribute");
      const auto symbol = binary::load<Elf64_Sym>(symbols->bytes, entry.symbol * sizeof(Elf64_Sym), "a symbol");
      const binary::Bytes name = names.subspan(std::min<size_t>(symbol.st_name, names.size()));
      counts[std::string(name.begin(), std::ranges::find(name, 0))] = entry.count;
    }
    at += header.size;
  }
}

std::string target_of_cubin(binary::Bytes cubin) {
  Elf64_Ehdr header;
  if (cubin.size() < sizeof header) throw InputError("the cubin has been cut short");
  std::memcpy(&header, cubin.data(), sizeof header);
  // The architecture moved to the second byte of the flags with version 8 of the format.
  const unsigned architecture = (header.e_flags >> (header.e_ident[EI_ABIVERSION] >= 8 ? 8 : 0)) & 0xff;
  return Arch::fullest(static_cast<int>(architecture)).text();  // the flags do not tell the suffix
}

}  // namespace wg::device
