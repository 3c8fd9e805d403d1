// Tells a wait that can never end from a kernel that is only slow.
//
// The probe steps each resident cluster alone. The cluster is stuck if it changes no value in global memory and comes
// back to a state that it has been in. The state is its program counters, barriers, shared and local memory, and the
// registers that can influence what the loop does; a counter of attempts or a back-off timer is left out. A loop whose
// exit depends on a counter or on the clock never repeats a state, so it is never called stuck.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "engine/run/scheduler.h"

namespace wg::engine {

class StallProbe final : public Observer {
 public:
  using Schedulers = std::vector<std::unique_ptr<Scheduler>>;

  StallProbe()
      : Observer(EventMask{Event::kStepEnd, Event::kProgress, Event::kAfterAssertion}.with_contended_accesses()) {}

  /// Whether every resident cluster is stuck. Each is given up to `rounds` turns to repeat itself.
  bool all_stuck(const Schedulers& schedulers, uint32_t rounds);

  // What the last successful probe saw.
  bool polls_host_memory() const { return polls_host_; }
  bool polls_global_memory() const { return polls_global_; }
  const std::vector<const memory::Allocation*>& polled_shared_memory() const { return polled_shared_; }
  Deadlock describe(const ClusterQueue& queue) const;

 private:
  /// What has run of one function during the probe, and which of its registers matter for that.
  struct Slice {
    std::vector<bool> executed;
    std::vector<uint32_t> operations;
    std::vector<bool> relevant;
    bool stale = false;
  };

  struct Poll {
    Site site = 0;
    std::string waits_for;
    bool strong = false;
    const memory::Allocation* allocation = nullptr;
    uint64_t offset = 0;
  };

  void on_access(Context& context, const Access& access) override;
  void on_step_end(const Context& context, const Frame& frame, const Instr* instr, LaneMask active) override;
  void on_blocked(const Context& context, const Instr* instr, FunctionRef<std::string()> on_what) override;
  void on_heap_change() override { changed_ = true; }

  bool is_stuck(Scheduler& scheduler, Cluster& cluster, uint32_t rounds);
  static void find_relevant(const Function& function, Slice& slice);
  uint64_t digest(Cluster& cluster) const;

  std::unordered_map<const Function*, Slice> slices_;
  std::map<std::tuple<const Warp*, Site, uint32_t>, std::array<uint64_t, kWarpSize>> written_;
  std::vector<std::pair<const uint8_t*, std::vector<uint8_t>>> overwritten_;
  std::map<std::pair<const Warp*, unsigned>, Poll> polls_;
  std::vector<const memory::Allocation*> polled_shared_;
  bool changed_ = false, reads_clock_ = false, polls_host_ = false, polls_global_ = false;
};

}  // namespace wg::engine
