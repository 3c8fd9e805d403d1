// A graph as it runs: a copy of its nodes, in an order that keeps their dependencies.
#pragma once

#include <optional>
#include <vector>

#include "device/graph/graph.h"
#include "device/model/work.h"

namespace wg::device {

struct Steps;

struct Step {
  Handle node = nullptr;
  Work work;
  binary::HostStack stack;
  std::vector<size_t> dependencies;
  std::vector<EdgeData> edges;  // one for each dependency
  std::vector<Steps> inner;     // a child graph, or the bodies of a conditional node
  bool enabled = true;
  size_t lane = 0;  // the first that it needs, if it is part of a body: see queue/reservation.h

  /// How many lanes it needs.
  size_t width() const;
  /// Calls `visit` for it and for every step inside it.
  void for_each(FunctionRef<void(const Step&)> visit) const;
};

struct Steps {
  /// Throws kInvalidValue if the graph has a cycle.
  explicit Steps(const Graph& graph);

  std::vector<Step> all;      // as the graph's nodes
  std::vector<size_t> order;  // dependencies first
  std::vector<std::shared_ptr<UserObject>> user_objects;
  size_t width = 0;  // in lanes

 private:
  void assign_lanes();
};

/// Where a step stands in one run of its graph.
struct Placed {
  check::StreamClock start, end;
  std::optional<check::CommandStamp> kernel;
};

/// Adds the step's dependencies to `clock`, and returns those that it may overlap with all the same.
std::vector<check::Overlap> follow(const Step& step, const std::vector<Placed>& placed, check::StreamClock& clock);

/// For a step with no graph inside it. Returns the stamp of a kernel.
std::optional<check::CommandStamp> enqueue_plain(Submission& submission, const Step& step,
                                                 std::vector<check::Overlap> overlaps);

}  // namespace wg::device
