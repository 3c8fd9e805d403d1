// The functions that a kernel can reach, and where its parameters and shared variables lie.
#pragma once

#include <deque>
#include <memory>
#include <unordered_map>
#include <vector>

#include "engine/ir/program.h"
#include "engine/isa/function_builder.h"
#include "engine/passes/symbols.h"

namespace wg::engine {

class KernelLayout final : public Linkage {
 public:
  struct Reached {
    const ptx::Definition* definition;
    ptx::Body body;
    std::vector<uint32_t> callees;  // the functions that it names
  };
  /// By the place of the variable's name in the text. A constant variable has 0.
  using SharedAddresses = std::unordered_map<const char*, uint32_t>;

  /// Without `symbols`, no global variable is allocated, and the code is good only for analysis. Throws InputError.
  KernelLayout(const ptx::Linker& linker, const ptx::Definition& kernel, Symbols* symbols);

  const ptx::Linker& linker() const override { return linker_; }
  const KernelInfo& kernel() const override { return info_; }
  uint64_t address_of(const ptx::Unit& unit, const ptx::Variable& variable) override;
  bool names_blocks() const override { return names_blocks_; }
  uint32_t index_of(const ptx::Function& function) const override { return indices_.at(&function); }

  /// The kernel is first.
  const std::deque<Reached>& functions() const { return functions_; }
  /// Their indices, each after those of its callees unless they recurse.
  std::vector<uint32_t> callees_first() const;
  const std::vector<SharedVariable>& shared() const { return laid_out_; }
  std::shared_ptr<const SharedAddresses> shared_addresses() const { return shared_addresses_; }

 private:
  void describe(const ptx::Definition& kernel);
  uint32_t reach(const ptx::Definition& definition);
  void survey(Reached& function);
  void survey(Reached& function, const ptx::Operand& operand);
  void use_variable(const ptx::Variable& variable);
  void lay_out_shared();

  const ptx::Linker& linker_;
  Symbols* symbols_;
  KernelInfo info_;
  std::deque<Reached> functions_;
  std::unordered_map<const ptx::Function*, uint32_t> indices_;
  std::vector<const ptx::Variable*> shared_;
  std::vector<SharedVariable> laid_out_;
  std::shared_ptr<SharedAddresses> shared_addresses_ = std::make_shared<SharedAddresses>();
  bool uses_reserved_shared_ = false, uses_descriptors_ = false, names_blocks_ = false, calls_indirectly_ = false;
};

}  // namespace wg::engine
