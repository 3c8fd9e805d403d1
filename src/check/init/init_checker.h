// Follows undefined values through registers and memory.
//
// Reading memory that nobody has written is no bug by itself. Kernels copy structs with their padding, load wider than
// they need, and push the unwritten tail of a tile through a matrix product whose rows they then drop. So, as in Seward
// and Nethercote, "Using Valgrind to detect undefined value errors with bit-precision" (2005), every bit has a shadow
// bit that says whether it is undefined, and operations carry those along. A finding comes only where such a value has
// an effect: it is used as an address, is printed, makes a thread skip a write (skipped_writes.h), or reaches the host
// (escapes.h).
//
//     __shared__ float tile[64];           // starts undefined
//     if (t < n) tile[t] = in[t];          // defines the first n
//     __syncthreads();
//     out[t] = tile[t] * 2;                // for t >= n: garbage, computed from undefined bits, and no finding yet
//
// Copying `out[0]` to `out[n - 1]` to the host is silent. Copying more is an error, which shows the load, the
// multiplication and the store: each undefined word also has an origin, a number that stands for that path (origins.h).
//
// Each operation declares a Flow, a rule for how its results' bits depend on its sources' (data_flow.h). After a branch
// on an undefined predicate, all that either side writes is undefined. Memory's shadow is in definedness.h, and costs
// nothing for a page that is wholly defined or wholly unwritten.
//
// A warp runs at full speed until a load brings it an undefined bit. It is then traced, operation by operation, until
// its registers are clean again.
//
// A change here must keep three things true:
// - A warp that is not traced has no undefined bit in any register. Whoever taints a register calls `trace`.
// - A copy is never a use, and never changes an origin into a computed one.
// - The shadow of global memory stays true in launches and blocks that are not checked: what they write is defined.
//
// The race check shares the shadow. It marks bytes that two unordered stores left with different values, and whoever
// reads them reports that race.
#pragma once

#include <array>
#include <map>
#include <shared_mutex>
#include <vector>

#include "check/common/checked_launch.h"
#include "check/init/data_flow.h"
#include "check/init/shadowed_access.h"
#include "check/init/skipped_writes.h"
#include "check/init/tensor_shadow.h"

namespace wg::check {

inline constexpr const char* kPassedToRuntime = "is passed to a child grid or the device runtime";

class InitChecker;

/// The init check's state for one block.
struct InitBlock {
  /// Lanes between a branch on an undefined predicate and the place where it rejoins.
  struct TaintedBranch {
    const engine::Frame* frame;
    const engine::BranchRegion* region;
    engine::LaneMask lanes;
    Origin origin;
    uint32_t turns = 0, idle_turns = 0;  // if it ends a loop: how often that has gone round, and only polled
  };

  struct Warp {
    FlatShadow stacks;
    std::vector<TaintedBranch> tainted_branches;
  };

  InitChecker* checker = nullptr;
  bool followed = false;  // if not, only what the block writes to global memory matters
  FlatShadow shared;
  TensorShadow tensor_memory;
  uint32_t defined_until = 0;  // all shared memory before this offset is defined
  std::vector<Warp> warps;

  bool is_all_defined() const { return defined_until >= shared.size(); }
};

/// What outlives launches.
struct InitProcess {
  Origins origins;
  /// Held while copies use the shadows, and while a launch frees parts of them.
  std::shared_mutex shadows;
};

inline InitProcess& init_state_of(const CheckedProcess& process) { return *process.attached.find<InitProcess>(); }

inline bool keeps_definedness(const CheckedProcess& process) {
  return process.options.checks.init || process.options.checks.race;
}

/// One worker's part. With the init check off, loads taint nothing and only conflicting bytes are noticed.
class InitChecker final : public engine::Observer {
 public:
  explicit InitChecker(CheckedLaunch& launch);

  /// The one that watches a running block.
  static InitChecker& of(const engine::Block& block) { return *state_of(block).checker; }

  /// For the race check: two unordered stores, at these sites, have left different values in these bytes of the access.
  /// `describe` gives the finding for whoever reads them.
  void mark_conflict(const engine::Access& access, uint32_t offset, uint32_t bytes, engine::Site earlier,
                     engine::Site later, FunctionRef<report::Finding()> describe);

  /// At the end of a time slice, with no worker running and no copy under way.
  void pause();
  /// The ranges of host-visible allocations, by their base, into which undefined bytes were stored.
  const std::map<memory::Address, std::pair<uint64_t, uint64_t>>& exposed() const { return exposed_; }

