// A block's tensor memory (PTX ISA, "Tensor Memory"), and what observers are told of it.
//
// It has 512 columns of 128 cells. Nothing points into it: an instruction names whole rectangles, and a warp reaches
// only its own quarter of the lanes. So it is kept as strips, each the 32 cells of one column in one quarter, which are
// laid out like the row of a register.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "engine/ir/agents.h"
#include "engine/ir/memory_op.h"
#include "engine/simt/threads.h"
#include "support/function_ref.h"

namespace wg::engine {

struct TensorCell {
  uint32_t quarter, column, lane;  // the lane counts within the quarter
};

struct TensorMemory {
  static constexpr uint32_t kQuarters = 4, kColumns = 512;
  /// Columns are allocated in units of this many.
  static constexpr uint32_t kUnit = 32, kUnits = kColumns / kUnit;

  struct alignas(64) Strip : std::array<uint32_t, kWarpSize> {};

  struct Unit {
    bool is_live = false;
    std::optional<Where> allocated, freed;  // the latest
  };

  /// An allocation or a deallocation that the block's peer must make too.
  struct Request {
    bool frees = false;
    uint32_t first = 0, count = 0;
    Where where;
    bool is_granted = false;
  };

  /// All that a new block starts afresh.
  struct Bookkeeping {
    std::array<Unit, kUnits> units;
    uint32_t group = 0;  // the .cta_group of its instructions so far
    std::optional<Request> latest_allocation;
    std::optional<Where> relinquished;
    uint32_t request_count = 0;
    std::array<Request, 2> requests;  // by the parity of their number, since a peer is at most one behind
  };

  uint32_t& at(TensorCell cell) { return strips[cell.quarter][cell.column][cell.lane]; }

  std::array<std::array<Strip, kColumns>, kQuarters> strips;
  Bookkeeping books;
};

/// Some lanes of one quarter, in the columns from `first` up to `end`.
struct TensorArea {
  uint32_t quarter = 0;
  LaneMask lanes = 0;
  uint32_t first = 0, end = 0;
  Use use = Use::kRead;  // kAtomic: each cell's new value is computed from its old one
};

/// What an observer attaches to some bits of a word. The engine only passes it on. No bits, no mark.
struct Mark {
  uint32_t bits = 0, origin = 0;
};

/// Where an observer keeps its marks.
class MarkStore {
 public:
  virtual Mark in_register(Row row, unsigned lane) = 0;
  /// The bytes lie in one word of what the operation has staged from shared memory.
  virtual Mark in_staged(uint32_t offset, uint32_t bytes) = 0;
  virtual Mark in_cell(TensorCell cell) = 0;
  /// That of a word which is computed from both.
  virtual Mark mix(Mark a, Mark b) = 0;
  /// Takes the marks off all that the operation overwrites. It comes before the first `mark_cell`.
  virtual void clear_written() = 0;
  virtual void mark_cell(TensorCell cell, Mark mark) = 0;
  virtual void mark_register(Row row, unsigned lane, Mark mark) = 0;

 protected:
  ~MarkStore() = default;
};

enum class TensorAction : uint8_t { kAllocate, kFree, kLoad, kStore, kCopy, kShift, kProduct };

/// What one operation does to the tensor memory of one block. Its areas are all allocated.
struct TensorAccess {
  const Instr* instr;
  TensorAction action;
  Agent agent;
  Block* owner;
  LaneMask issuers;
  std::span<const TensorArea> areas;
  std::span<const Row> stored;
  bool reads_staged = false;
  /// Products that add to one accumulator, in one shape and kind, have the same.
  uint64_t chain = 0;
  /// Moves marks as the operation moves data. It is slow, and needless if nothing that is read has one.
  FunctionRef<void(MarkStore&)> follow = kNoFlow;

  static constexpr auto kNoFlow = [](MarkStore& /*marks*/) {};
};

/// A product of finite matrices is about to leave an infinity in a cell.
struct TensorOverflow {
  const Instr* instr;
  LaneMask issuers;
  Block* owner;
  TensorCell cell;
  ptx::Type type;
  bool is_negative;
};

}  // namespace wg::engine
