// The IR: a function as operations on virtual registers.
//
// The instruction families turn each PTX statement into one or more operations. An operation has a handler that runs
// it, and declares what it is (opcode.h), so nothing after the decoder looks at PTX text again. Registers are PTX's
// own, plus temporaries, and may be written many times.
//
// A listing has two forms. As decoded, it is in the order of the statements and its branches name labels, so a pass
// can insert operations freely. `order_blocks` then puts it in the order in which it runs, and branches name
// operations.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/ir/opcode.h"
#include "ptx/syntax.h"
#include "support/function_ref.h"

namespace wg::engine {

/// A register or constant before it has been given a row.
struct Reg {
  uint32_t id = 0;
  Width width = Width::k32;
  bool constant = false;
};

using Regs = std::vector<Reg>;

/// Where the address of an access comes from, and what decides whether it is made. See passes/provenance.h.
struct Provenance {
  uint64_t parameters = 0;  // the address is an offset from a word of the kernel's parameters: see `parameter_bit`
  uint32_t address_loads = 0, control_loads = 0;  // sets of `load_bit`
  uint32_t load_bit = 0;                          // of a load that is in one of those sets

  static constexpr uint64_t parameter_bit(uint64_t offset) { return uint64_t{1} << offset / sizeof(uint64_t) % 64; }
};

/// Bits for what a block may do to its shared memory. See passes/shared_phases.h.
namespace phase_use {
inline constexpr uint8_t kReads = 1, kAtomics = 2, kAnything = kReads | kAtomics;
}

/// What is known of an operation beyond what running it needs. It stays with the operation once that is assembled.
struct Detail {
  Handler shadow = nullptr;          // see Decoder::shadow
  uint32_t target = 0;               // kJump and kBranch: a label or an operation; kTable: into `tables`
  uint32_t used_bytes = UINT32_MAX;  // of a load or a store: the others are there only to make it wider
  uint32_t line_leader = 0;          // the first operation from the same place in the source
  Effects effects;
  Provenance provenance;
  Opcode opcode = Opcode::kCompute;
  /// How arithmetic reads its first source, and what its result is. kPred where the operation does not say.
  ptx::Type source_type = ptx::Type::kPred, result_type = ptx::Type::kPred;
  bool guarded = false, guard_negated = false;
  bool computes = false;                      // a kMove or kCustom flow that does more than move bits
  bool aligned = false;                       // the whole warp must run this very operation
  bool uniform = false;                       // a branch that all threads of a block are known to take in the same way
  bool may_be_private = false;                // of a store: see passes/private_stores.h
  bool in_step = false;                       // of a load: see passes/loads_in_step.h
  bool watched = false;                       // its handler is a check's, which tells that check of some results
  uint8_t phase_uses = phase_use::kAnything;  // of a barrier
  uint8_t reduced_bits = 0;                   // of a store: see passes/reduced_stores.h
  uint16_t idle_bits = 0;                     // of a load: see passes/spare_loads.h

  Control control() const { return info_of(opcode).control; }
  void set_types(ptx::Type result, ptx::Type source) {
    result_type = result;
    source_type = source;
  }
  bool has_target() const { return opcode == Opcode::kJump || opcode == Opcode::kBranch; }
  bool collective() const { return effects.has(effect::kCollective); }
};

struct Operation {
  static constexpr uint32_t kNoStatement = UINT32_MAX;

  Handler handler = nullptr;  // branches get theirs last, when their direction is known
  uint64_t imm = 0;
  uint32_t first_operand = 0;
  uint8_t result_count = 0, source_count = 0;
  Flow flow;
  uint8_t bytes = 0;  // of a kLoadParameter
  /// An asynchronous kMatrixProduct owns its results until a wait, and goes on reading this range of its sources.
  uint8_t first_held = 0, held_count = 0;
  Reg guard;
  /// The condition of a kBranch is its one source, inverted by `guard_negated`.
  Detail detail;
  uint32_t location = ptx::Location::kNone;
  uint32_t statement = kNoStatement;

  bool is(Opcode opcode) const { return detail.opcode == opcode; }
  bool has(Effects some) const { return detail.effects.has(some); }
  MemoryOp memory_op() const { return std::bit_cast<MemoryOp>(imm); }
  void set_trait(Trait trait) {
    MemoryOp op = memory_op();
    op.trait = trait;
    imm = std::bit_cast<uint64_t>(op);
  }
};

struct Listing {
  std::vector<Operation> operations;
  std::vector<Reg> operands;
  std::vector<uint32_t> labels;  // the operation that each stands before; those of the PTX come first
  std::vector<std::vector<uint32_t>> tables;
  std::vector<Width> registers;
  std::vector<uint32_t> kept;  // registers that must keep their last value
  /// The offsets of the kernel's parameters whose addresses are taken, so that any load may read them.
  std::vector<uint32_t> exposed_parameters;

  struct Constant {
    uint64_t bits;
    Width width;
  };
  std::vector<Constant> constants;

  std::span<const Reg> results(const Operation& op) const {
    return {operands.data() + op.first_operand, op.result_count};
  }
  std::span<const Reg> sources(const Operation& op) const {
    return {operands.data() + op.first_operand + op.result_count, op.source_count};
  }

  Effects effects() const;

  /// Replaces each operation with those that `rewrite` appends for it. A label then stands before the first of them.
  /// Only for a listing whose branches still name labels.
  void rewrite(FunctionRef<void(uint32_t at, std::vector<Operation>& output)> rewrite);
  /// Makes the branches name the operations that their labels stand before.
  void resolve_labels();
};

/// An operation that a check or a counter adds, at the place of `beside`. It has no operands.
Operation instrumentation(Handler handler, uint64_t imm, const Operation& beside);

}  // namespace wg::engine
