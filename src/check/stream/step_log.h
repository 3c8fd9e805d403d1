// Gathers one worker's part of Footprint::steps.
#pragma once

#include <unordered_map>
#include <vector>

#include "check/common/footprint.h"
#include "check/common/spans.h"
#include "engine/simt/events.h"

namespace wg::check {

class StepLog {
 public:
  explicit StepLog(bool wanted) : open_(wanted) {}

  /// False if it was not wanted, or has given up.
  bool is_open() const { return open_; }
  /// Call it for a flag's write before the data moves, and for its read afterwards.
  void add(Footprint::Step::Kind kind, const engine::Context& context, const engine::Access& access);
  const std::vector<Footprint::Step>& steps() const { return steps_; }

 private:
  bool open_;
  uint64_t time_ = 0;
  std::vector<Footprint::Step> steps_;
  /// For each cluster, the reads of flags since it last did anything else. A spin only brings those up to date.
  std::unordered_map<uint32_t, std::vector<size_t>> polls_;
};

}  // namespace wg::check
