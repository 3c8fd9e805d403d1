#include "engine/module.h"

#include <mutex>
#include <optional>
#include <unordered_map>

#include "engine/isa/function_builder.h"
#include "engine/passes/compile.h"
#include "engine/passes/symbols.h"

namespace wg::engine {

struct Module::State {
  State(std::vector<std::string> units, memory::AddressSpace& memory, int device)
      : symbols(std::move(units), memory, device) {}

  const ptx::Definition* find_variable(std::string_view name) const {
    const ptx::Definition* definition = symbols.linker().find(name);
    if (definition == nullptr || definition->variable == nullptr) return nullptr;
    const ptx::Space space = definition->variable->space;
    return space == ptx::Space::kGlobal || space == ptx::Space::kConst ? definition : nullptr;
  }

  Symbols symbols;
  std::unordered_map<const ptx::Function*, std::unique_ptr<Kernel>> kernels;
  std::optional<std::map<uint64_t, std::string>> named_kernels;
};

Module::Module(std::vector<std::string> units, memory::AddressSpace& memory, int device)
    : state_(std::make_unique<State>(std::move(units), memory, device)) {}

Module::~Module() = default;

const Kernel* Module::kernel(std::string_view name) {
  const ptx::Definition* definition = state_->symbols.linker().find(name);
  if (definition == nullptr || definition->function == nullptr || !definition->function->kernel) return nullptr;
  const std::lock_guard lock(state_->symbols.mutex);
  std::unique_ptr<Kernel>& kernel = state_->kernels[definition->function];
  if (!kernel) kernel = compile(state_->symbols, *definition);
  return kernel.get();
}

memory::Allocation* Module::variable(std::string_view name) {
  const ptx::Definition* definition = state_->find_variable(name);
  if (definition == nullptr) return nullptr;
  const std::lock_guard lock(state_->symbols.mutex);
  return &state_->symbols.variable(*definition->unit, *definition->variable);
}

void Module::bind_variable(std::string_view name, memory::Allocation& allocation) {
  const std::lock_guard lock(state_->symbols.mutex);
  if (const ptx::Definition* definition = state_->find_variable(name))
    state_->symbols.bind(*definition->variable, allocation);
}

void Module::initialise_variable(std::string_view name) {
  const std::lock_guard lock(state_->symbols.mutex);
  if (const ptx::Definition* definition = state_->find_variable(name))
    state_->symbols.initialise(*definition->unit, *definition->variable);
}

const std::map<uint64_t, std::string>& Module::named_kernels() {
  const std::lock_guard lock(state_->symbols.mutex);
  if (state_->named_kernels) return *state_->named_kernels;
  std::map<uint64_t, std::string> names;
  for (const ptx::Definition* kernel : find_address_taken(linker(), true))
    names.emplace(address_of(*kernel->function), kernel->function->name);
  return state_->named_kernels.emplace(std::move(names));
}

const ptx::Linker& Module::linker() const { return state_->symbols.linker(); }

std::vector<std::string> Module::kernel_names() const {
  std::vector<std::string> names;
  for (const auto& unit : state_->symbols.linker().units()) {
    for (const ptx::Function& function : unit->functions()) {
      const ptx::Definition* chosen = state_->symbols.linker().find(*unit, function.name);
      if (function.kernel && chosen != nullptr && chosen->function == &function) names.emplace_back(function.name);
    }
  }
  return names;
}

}  // namespace wg::engine
