// Collects the operations of one function, and says what its operands name.
#pragma once

#include <map>
#include <optional>

#include "engine/ir/kernel.h"
#include "engine/ir/listing.h"
#include "engine/isa/frame_layout.h"
#include "ptx/linker.h"

namespace wg::engine {

/// Whether it names shared memory through matrix descriptors, which have no room for a variable's tag.
inline bool takes_descriptors(const ptx::Statement& statement) {
  return statement.opcode == "wgmma" || statement.opcode == "tcgen05";
}

/// Where the things lie that a kernel and its functions name.
class Linkage {
 public:
  virtual ~Linkage() = default;

  virtual const ptx::Linker& linker() const = 0;
  virtual const KernelInfo& kernel() const = 0;
  /// Of a global or constant variable, or the 32-bit address of a shared one.
  virtual uint64_t address_of(const ptx::Unit& unit, const ptx::Variable& variable) = 0;
  /// Whether the kernel can name the shared memory of other blocks. Only then does an address carry its block's rank.
  virtual bool names_blocks() const = 0;
  /// The place in Program::functions of a function that the kernel can reach.
  virtual uint32_t index_of(const ptx::Function& function) const = 0;
};

class FunctionBuilder {
 public:
  FunctionBuilder(Linkage& linkage, const ptx::Definition& definition, const ptx::Body& body);

  const ptx::Function& function() const { return *definition_.function; }
  const ptx::Body& body() const { return body_; }
  const FrameLayout& frame() const { return frame_; }
  Listing& listing() { return listing_; }
  const Linkage& linkage() const { return linkage_; }

  /// The row of a PTX register. `half` picks the upper 64 bits of a .b128 one.
  Reg reg(uint32_t index, bool half = false);
  Reg temporary(Width width);
  Reg constant(uint64_t bits, Width width);
  Reg carry();
  /// Whether any register of a result operand appears in the function a second time.
  bool is_read_elsewhere(const ptx::Operand& result) const;

  /// The operations that follow come from this statement of the body.
  void begin(const ptx::Statement& statement);
  Operation& emit(Handler handler, Semantics semantics, const Regs& results, const Regs& sources, uint64_t imm = 0);
  Operation& last() { return listing_.operations.back(); }
  void emit_jump(uint32_t label);
  void emit_table(Handler handler, Reg index, std::vector<uint32_t> labels);

  /// What a symbol operand names.
  struct Symbol {
    ptx::Space space = ptx::Space::kGeneric;  // kGeneric for a function
    uint64_t address = 0;                     // unless it is on the stack
    uint64_t size = 0;
    std::optional<StackSlot> slot;
    std::optional<uint32_t> callee;  // for a function that is no kernel
  };
  /// None if nothing defines the name.
  std::optional<Symbol> symbol(const ptx::Operand& operand);
  /// Notes that the address of a symbol is taken, if it is a parameter of the kernel.
  void expose_parameter(const Symbol& symbol);

 private:
  Symbol variable_symbol(const ptx::Unit& unit, const ptx::Variable& variable);

  Linkage& linkage_;
  const ptx::Definition& definition_;
  const ptx::Body& body_;
  FrameLayout frame_;
  Listing listing_;
  std::map<std::pair<uint64_t, Width>, uint32_t> constants_;
  std::map<uint32_t, Reg> upper_halves_;
  std::optional<Reg> carry_;
  uint32_t location_ = ptx::Location::kNone, statement_ = Operation::kNoStatement;
};

/// The same in every run, and on every device.
uint64_t address_of(const ptx::Function& function);

constexpr Width width_of_bits(unsigned bits) {
  return bits == 1 ? Width::kPred : bits <= 16 ? Width::k16 : bits <= 32 ? Width::k32 : Width::k64;
}

inline Width width_of(ptx::Type type) { return width_of_bits(ptx::bits_of(type)); }

}  // namespace wg::engine
