#include "preload/pytorch/virtual_table.h"

#include <fmt/core.h>

#include <algorithm>

#include "support/error.h"

namespace wg::preload::pytorch {
namespace {

constexpr size_t kHeaderWords = 2;  // an object points past the table's offset and type

}  // namespace

VirtualTable::VirtualTable(const LoadedObject& library, std::string_view mangled_class)
    : elf_(binary::Elf::open(library.path())), bias_(library.bias), class_(mangled_class) {
  const auto symbols = [&](std::string_view kind) {
    return elf_.symbols(binary::Elf::Table::kStatic, std::string(kind) + class_);
  };
  const std::vector<binary::Elf::Symbol> tables = symbols("_ZTVN");
  if (tables.empty()) throw Unsupported(fmt::format("{} has no symbols for its allocator", library.shown_name()));
  const auto* first = reinterpret_cast<const uintptr_t*>(bias_ + tables.front().value);
  entries_.resize(tables.front().size / sizeof(uintptr_t));
  std::copy_n(first, entries_.size(), entries_.begin());
  original_ = first + kHeaderWords;
  methods_ = symbols("_ZN");
  std::ranges::copy(symbols("_ZNK"), std::back_inserter(methods_));
}

size_t VirtualTable::index_of(std::string_view name) const {
  const std::string wanted = fmt::format("{}{}{}", class_, name.size(), name);
  for (const binary::Elf::Symbol& method : methods_) {
    if (method.name.find(wanted) == std::string_view::npos) continue;
    const auto found = std::ranges::find(entries_, bias_ + method.value);
    if (found != entries_.end()) return found - entries_.begin();
  }
  return entries_.size();
}

uintptr_t& VirtualTable::entry(std::string_view name) {
  if (!has(name)) throw Unsupported(fmt::format("its allocator has no `{}`", name));
  return entries_[index_of(name)];
}

void VirtualTable::install(void* object) const {
  *static_cast<const uintptr_t**>(object) = entries_.data() + kHeaderWords;
}

}  // namespace wg::preload::pytorch