 private:
  /// The memory of one access.
  struct Target : ShadowedAccess {
    InitBlock* owner;
  };

  static InitBlock& state_of(const engine::Block& block) { return *block.attached.find<InitBlock>(); }

  // In init_memory.cpp.
  bool on_block_start(engine::Block& block) override;
  void on_barrier_complete(engine::Block& block, uint32_t barrier) override;
  void on_access(engine::Context& context, const engine::Access& access) override;
  void on_staging(uint32_t bytes) override;
  void on_staged_excess(engine::Context& context, const engine::Instr* instr, uint32_t at, uint32_t bytes) override;
  bool follows_staged_bytes() const override { return staged_origin_ != 0; }
  void on_tensor_access(engine::Context& context, const engine::TensorAccess& access) override;
  void follow_access(engine::Context& context, const engine::Access& access, InitBlock* owner);
  Definedness& definedness_of(memory::Allocation& allocation);
  void write(const Target& target, unsigned lane, uint32_t offset, uint32_t bytes, Undefined value);
  /// Reads the shadow, as a use by the running operation: it gives never-written bytes their origin, and reports
  /// conflicting ones.
  Undefined take(const engine::Context& context, const Target& target, unsigned lane, uint32_t offset, uint32_t bytes);
  void load(engine::Context& context, const Target& target);
  void store(engine::Context& context, const Target& target, InitBlock::Warp& warp);
  void move_staged(const engine::Context& context, const Target& target);
  /// The origin of the undefined predicate that decides whether the lane does this at all, or 0.
  Origin control_of(const engine::Context& context, const InitBlock::Warp& warp, const engine::Instr* instr,
                    unsigned lane) const;
  engine::LaneMask controlled_lanes(const engine::Context& context, const InitBlock::Warp& warp,
                                    const engine::Instr* instr) const;

  // In init_registers.cpp.
  void on_frame(engine::Warp& warp, engine::Frame& frame, engine::LaneMask lanes) override;
  void on_stack_growth(engine::Context& context, uint32_t from) override;
  void on_operation(engine::Context& context, const engine::Instr& instr, const engine::Detail& detail,
                    engine::Site site) override;
  void on_unspecified(engine::Context& context, engine::Site site, engine::Row row, engine::LaneMask lanes,
                      const char* source) override;
  void on_row_copy(engine::Frame& to, engine::Row to_row, engine::Frame& from, engine::Row from_row,
                   engine::LaneMask lanes) override;
  /// A barrier that reduces its threads' predicates is complete.
  void follow_block_vote(engine::Block& block, uint32_t barrier);
  void follow_effect(const engine::Context& context, InitBlock::Warp& warp, const engine::Instr& instr,
                     const engine::Detail& detail, engine::Site site);
  /// A branch whose condition is undefined in some lanes.
  void follow_branch(const engine::Context& context, InitBlock::Warp& warp, const engine::Instr& instr,
                     const engine::Detail& detail, engine::Site site);
  void count_turn(const engine::Context& context, InitBlock::TaintedBranch& loop, engine::Site site);
  static void rejoin(const engine::Context& context, InitBlock::Warp& warp, const engine::Detail& detail,
                     engine::Site site);
  void report_use(engine::Where where, Origin origin, const char* role, std::string_view use, uint64_t count);
  void trace(engine::Context& context) const;
  bool traces(const engine::Warp& warp) const { return (warp.traced_by & self()) != 0; }
  static void undefine_stack(FlatShadow& stacks, uint32_t from, uint32_t to, engine::LaneMask lanes);

  const CheckedLaunch& launch_;
  OriginCache origins_;
  DataFlow flow_;
  LaunchFindings& findings_;
  const bool follows_, strict_, reports_reads_;
  std::array<std::pair<uint64_t, Definedness*>, 16> recent_{};
  std::vector<std::pair<Definedness*, uint64_t>> split_pages_;
  std::map<memory::Address, std::pair<uint64_t, uint64_t>> exposed_;
  FlatShadow staged_;
  uint32_t staged_bytes_ = 0;
  Origin staged_origin_ = 0;  // 0 while `staged_` is not in use
  uint32_t clean_operations_ = 0;
  std::map<engine::Site, WritingSides> writing_sides_;  // of the branches that were undefined

  /// The running operation's guard, where it is undefined.
  struct {
    const engine::Instr* instr = nullptr;
    engine::LaneMask lanes = 0;
    Origin origin = 0;
  } guard_;
};

}  // namespace wg::check
