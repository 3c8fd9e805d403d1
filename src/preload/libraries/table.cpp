#include "preload/libraries/table.h"

#include <library_types.h>

#include "device/host/entry.h"
#include "device/queue/waits.h"
#include "support/error.h"

// Pushes the six argument registers, which puts them below the other arguments, and a seventh word to align the stack.
asm(R"(
  .pushsection .text
  .type wg_library_gate, @function
wg_library_gate:
  .cfi_startproc
  .irp word, r9, r8, rcx, rdx, rsi, rdi, rax
  push %\word
  .cfi_adjust_cfa_offset 8
  .endr
  mov %rax, %rdi
  lea 8(%rsp), %rsi
  call wg_library_call
  add $56, %rsp
  .cfi_adjust_cfa_offset -56
  ret
  .cfi_endproc
  .size wg_library_gate, . - wg_library_gate
  .popsection
)");

namespace wg::preload::libraries {

[[gnu::visibility("hidden")]] void gate() asm("wg_library_gate");

namespace {

[[gnu::used]] uint64_t call_entry(const Entry& entry, const uint64_t* words) asm("wg_library_call");

uint64_t call_entry(const Entry& entry, const uint64_t* words) {
  Arguments arguments(words, entry.wide);
  if (entry.plain) return entry.plain(arguments);
  if (!entry.checked && entry.table->otherwise != nullptr) return entry.table->otherwise(entry.name);
  const Status status =
      device::run_call({.name = entry.name.c_str(), .status_name = entry.table->status_name}, [&](Call& call) {
        if (!entry.checked) throw Unsupported(entry.refusal);
        entry.checked(call, arguments);
      });
  return entry.table->status_code(status);
}

}  // namespace

const Entry& Table::entry(std::string_view name) { return insert(name); }

Entry& Table::insert(std::string_view name) {
  const auto [place, is_new] = entries_.try_emplace(std::string(name));
  Entry& entry = place->second;
  if (!is_new) return entry;
  entry = {.gate = gate, .table = this, .name = place->first};
  if (const size_t suffix = name.find("_v2"); suffix != std::string_view::npos) entry.name.erase(suffix, 3);
  const auto newer = entries_.find(place->first + "_v2");
  if (superseded != nullptr && newer != entries_.end() && newer->second.checked) entry.refusal = superseded;
  return entry;
}

void Table::keep(std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) kept_.emplace(name, 0);
}

bool Table::keeps(std::string_view name, uintptr_t address) {
  const auto found = kept_.find(name);
  if (found != kept_.end()) found->second = address;
  return found != kept_.end();
}

uintptr_t Table::address_of_kept(std::string_view name) const {
  const uintptr_t address = kept_.at(std::string(name));
  if (address == 0) throw Unsupported(std::string(name) + " was not linked in; link the shared library instead");
  return address;
}

void Table::widen(const std::string& name) {
  Entry& entry = insert(name + "_64");
  entry.checked = insert(name).checked;
  entry.wide = true;
}

int version_part(int which, const Version& version) {
  require(which >= MAJOR_VERSION && which <= PATCH_LEVEL, "the property is not a libraryPropertyType");
  return version[which];
}

void wait_for_device(Call& call) { synchronize(call, call.context()); }

}  // namespace wg::preload::libraries
