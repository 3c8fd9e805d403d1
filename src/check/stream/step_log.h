// Gathers one worker's part of Footprint::steps.
#pragma once

#include <unordered_map>
#include <vector>

#include "check/common/footprint.h"
#include "check/common/spans.h"
#include "engine/simt/events.h"

namespace wg::check {

/// A step that would tell the replay nothing new is left out, so that a loop which waits does not fill the log.
class StepLog {
 public:
  explicit StepLog(bool wanted) : open_(wanted) {}

  /// False if it was not wanted, or has given up.
  bool is_open() const { return open_; }
  bool has_given_up() const { return has_given_up_; }
  /// Call it for a flag's write before the data moves, and for its read afterwards.
  void add(Footprint::Step::Kind kind, const engine::Context& context, const engine::Access& access);
  /// One of system scope.
  void fence(const engine::Warp& warp, engine::Order order);
  void sync_warp(const engine::Warp& warp) { state_of(warp).has_synced = true; }
  void publish(const engine::Warp& warp);
  void catch_up(const engine::Warp& warp);
  void barrier(const engine::Block& block);
  void end_cluster(const engine::Block& block) { clusters_.erase(block.cluster->index); }
  const std::vector<Footprint::Step>& steps() const { return steps_; }

 private:
  struct WarpState {
    bool has_news = false;    // it has done something since it last published
    bool has_synced = false;  // its lanes have met since its last access, other than a read of a flag
    uint32_t caught_up = 0;   // with this many of the cluster's publications
    /// Its reads of flags since it last did anything else. A spin only brings those up to date.
    std::vector<size_t> polls;
  };

  struct ClusterState {
    std::vector<WarpState> warps;
    uint32_t publications = 0;
  };

  ClusterState& state_of(const engine::Block& block);
  WarpState& state_of(const engine::Warp& warp);
  Footprint::Step step_of(Footprint::Step::Kind kind, const engine::Warp& warp);
  bool repeats_poll(WarpState& warp, const Footprint::Step& step);
  /// Call it last: it may give up, which drops every state.
  void check_room();

  bool open_, has_given_up_ = false;
  uint64_t time_ = 0;
  std::vector<Footprint::Step> steps_;
  std::unordered_map<uint64_t, ClusterState> clusters_;  // those that are running
};

}  // namespace wg::check
