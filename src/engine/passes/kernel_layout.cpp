#include "engine/passes/kernel_layout.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "engine/simt/addresses.h"
#include "memory/storage.h"
#include "support/demangle.h"
#include "support/error.h"

namespace wg::engine {
namespace {

using Kind = ptx::Operand::Kind;

constexpr uint64_t kMaxParameterBytes = 32764;  // PTX ISA, ".entry"
constexpr uint64_t kMaxStaticShared = 228 << 10;

/// wgmma descriptors hold 18 address bits and not every kernel masks the rest off, so such kernels get untagged
/// addresses, with a gap between arrays that keeps each one's alignment up to the widest swizzle.
constexpr uint32_t kGapBytes = 1024;
constexpr size_t kMaxGaps = 24;

bool is_indirect_call(const ptx::Statement& statement) {
  const auto is_register = [](const ptx::Operand& operand) { return operand.kind == Kind::kRegister; };
  return statement.opcode == "call" && std::ranges::any_of(statement.operands, is_register);
}

/// MLIR declares no extern array. It names dynamic shared memory by a last static variable of one widely aligned byte,
/// which a GPU places just before that memory.
bool is_base_byte(const ptx::Variable& last) { return last.size == 1 && last.alignment >= 16; }

}  // namespace

KernelLayout::KernelLayout(const ptx::Linker& linker, const ptx::Definition& kernel, Symbols* symbols)
    : linker_(linker), symbols_(symbols) {
  describe(kernel);
  reach(kernel);
  for (size_t i = 0; i < functions_.size(); ++i) survey(functions_[i]);  // NOLINT(*-loop-convert): it grows
  lay_out_shared();
}

uint64_t KernelLayout::address_of(const ptx::Unit& unit, const ptx::Variable& variable) {
  if (variable.space == ptx::Space::kShared) return shared_addresses_->at(variable.name.data());
  return symbols_ != nullptr ? symbols_->variable(unit, variable).base : 0;
}

std::vector<uint32_t> KernelLayout::callees_first() const {
  std::vector<uint32_t> order;
  std::vector<bool> entered(functions_.size());
  std::vector<std::pair<uint32_t, size_t>> path;  // a function, and how many of its callees have been taken
  for (uint32_t root = 0; root < functions_.size(); ++root) {
    if (!entered[root]) path.emplace_back(root, 0);
    while (!path.empty()) {
      const auto [function, taken] = path.back();
      entered[function] = true;
      if (taken == functions_[function].callees.size()) {
        order.push_back(function);
        path.pop_back();
        continue;
      }
      ++path.back().second;
      if (const uint32_t callee = functions_[function].callees[taken]; !entered[callee]) path.emplace_back(callee, 0);
    }
  }
  return order;
}

void KernelLayout::describe(const ptx::Definition& kernel) {
  const ptx::Function& entry = *kernel.function;
  info_ = {.name = std::string(entry.name),
           .plain_name = demangle(entry.name),
           .target = kernel.unit->target().number,
           .max_threads = entry.max_threads,
           .required_threads = entry.required_threads,
           .required_cluster = entry.required_cluster,
           .explicit_cluster = entry.explicit_cluster,
           .grid_counts_clusters = entry.grid_counts_clusters,
           .max_cluster_blocks = entry.max_cluster_blocks,
           .max_registers = entry.max_registers,
           .min_blocks_per_sm = entry.min_blocks_per_sm};
  for (const ptx::Variable& parameter : entry.parameters) {
    const uint64_t offset = memory::round_up(info_.parameter_bytes, parameter.alignment);
    if (offset + parameter.size > kMaxParameterBytes) {
      throw InputError(fmt::format("the parameters of `{}` exceed {} bytes", info_.plain_name, kMaxParameterBytes));
    }
    info_.parameters.push_back({static_cast<uint32_t>(offset), static_cast<uint32_t>(parameter.size)});
    info_.parameter_bytes = static_cast<uint32_t>(offset + parameter.size);
  }
}

uint32_t KernelLayout::reach(const ptx::Definition& definition) {
  const auto [entry, added] = indices_.try_emplace(definition.function, static_cast<uint32_t>(functions_.size()));
  if (added) functions_.push_back({&definition, ptx::parse_body(*definition.function)});
  return entry->second;
}

void KernelLayout::survey(Reached& function) {
  for (const ptx::Statement& statement : function.body.statements) {
    uses_descriptors_ |= takes_descriptors(statement);
    names_blocks_ |= statement.text.find(".cta_group::2") != std::string_view::npos || statement.opcode == "mapa" ||
                     statement.opcode == "getctarank" || statement.text.find("::cluster") != std::string_view::npos;
    if (is_indirect_call(statement) && !std::exchange(calls_indirectly_, true)) {
      for (const ptx::Definition* target :
           symbols_ != nullptr ? symbols_->address_taken() : find_address_taken(linker_))
        reach(*target);
    }
    for (const ptx::Operand& operand : statement.operands) survey(function, operand);
  }
}

void KernelLayout::survey(Reached& function, const ptx::Operand& operand) {
  for (const ptx::Operand& item : operand.items) survey(function, item);
  if (operand.kind == Kind::kVariable) use_variable(function.body.variables[operand.index]);
  if (operand.kind != Kind::kName) return;
  uses_reserved_shared_ |= operand.name.starts_with("%reserved_smem");
  const ptx::Definition* definition = linker_.find(*function.definition->unit, operand.name);
  if (definition == nullptr) return;
  if (definition->variable != nullptr) use_variable(*definition->variable);
  if (definition->function != nullptr && !definition->function->kernel) function.callees.push_back(reach(*definition));
}

void KernelLayout::use_variable(const ptx::Variable& variable) {
  if (variable.space != ptx::Space::kShared && variable.space != ptx::Space::kConst) return;
  if (!shared_addresses_->try_emplace(variable.name.data()).second) return;
  if (variable.space == ptx::Space::kShared) shared_.push_back(&variable);
  if (variable.space == ptx::Space::kConst) info_.constant_bytes += static_cast<uint32_t>(variable.size);
}

void KernelLayout::lay_out_shared() {
  using namespace shared_address;
  std::ranges::stable_sort(shared_, {}, [](const ptx::Variable* v) { return std::pair(v->size == 0, v->line); });
  if (uses_reserved_shared_) laid_out_.push_back({"the system's shared memory", 0, kReservedBytes});
  auto first_dynamic = std::ranges::find(shared_, 0, &ptx::Variable::size);
  const bool has_base_byte = !shared_.empty() && is_base_byte(*shared_.back());
  if (has_base_byte) --first_dynamic;
  uint64_t dynamic_alignment = 16;
  for (auto v = first_dynamic; v != shared_.end(); ++v)
    dynamic_alignment = std::max<uint64_t>(dynamic_alignment, (*v)->alignment);

  uint64_t packed = 0, gaps = 0;
  const auto place = [&](std::string name, uint64_t size, uint64_t alignment) {
    const uint64_t start = memory::round_up(kReservedBytes + packed + gaps, alignment);
    packed = start - kReservedBytes - gaps + size;
    if (packed > kMaxStaticShared)
      throw InputError(fmt::format("`{}` declares too much shared memory", info_.plain_name));
    laid_out_.push_back({std::move(name), static_cast<uint32_t>(start), static_cast<uint32_t>(size)});
    if (uses_descriptors_ && laid_out_.size() <= kMaxGaps) gaps += kGapBytes;
  };
  const bool tagged = !uses_descriptors_ && first_dynamic != shared_.begin();
  const auto latest_address = [&] {
    const auto tag = static_cast<uint32_t>(tagged && laid_out_.size() < kTags ? laid_out_.size() : 0);
    return make(tag, laid_out_.back().offset);
  };
  for (auto v = shared_.begin(); v != first_dynamic; ++v) {
    place(source_name((*v)->name), (*v)->size, (*v)->alignment);
    (*shared_addresses_)[(*v)->name.data()] = latest_address();
  }
  const uint64_t before_dynamic = packed;
  // Every extern array starts at the same place.
  place(first_dynamic == shared_.end() ? "" : source_name((*first_dynamic)->name), has_base_byte ? 1 : 0,
        dynamic_alignment);
  laid_out_.back().dynamic = true;
  info_.static_shared_bytes = static_cast<uint32_t>(has_base_byte ? packed : before_dynamic);
  for (auto v = first_dynamic; v != shared_.end(); ++v) (*shared_addresses_)[(*v)->name.data()] = latest_address();
}

}  // namespace wg::engine
