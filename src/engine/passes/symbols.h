// The addresses of a module's variables and functions.
#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "memory/address_space.h"
#include "ptx/linker.h"

namespace wg::engine {

/// Its user holds `mutex`.
class Symbols {
 public:
  std::mutex mutex;

  Symbols(std::vector<std::string> units, memory::AddressSpace& memory, int device);
  ~Symbols();

  const ptx::Linker& linker() const { return linker_; }

  /// A global or constant variable, allocated and initialised at its first use.
  memory::Allocation& variable(const ptx::Unit& unit, const ptx::Variable& variable);
  void bind(const ptx::Variable& variable, memory::Allocation& allocation);
  void initialise(const ptx::Unit& unit, const ptx::Variable& declared);
  /// The same as `variable`, for a thread that does not hold the module's lock.
  memory::Allocation& locked_variable(const ptx::Unit& unit, const ptx::Variable& declared) {
    const std::lock_guard lock(mutex);
    return variable(unit, declared);
  }
  /// `find_address_taken`, which it remembers.
  const std::vector<const ptx::Definition*>& address_taken();

 private:
  uint64_t resolve(const ptx::Unit& unit, std::string_view name);

  ptx::Linker linker_;
  memory::AddressSpace& memory_;
  int device_;
  /// By the place of the name in the text, since a variable inside a body is parsed anew for each kernel.
  std::unordered_map<const char*, memory::Allocation*> variables_;
  std::vector<memory::Allocation*> owned_;
  std::optional<std::vector<const ptx::Definition*>> address_taken_;
};

/// The functions that an indirect call may reach, or else the `kernels` that a kernel may launch. It parses the whole
/// module.
std::vector<const ptx::Definition*> find_address_taken(const ptx::Linker& linker, bool kernels = false);

/// A variable's name as the source spells it: `tile`, not `kernel(int*)::tile`.
std::string source_name(std::string_view symbol);

}  // namespace wg::engine
