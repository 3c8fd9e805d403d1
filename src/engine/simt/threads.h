// The state of running threads: frames, warps, blocks and clusters.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "engine/ir/program.h"
#include "engine/simt/context.h"
#include "memory/storage.h"
#include "support/attachments.h"
#include "support/dim3.h"

namespace wg::engine {

inline constexpr CacheLine kUnwrittenLine = [] {
  CacheLine line{};
  line.bytes.fill(memory::kUnwrittenByte);
  return line;
}();

/// The registers of one function, for the lanes of a warp that reached it through one chain of calls. A lane that makes
/// the same call later joins the same frame, in its own column.
struct Frame {
  const Function* function = nullptr;
  std::vector<CacheLine> registers;
  Site sites = 0;      // of the function's first operation
  LaneMask lanes = 0;  // in it, or in its callees
  uint32_t depth = 0;
  bool recursive = false;    // some function is on its chain of calls twice
  uint32_t stack_bytes = 0;  // the least that those calls take on a GPU
  Frame* caller = nullptr;
  const Instr* call = nullptr;
  Frame* first_callee = nullptr;
  Frame* next_sibling = nullptr;
  uint32_t local_base = 0, local_top = 0, arguments = 0;  // offsets in each lane's stack
  Attachments<Frame> attached;                            // the observers'; they stay while the frame is reused

  uint8_t* base() { return reinterpret_cast<uint8_t*>(registers.data()); }
  /// The same for all operations from one place in the source.
  Site line_site(const Instr* instr) const { return sites + function->detail(instr).line_leader; }
  Site site(const Instr* instr) const { return sites + function->position(instr); }
};

enum class Wait : uint8_t {
  kReady,
  kYielded,     // it spins, and lets the others run first
  kCollective,  // for the lanes in `key`
  kAtBarrier,   // for the rest of its warp to reach a barrier
  kBarrier,     // its warp has arrived at barrier `key`
  kClusterBarrier,
};

/// Lanes of a warp that are at the same place, and so run together. While they wait, `pc` is the operation that they
/// wait in.
struct Strand {
  Frame* frame = nullptr;
  const Instr* pc = nullptr;
  LaneMask lanes = 0;
  uint32_t key = 0;
  Wait wait = Wait::kReady;
};

struct Warp {
  Block* block = nullptr;
  uint32_t index = 0;
  LaneMask launched = 0, live = 0;
  /// An observer adds itself while it wants Observer::on_operation for this warp.
  ObserverSet traced_by = 0;
  bool unsettled = false;  // a lane has parked or exited, which may release others
  uint32_t strand_count = 0;
  uint32_t long_turns = 0;
  uint32_t cluster_phase = 0;  // the phase of the cluster's barrier that its last arrival completes
  bool cluster_arrived = false;
  bool spins_on_global = false;  // as it last went round a loop that reads flags
  /// Context::polled when it last did that, and when `yield_after_poll` ended its latest turn.
  uint64_t last_polled = 0, polled_before_yield = 0;
  uint32_t matrix_commits = 0;  // its groups of wgmma operations
  uint32_t tensor_request = 0;  // the number of the TensorMemory::Request that it waits for, or 0
  int32_t extra_registers = 0;  // of each thread, beyond those that it started with
  std::unique_ptr<Frame> root;
  std::vector<CacheLine> stacks;          // interleaved
  std::array<Strand, kWarpSize> strands;  // all but the running one

  std::span<Strand> parked() { return {strands.data(), strand_count}; }
  void park(Strand strand) { strands[strand_count++] = strand; }
  void remove(uint32_t strand) { strands[strand] = strands[--strand_count]; }
  uint8_t* stack_base() { return reinterpret_cast<uint8_t*>(stacks.data()); }
  void reserve_stack(uint32_t bytes) {
    const size_t lines = size_t{(bytes + 3) / 4} * 2;
    if (stacks.size() < lines) stacks.resize(lines, kUnwrittenLine);
  }
};

/// One thread at one place.
struct Where {
  Site site = 0;
  uint32_t thread = 0;
  uint64_t block = 0;
};

/// One of a block's sixteen barriers, in its current phase.
struct Barrier {
  uint32_t arrived = 0;   // in threads, 32 for each warp
  uint32_t expected = 0;  // 0: every live warp
  uint32_t arrived_warps = 0, waiting_warps = 0;
  uint32_t votes = 0, voters = 0;  // for bar.red
  bool apart = false;              // its threads have come to different instructions
  Where first;
};

/// Threads that have met at different barriers, and have not yet met at one again.
struct Mispairing {
  Where here, other;
  bool aligned = false;
  uint32_t threads = 0;  // that were live then
};

/// Bytes that may be read, and ignored, past the end of a block's shared memory.
constexpr uint32_t kSharedSlack = 128;

/// A phase of an mbarrier that a copy has ended, and that no thread has yet seen end.
struct Landing {
  uint32_t offset = 0;
  uint32_t refused_warps = 0;
};

struct Cluster;
struct TensorMemory;

struct Block {
  static constexpr uint32_t kBarriers = 16;

