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

/// The `imm` of a bulk or tensor copy.
struct BulkOp {
  ptx::Space to, from;
  bool multicast = false, reduces = false;
  uint8_t variant = 0, element_bytes = 0;  // of a reduction
  uint8_t rank = 0;                        // of a tensor
  bool im2col = false;

  /// Takes the modifiers that bulk and tensor copies share.
  static BulkOp take(Decoder& decoder);

  bool in_group() const { return to == ptx::Space::kGlobal; }
  MemoryOp reading() const;
  MemoryOp writing() const;
};

/// Calls `write(shift)` for each block that a copy into shared memory goes to, after pointing the transfer at that
/// block's mbarrier; `shift` takes a shared address into the block. Then completes `bytes` there. `read` comes once,
/// first.
void deliver(Context& context, const Instr* instr, unsigned lane, BulkTransfer& transfer, uint64_t mbarrier,
             std::optional<uint32_t> multicast, uint32_t bytes, FunctionRef<void()> read,
             FunctionRef<void(uint64_t)> write);

/// The lanes whose copy is that of `lane`. CUTLASS has a whole warp issue each store to global memory, and copies of
/// the same bytes to the same place do not race, so they run as one.
LaneMask issuers_with(const Context& context, const Instr* instr, unsigned lane);

/// Reports an operand that is not aligned, and returns false.
bool require_alignment(Context& context, const Instr* instr, unsigned lane, Use use, uint64_t address, uint64_t bytes,
                       uint32_t alignment);

}  // namespace wg::engine
