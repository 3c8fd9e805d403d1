// Two libraries share this job. The C++ runtime's demangler spells a whole name, as gdb and the linker do. LLVM's gives
// the parts of one. It is not trusted with parameters, because it misreads those of a kernel that takes a lambda from
// a function template: `each<go<short>(short)::lambda>(int, lambda)` would seem to take an int and a short.
#include "support/demangle.h"

#include <cxxabi.h>
#include <llvm/Demangle/Demangle.h>

#include <cstdlib>
#include <memory>

#include "support/function_name.h"

namespace wg {
namespace {

/// LLVM's demangler recurses with no limit of its own, so a longer symbol could overflow the stack.
constexpr size_t kLongestSymbol = 32 << 10;

/// Both demanglers return text from malloc, or null.
std::string taken(char* text) {
  const std::unique_ptr<char, decltype(&std::free)> owner(text, &std::free);
  return text != nullptr ? text : "";
}

/// numba writes a Python function's module and scopes as namespaces, then two ABI tags: `v` and a serial number, and
/// its encoded options.
bool is_from_numba(std::string_view name) {
  constexpr std::string_view kSerialTag = "[abi:v";
  const size_t tag = name.find_first_of("<([");
  if (tag == std::string_view::npos || !name.substr(tag).starts_with(kSerialTag)) return false;
  const size_t end = name.find_first_not_of("0123456789", tag + kSerialTag.size());
  return end != std::string_view::npos && name.substr(end).starts_with("][abi:");
}

/// A Python function's own name, or a qualified C++ name, with dots for a function's arguments.
std::string outline(const std::string& symbol) {
  llvm::ItaniumPartialDemangler parts;
  if (symbol.size() > kLongestSymbol || parts.partialDemangle(symbol.c_str())) return symbol;
  if (!parts.isFunction())
    return parts.isData() ? bare_function_name(taken(parts.finishDemangle(nullptr, nullptr))) : symbol;
  const std::string name = taken(parts.getFunctionName(nullptr, nullptr));
  std::string base = taken(parts.getFunctionBaseName(nullptr, nullptr));
  if (is_from_numba(name)) return base;
  const std::string scope = taken(parts.getFunctionDeclContextName(nullptr, nullptr));
  return (scope.empty() ? "" : bare_function_name(scope + "::")) + base +
         (name.find('<') != std::string::npos ? "<...>(...)" : "(...)");
}

}  // namespace

std::string demangle(std::string_view symbol) {
  std::string mangled(symbol);
  if (!symbol.starts_with("_Z")) return mangled;  // "i" would become "int"
  // The runtime stops at 1,024 characters, and CUTLASS does not.
  std::string name = taken(abi::__cxa_demangle(mangled.c_str(), nullptr, nullptr, nullptr));
  return name.empty() || is_from_numba(name) ? outline(mangled) : name;
}

}  // namespace wg
