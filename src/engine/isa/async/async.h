// The asynchronous families: cp.async, mbarrier, bulk and tensor copies, and the groups of wgmma.
#pragma once

#include <optional>

#include "engine/isa/async/bulk_transfer.h"
#include "engine/isa/table.h"

namespace wg::engine {

/// Checks a lane's use of the mbarrier at a generic address, as the target of an asynchronous operation.
std::optional<Mbarrier> find_mbarrier(Context& context, const Instr* instr, unsigned lane, uint64_t address);
/// The operation has moved `bytes`.
void complete_bytes(Context& context, const Instr* instr, unsigned lane, Mbarrier mbarrier, uint32_t bytes);

/// The agent arrives once at the mbarrier, when the operations that the lane has given it are over.
void arrive_later(Context& context, const Instr* instr, unsigned lane, uint64_t address, Agent agent);

/// Which rows a tensor copy takes. kFourRows is gather4 or scatter4, and the wide modes are .im2col::w and ::w::128.
enum class TensorMode : uint8_t { kTile, kFourRows, kIm2col, kWide, kWide128 };

/// The `imm` of a bulk or tensor copy.
struct BulkOp {
  ptx::Space to, from;
  bool multicast = false;
  bool reduces : 1 = false;
  bool paired : 1 = false;    // .cta_group::2
  bool masked : 1 = false;    // .cp_mask
  bool is_local : 1 = false;  // its destination is in .shared::cta
  bool clears : 1 = false;    // st.bulk
  bool trimmed : 1 = false;   // .ignore_oob
  uint8_t unused : 2 = 0;
  uint8_t variant = 0, element_bytes = 0;  // of a reduction
  uint8_t rank = 0;                        // of a tensor
  TensorMode mode = TensorMode::kTile;

  /// Takes the modifiers that bulk and tensor copies share.
  static BulkOp take(Decoder& decoder);

  bool in_group() const { return to == ptx::Space::kGlobal; }
  MemoryOp reading() const;
  MemoryOp writing() const;
};

/// Where an operation that completes on an mbarrier writes. Both addresses are generic.
struct Delivery {
  uint64_t to = 0, mbarrier = 0;
  uint32_t bytes = 0;
  std::optional<uint32_t> blocks;  // the mask of a multicast
};

/// Calls `write(to)` for each block that the delivery goes to, with the destination in that block, after pointing the
/// transfer at the mbarrier for that block. Then completes the bytes there. `read` comes once, first. The operation's
/// `imm` must be a BulkOp.
void deliver(Context& context, const Instr* instr, unsigned lane, BulkTransfer& transfer, const Delivery& delivery,
             FunctionRef<void()> read, FunctionRef<void(uint64_t)> write);

/// The lanes whose copy is that of `lane`. CUTLASS has a whole warp issue each store to global memory, and copies of
/// the same bytes to the same place do not race, so they run as one.
LaneMask issuers_with(const Context& context, const Instr* instr, unsigned lane);

/// Reports an operand that is not aligned, and returns false.
bool require_alignment(Context& context, const Instr* instr, unsigned lane, Use use, uint64_t address, uint64_t bytes,
                       uint32_t alignment);

}  // namespace wg::engine
