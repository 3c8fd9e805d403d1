// Standing in front of a library whose own functions must stay whole, since ours call them.
//
// Python's bindings open such a library by its path and ask that handle for each function, which a preload does not
// see. So the library's own dynamic symbols are pointed at our functions, in memory, before anything can look them up.
#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "preload/loaded_object.h"

namespace wg::preload {

/// A process may hold several releases of one library.
inline constexpr size_t kMostCopies = 4;

/// The exported functions of a loaded library. A name also stands for its versioned forms, such as `__NAME_13_0`.
class Exports {
 public:
  explicit Exports(const LoadedObject& object);

  /// Sets `function` to the library's own. Returns false if it has none.
  template <class Function>
  bool get(Function*& function, std::string_view name) const {
    function = reinterpret_cast<Function*>(address_of(name));
    return function != nullptr;
  }

  /// Makes `name` call `Ours(Copies<Api>::apis[copy], arguments...)`, once `commit` is called.
  template <auto Ours>
  void replace(std::string_view name, size_t copy);
  /// The same for a library of which there is only one copy.
  void replace(std::string_view name, uintptr_t ours);
  /// Rewrites the library's symbols, and what loaded objects have bound to them already.
  void commit() const;

 private:
  struct Symbol {
    std::string name;
    Elf64_Sym* entry;
    uintptr_t theirs, ours = 0;
  };

  uintptr_t address_of(std::string_view name) const;
  void rebind(const LoadedObject& user) const;

  LoadedObject object_;
  std::vector<Symbol> symbols_;
};

/// The library's own functions, for each copy of it.
template <class Api>
struct Copies {
  static inline constinit std::array<Api, kMostCopies> apis{};
};

template <auto Ours>
struct Thunks;

template <class Api, class... Arguments, int (*Ours)(const Api&, Arguments...)>
struct Thunks<Ours> {
  template <size_t Copy>
  static int call(Arguments... arguments) noexcept {
    return Ours(Copies<Api>::apis[Copy], arguments...);
  }
  static constexpr auto kAll = []<size_t... Copy>(std::index_sequence<Copy...>) {
    return std::array{&call<Copy>...};
  }(std::make_index_sequence<kMostCopies>());
};

template <auto Ours>
void Exports::replace(std::string_view name, size_t copy) {
  replace(name, reinterpret_cast<uintptr_t>(Thunks<Ours>::kAll[copy]));
}

/// A library that we stand in front of.
struct Interposed {
  /// Does nothing for another library. Call it for every object, before its constructors run.
  void offer(const LoadedObject& object);

  std::string_view library;                   // its soname, up to the first dot
  void (*replace)(Exports&, size_t copy);     // replaces nothing if the library lacks a function that it needs
  std::array<uint64_t, kMostCopies> paths{};  // their hashes
};

}  // namespace wg::preload
