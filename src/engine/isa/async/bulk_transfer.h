// Asynchronous operations that move many pieces of memory on behalf of one lane.
//
// The data moves when the instruction is issued. A correct program cannot tell, and the race check finds every access
// that is not ordered after a wait for the operation, whatever it happened to read.
#pragma once

#include <cstdint>
#include <span>

#include "engine/simt/access.h"

namespace wg::engine {

/// Stands for a piece that is left out: it is read as zeroes, and not written.
constexpr uint64_t kNoPiece = UINT64_MAX;

/// One asynchronous operation. Its data passes through the worker's staging buffer.
class BulkTransfer {
 public:
  /// The buffer starts as `bytes` zeroes.
  BulkTransfer(Context& context, const Instr* instr, LaneMask issuers, uint32_t bytes);

  uint8_t* staged() const { return context_.worker->staging.data(); }

  /// Piece p has `bytes` bytes at the generic address `addresses[p]`, and at `staged_at + p * bytes` in the buffer.
  /// `op` gives the space and the agent, and for a write whether it is an atomic reduction.
  void read(MemoryOp op, std::span<const uint64_t> addresses, uint32_t bytes, uint32_t staged_at = 0);
  void write(MemoryOp op, std::span<const uint64_t> addresses, uint32_t bytes, uint32_t staged_at = 0);

  /// Whether an observer follows some of the staged bytes, and so must see each piece go to its own place.
  bool is_followed() const;

  Mbarrier mbarrier{};  // for Agent::kMbarrier

 private:
  void move(MemoryOp op, std::span<const uint64_t> addresses, uint32_t bytes, uint32_t staged_at);
  /// Libraries round the length of an array up to 16 bytes for a copy, but not for its allocation. This reads the
  /// pieces that overhang by no more than that, and returns which they were.
  LaneMask read_overhangs(const Access& access, const uint64_t* addresses, LaneMask pieces, uint32_t alignment);

  Context& context_;
  const Instr* instr_;
  LaneMask issuers_;
};

}  // namespace wg::engine