  Cluster* cluster = nullptr;
  uint64_t index = 0;  // in the grid, x fastest
  Dim3 position;
  uint32_t rank = 0;
  uint32_t address_rank = 0;  // what its own shared addresses hold: `rank`, or 0 if the kernel names no other block
  Where exit;                 // of the lanes that left last
  ObserverSet watchers = 0;
  /// A watcher adds itself while it needs the block's plain accesses to `shared` only from warps that it traces.
  ObserverSet heedless = 0;
  uint32_t live_warps = 0, ready_warps = 0;  // masks
  uint32_t spun_warps = 0;                   // they sit out until the worker next comes to the cluster
  uint32_t open_barriers = 0;                // those that some warp has arrived at
  std::vector<Warp> warps;
  std::vector<CacheLine> shared;
  std::shared_ptr<TensorMemory> tensor_memory;  // null unless the kernel uses it
  std::array<Barrier, kBarriers> barriers;
  std::optional<Mispairing> mispairing;
  bool split_warp = false;             // an error has already said that the lanes of a warp were at different barriers
  std::optional<Where> failed_cancel;  // where it first saw that it could not cancel a cluster
  std::vector<Landing> landings;
  std::vector<std::pair<uint32_t, Where>> mbarriers;  // the offset of each that is valid, and who initialised it
  Attachments<Block> attached;                        // the observers'; they stay while the block's storage is reused

  uint8_t* shared_base() { return reinterpret_cast<uint8_t*>(shared.data()); }
};

/// What one worker runs as a whole. Without a cluster launch, it is one block.
struct Cluster {
  uint64_t index = 0;
  Dim3 position;
  std::vector<Block> blocks;
  uint32_t live_warps = 0, arrived_warps = 0;  // counts
  uint32_t phase = 0;                          // completions of its barrier
  uint64_t cancels_left = 0;                   // how many more clusters it may cancel
  uint64_t latest_work = 0;                    // the index of the last that it has cancelled, or its own
};

inline Where where(const Warp& warp, const Frame& frame, const Instr* instr, LaneMask lanes) {
  return {frame.site(instr), warp.index * kWarpSize + first_lane(lanes), warp.block->index};
}

inline Where where(const Warp& warp, const Strand& strand) {
  return where(warp, *strand.frame, strand.pc, strand.lanes);
}

inline Where where(const Context& context, const Instr* instr, LaneMask lanes) {
  return where(*context.warp, *context.frame, instr, lanes);
}

/// Ends the running strand, whose lanes the caller has parked or ended.
inline const Instr* leave_strand(Context& context, const Instr* instr) {
  context.lanes = 0;
  context.limit = nullptr;
  return instr;
}

/// The warp sits out from the end of this operation until its worker next comes to the cluster.
inline void yield_turn(Context& context) {
  context.block->spun_warps |= lane_bit(context.warp->index);
  context.fuel = 0;
  context.limit = nullptr;
}

/// Notes that the running lanes have read a flag, so that a loop which keeps reading it counts as a spin.
inline void note_poll(Context& context, uint64_t address, bool global) {
  context.polled = ((context.polled & ~uint64_t{1}) * 31 + address * 2 + 2) | (context.polled & 1) | (global ? 1 : 0);
}

/// Points a context at a frame's registers.
inline void enter(Context& context, Frame& frame) {
  context.frame = &frame;
  context.bases = {frame.base(), reinterpret_cast<uint8_t*>(const_cast<CacheLine*>(frame.function->constants.data()))};
}

}  // namespace wg::engine
