// Overriding the virtual functions of an object in another library, without its headers.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "binary/elf.h"
#include "preload/loaded_object.h"

namespace wg::preload::pytorch {

/// A copy of a class's table. Functions are found by name in the library's symbols, since their places change from one
/// release to the next. What is not there throws Unsupported.
class VirtualTable {
 public:
  /// `mangled_class` is a nested name without its N and E, as in "3c109Allocator".
  VirtualTable(const LoadedObject& library, std::string_view mangled_class);

  bool is_class_of(const void* object) const { return *static_cast<const uintptr_t* const*>(object) == original_; }
  bool has(std::string_view name) const { return index_of(name) != entries_.size(); }

  template <class Function>
  void find(std::string_view name, Function*& function) {
    function = reinterpret_cast<Function*>(entry(name));
  }

  template <class Function>
  void replace(std::string_view name, Function*& original, Function* replacement) {
    uintptr_t& slot = entry(name);
    original = reinterpret_cast<Function*>(slot);
    slot = reinterpret_cast<uintptr_t>(replacement);
  }

  /// From now on the object uses this table, which must last for ever.
  void install(void* object) const;

 private:
  size_t index_of(std::string_view name) const;
  uintptr_t& entry(std::string_view name);

  binary::Elf elf_;
  uintptr_t bias_;
  std::string class_;
  std::vector<binary::Elf::Symbol> methods_;
  const uintptr_t* original_ = nullptr;
  std::vector<uintptr_t> entries_;
};

}  // namespace wg::preload::pytorch
