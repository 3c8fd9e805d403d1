// A kernel and the functions that it can reach, assembled and ready to run.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/ir/listing.h"
#include "engine/ir/sites.h"

namespace wg::engine {

struct DebugMap;

struct alignas(64) CacheLine {
  std::array<uint8_t, 64> bytes;
};

/// What lies between a conditional branch and the point where its two sides meet again.
struct BranchRegion {
  uint32_t rejoin = 0;  // the size of the code if they meet only by leaving the function
  std::vector<uint32_t> operations;
  std::vector<Row> written;
};

/// The code is ordered so that only loops branch backwards, each from its last operation. Always running the lanes that
/// are furthest behind then makes them meet wherever they can.
struct Function {
  uint32_t index = 0;  // in the program
  std::string name;
  std::vector<Instr> code;
  std::vector<Detail> details;
  std::vector<Row> rows;
  /// For each of `rows`, the PTX register that it holds there. A guard's follows the operation's sources.
  std::vector<uint32_t> values;
  std::vector<CacheLine> constants;
  std::vector<std::vector<uint32_t>> tables;
  std::deque<std::string> refusals;  // messages of the operations that stand for unsupported statements
  std::vector<std::pair<Row, uint32_t>>
      unset;                // registers that can be read before they are written, and the first operation to read each
  uint32_t invariants = 0;  // the operations at the start of a kernel that passes/invariants.h has moved there
  uint32_t register_bytes = 0;
  uint32_t local_bytes = 0, local_alignment = 1;
  uint32_t least_stack_bytes = 0;  // the part of those that a GPU keeps on its stack too
  std::shared_ptr<const SourceMap> source;
  std::shared_ptr<const DebugMap> debug_map;  // null unless a debugger wants it

  uint32_t position(const Instr* instr) const { return static_cast<uint32_t>(instr - code.data()); }
  const Detail& detail(const Instr* instr) const { return details[position(instr)]; }
  /// Whether control can get from one operation to a later one without a backward branch.
  bool leads_forward(uint32_t from, uint32_t to) const;
  /// Thread-safe.
  const BranchRegion& region(uint32_t branch) const;

 private:
  mutable std::mutex mutex_;
  mutable std::unordered_map<uint32_t, BranchRegion> regions_;
};

struct SharedVariable {
  std::string name;
  uint32_t offset = 0, size = 0;
  bool dynamic = false;  // the launch adds to its size
};

/// The variable that holds the byte at `offset`, or null.
inline const SharedVariable* variable_at(std::span<const SharedVariable> variables, uint32_t offset) {
  for (size_t i = variables.size(); i-- > 0;) {
    if (offset - variables[i].offset < variables[i].size) return &variables[i];
  }
  return nullptr;
}

struct Program {
  std::deque<Function> functions;  // the kernel is first
  std::unordered_map<uint64_t, const Function*> by_address;
  std::vector<SharedVariable> shared;  // in ascending order; tag t names shared[t - 1]
  Effects effects;                     // of all its operations
  bool debug = false;                  // built with -G
  bool names_blocks = false;           // see Linkage::names_blocks

  /// For each write that may be to global memory and not to a variable: the parameters of which its address is one plus
  /// an offset, as in Provenance. None if some write goes through another pointer.
  std::optional<std::vector<uint64_t>> written_parameters = std::vector<uint64_t>();
  /// A launch has shown that such an offset leads into another allocation.
  mutable std::atomic<bool> wrote_elsewhere = false;

  /// Whether it reads flags, so that its blocks may wait for each other.
  bool polls() const { return effects.has(effect::kPolls); }

  /// The first site of `callee` when it is called from `call`. Thread-safe.
  Site sites_for(const Function& callee, Site call) const;

 private:
  mutable std::mutex mutex_;
  mutable std::map<std::pair<Site, uint32_t>, Site> sites_;
};

}  // namespace wg::engine
