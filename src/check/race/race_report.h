// A race as the shadow found it, and the words for it.
#pragma once

#include "check/common/launch_findings.h"

namespace wg::check {

struct Race {
  /// What the record says is missing. Of several races between two lines, the later reason is the one to fix.
  enum class Reason : uint8_t {
    // Warnings.
    kUnfencedRefill,     // a bulk copy overwrites shared memory with no proxy fence
    kLockstep,           // volatile accesses of one warp
    kReadInStep,         // a lane overwrites what its block's one warp loaded straight after a barrier
    kVolatileFlag,       // volatile shared memory, in a kernel that waits on volatile flags
    kSampled,            // a volatile read of what atomics keep up to date
    kLastBlock,          // the later thread has drawn a number from a counter, with no fence after it
    kCacheAfterAcquire,  // as kStaleCache, but the write was acquired from another block
    // Errors.
    kUnorderedSum,  // two floating-point atomic additions, under --deterministic
    kOtherLane,
    kLostUpdate,  // lanes of one warp all read a volatile word, and all write it
    kOtherWarp,
    kOtherBlock,
    kNoRelease,  // between blocks of a kernel that does use flags
    kNoAcquire,  // the later thread has read the flag, with no fence after it
    kOtherGrid,  // of the family
    kParent,     // the earlier access is by the grid that launched the later one's
    kNarrowScope,
    kStaleCache,  // the later access goes through the read-only cache
    kBeforeCopy,  // the later access is the copy that the earlier one should have waited for
    kInFlight,    // the earlier access is asynchronous
    kNoProxyFence,
  };

  struct Side {
    engine::Where where;
    engine::Use use = engine::Use::kRead;
    engine::Agent agent = engine::Agent::kThread;
    bool strong = false;
    engine::Scope scope = engine::Scope::kSystem;
    bool is_volatile = false;
    const engine::LaunchSpec* other_grid = nullptr;  // if it is not of the running launch
  };

  Side earlier, later;  // in this run
  uint64_t offset = 0;  // in the variable or allocation
  uint32_t bytes = 0;   // of the later access; 0 for a bulk operation
  const engine::SharedVariable* variable = nullptr;
  const memory::Allocation* allocation = nullptr;
  Reason reason = Reason::kOtherWarp;
  /// Both lie between the same two barriers, and every thread comes to the later one first.
  bool reversed = false;
  bool converged = false;                // the whole warp makes the later access, so __syncwarp() can stand before it
  const engine::Frame* frame = nullptr;  // the running one, if threads of one block made both accesses in it
  uint64_t count = 0;

  bool warns() const { return reason < Reason::kUnorderedSum; }
};

report::Finding describe_race(const LaunchFindings& findings, const Race& race);
void report_race(LaunchFindings& findings, const Race& race);
/// An access to the shared memory of another block, which may have exited by then.
void report_early_exit(LaunchFindings& findings, engine::Where access, engine::Use use, engine::Where exit);
/// A bulk store that may still be reading the shared memory of its block when that exits.
void report_abandoned_store(LaunchFindings& findings, engine::Where store, engine::Where exit);

}  // namespace wg::check
