// Where each access of a cluster stands among its flags, and beside griddepcontrol. See Footprint::Phase.
//
// What a warp has heard is known when it makes an access. Whether a flag will follow the access is not, so the access
// is held back until the cluster ends. Its place among the held accesses serves as its time:
//
//   data[i] = x;               // held
//   __syncthreads();           // every warp has *published* its accesses so far
//   if (threadIdx.x == 0) {
//     __threadfence();         // they are *fenced*
//     *flag = 1;               // this warp's own accesses, and all published ones, are *signalled*
//   }
//   more[i] = y;               // no flag follows, so this one is late
//
// It errs only towards more order. Any barrier, mbarrier or strong access counts as reaching the whole cluster, and any
// warp's fence as everyone's. The race check has the exact model, but its state ends with the launch.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "check/stream/footprint_recorder.h"

namespace wg::check {

class ClusterPhases {
 public:
  void reset(uint32_t blocks, uint32_t warps_per_block);

  /// The phase of an access that the warp makes now, if it is released.
  Footprint::Phase phase_of(const engine::Warp& warp) const { return warps_[index_of(warp)].phase; }
  /// Keeps an access until `flush`.
  void hold(const engine::Warp& warp, const Footprint::Touch& what, const engine::Access& access, const Spans& spans);
  size_t held() const { return held_spans_; }
  /// Whether nothing that comes later can change what is recorded of them.
  bool has_released_all() const {
    return std::ranges::all_of(warps_, [&](const WarpState& warp) { return warp.released == held_.size(); });
  }
  /// Records the held accesses. Unless the cluster has `ended`, a flag may still follow, so all count as released.
  void flush(FootprintRecorder& recorder, bool ended);

  void read_flag(const engine::Warp& warp);
  void write_flag(const engine::Warp& warp);
  void fence(engine::Scope scope);
  void wait_for_primary(const engine::Warp& warp);
  void launch_dependents(const engine::Warp& warp);

  /// If not, the two below do nothing.
  bool has_anything_to_pass() const { return !held_.empty() || heard_ || waited_; }
  /// Other warps may come after what this one has done so far.
  void publish(const engine::Warp& warp);
  /// It may come after what the others have done so far.
  void catch_up(const engine::Warp& warp);

  bool fenced_system() const { return fenced_system_; }
  /// Whether every block let its dependents start before anything could have made it wait for its own primary.
  bool triggered_unordered() const { return untriggered_blocks_ == 0; }

 private:
  /// The three numbers count held accesses.
  struct WarpState {
    Footprint::Phase phase{.unheard = true, .unwaited = true};
    size_t published = 0, signalled = 0, released = 0;
  };

  struct Held {
    Footprint::Touch what;
    memory::Address start = 0;
    uint32_t warp = 0;
    uint32_t lane_bytes = 0;
    engine::LaneMask lanes = 0;  // 0 for one run of bytes from `start`; else it has the next of `scattered_`
  };

  struct Scattered {
    Spans::Offsets offsets;
    DenseBits::Extent allocation;
  };

  uint32_t index_of(const engine::Warp& warp) const { return warp.block->rank * warps_per_block_ + warp.index; }
  void signal(WarpState& warp, size_t until) const;

  std::vector<WarpState> warps_;
  std::vector<Held> held_;
  std::vector<Scattered> scattered_;
  size_t held_spans_ = 0;
  uint32_t warps_per_block_ = 0;
  uint32_t untriggered_blocks_ = 0;  // a mask of ranks
  size_t fenced_ = 0;
  bool news_ = false;  // something was published or fenced since the last flag
  bool heard_ = false, waited_ = false, fenced_system_ = false;
};

}  // namespace wg::check
