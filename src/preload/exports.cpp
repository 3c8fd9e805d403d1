#include "preload/exports.h"

#include <sys/mman.h>

#include <algorithm>
#include <span>

#include "binary/elf.h"
#include "memory/storage.h"
#include "support/soname.h"
#include "support/stable_hash.h"

namespace wg::preload {
namespace {

using memory::kPageBytes;
using memory::round_down;

bool is_form_of(std::string_view symbol, std::string_view name) {
  return symbol == name || (symbol.starts_with("__") && symbol.substr(2).starts_with(name) &&
                            symbol.substr(2 + name.size()).starts_with('_'));
}

int protection_of(const LoadedObject& object, uintptr_t address) {
  for (const Elf64_Phdr& segment : object.segments) {
    const uintptr_t start = object.bias + segment.p_vaddr;
    if (segment.p_type == PT_GNU_RELRO && address >= round_down(start, kPageBytes) &&
        address < round_down(start + segment.p_memsz, kPageBytes))
      return PROT_READ;
  }
  const uint32_t flags = object.segment_at(address)->p_flags;
  return PROT_READ | ((flags & PF_W) != 0 ? PROT_WRITE : 0) | ((flags & PF_X) != 0 ? PROT_EXEC : 0);
}

void overwrite(const LoadedObject& object, uintptr_t& word, uintptr_t value) {
  const auto address = reinterpret_cast<uintptr_t>(&word);
  void* page = reinterpret_cast<void*>(round_down(address, kPageBytes));
  const int protection = protection_of(object, address);
  if (mprotect(page, kPageBytes, protection | PROT_WRITE) != 0) return;
  word = value;
  mprotect(page, kPageBytes, protection);
}

}  // namespace

Exports::Exports(const LoadedObject& object) : object_(object) {
  // Only the file says plainly how many symbols there are.
  const binary::Elf elf = binary::Elf::open(object.name);
  const binary::Elf::Section* section = elf.section(".dynsym");
  auto* table = object.dynamic_table<Elf64_Sym>(DT_SYMTAB);
  if (section == nullptr || object.bias + section->address != reinterpret_cast<uintptr_t>(table)) return;
  const char* names = object.dynamic_table<const char>(DT_STRTAB);
  for (Elf64_Sym& entry : std::span(table, section->size / sizeof(Elf64_Sym))) {
    const uintptr_t address = object.bias + entry.st_value;
    if (entry.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(entry.st_info) == STT_FUNC &&
        object.segment_at(address) != nullptr)
      symbols_.push_back({names + entry.st_name, &entry, address});
  }
}

uintptr_t Exports::address_of(std::string_view name) const {
  auto found = std::ranges::find(symbols_, name, &Symbol::name);
  if (found == symbols_.end())
    found = std::ranges::find_if(symbols_, [&](const Symbol& symbol) { return is_form_of(symbol.name, name); });
  return found != symbols_.end() ? found->theirs : 0;
}

void Exports::replace(std::string_view name, uintptr_t ours) {
  for (Symbol& symbol : symbols_) {
    if (is_form_of(symbol.name, name)) symbol.ours = ours;
  }
}

void Exports::rebind(const LoadedObject& user) const {
  const std::span calls(user.dynamic_table<const Elf64_Rela>(DT_JMPREL),
                        user.dynamic_value(DT_PLTRELSZ).value_or(0) / sizeof(Elf64_Rela));
  const std::span data(user.dynamic_table<const Elf64_Rela>(DT_RELA),
                       user.dynamic_value(DT_RELASZ).value_or(0) / sizeof(Elf64_Rela));
  for (const auto table : {calls, data.subspan(std::min(data.size(), user.dynamic_value(DT_RELACOUNT).value_or(0)))}) {
    for (const Elf64_Rela& relocation : table) {
      const uint32_t type = ELF64_R_TYPE(relocation.r_info);
      if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT && type != R_X86_64_64) continue;
      if (relocation.r_offset % alignof(uintptr_t) != 0) continue;
      uintptr_t& slot = *reinterpret_cast<uintptr_t*>(user.bias + relocation.r_offset);
      if (object_.segment_at(slot) == nullptr) continue;
      const auto symbol = std::ranges::find(symbols_, slot, &Symbol::theirs);
      if (symbol != symbols_.end() && symbol->ours != 0) overwrite(user, slot, symbol->ours);
    }
  }
}

void Exports::commit() const {
  for (const Symbol& symbol : symbols_) {
    if (symbol.ours != 0) overwrite(object_, symbol.entry->st_value, symbol.ours - object_.bias);
  }
  for (const LoadedObject& user : loaded_objects()) {
    if (user.bias != object_.bias) rebind(user);
  }
}

void Interposed::offer(const LoadedObject& object) {
  if (library_name(object.soname()) != library) return;
  // A library that is closed and opened again takes its old place.
  const uint64_t path = stable_hash(object.name);
  auto* copy = std::ranges::find_if(paths, [&](uint64_t hash) { return hash == 0 || hash == path; });
  if (copy == paths.end()) return;
  *copy = path;
  try {
    Exports exports(object);
    replace(exports, copy - paths.begin());
    exports.commit();
  } catch (const InputError&) {
    return;  // it works as ever, and what it gives the driver is refused by name
  }
}

}  // namespace wg::preload
