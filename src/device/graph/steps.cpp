#include "device/graph/steps.h"

#include <algorithm>
#include <unordered_map>

#include "device/queue/events.h"
#include "device/queue/host_functions.h"
#include "device/queue/launch.h"
#include "device/queue/routine_task.h"
#include "device/queue/stream_memory.h"
#include "device/queue/submit.h"
#include "device/queue/transfer.h"

namespace wg::device {
namespace {

// The bytes of a CUgraphEdgeData that name the port of the earlier node, and the values that CUDA 12.3 gave them.
constexpr size_t kFromPort = 0;
constexpr uint8_t kPortProgrammatic = 1, kPortLaunchCompletion = 2;

}  // namespace

size_t Step::width() const {
  size_t widest = 1;
  for (const Steps& steps : inner) widest = std::max(widest, steps.width);
  return widest;
}

void Step::for_each(FunctionRef<void(const Step&)> visit) const {
  visit(*this);
  for (const Steps& steps : inner) {
    for (const Step& step : steps.all) step.for_each(visit);
  }
}

Steps::Steps(const Graph& graph) {
  std::unordered_map<const Node*, size_t> positions;
  for (const Node* node : graph.nodes) positions.emplace(node, positions.size());
  std::vector<size_t> unmet;
  for (const Node* node : graph.nodes) {
    Step& step = all.emplace_back(Step{.node = node->handle(), .work = node->work, .stack = node->stack});
    for (const Node::Edge& edge : node->dependencies) {
      step.dependencies.push_back(positions[edge.node]);
      step.edges.push_back(edge.data);
    }
    for (const Graph* inner : graphs_in(node->work)) step.inner.emplace_back(*inner);
    if (auto* child = std::get_if<ChildWork>(&step.work)) child->graph = nullptr;
    unmet.push_back(step.dependencies.size());
    if (unmet.back() == 0) order.push_back(unmet.size() - 1);
  }
  for (size_t next = 0; next < order.size(); ++next) {
    for (const Node::Edge& edge : graph.nodes[order[next]]->dependents) {
      if (--unmet[positions[edge.node]] == 0) order.push_back(positions[edge.node]);
    }
  }
  require(order.size() == all.size(), "the graph's dependencies form a cycle");
  for (const auto& [object, count] : graph.user_objects) user_objects.push_back(object);
  assign_lanes();
}

/// Cuts the graph into paths, each of which gets as many lanes as its widest step needs.
void Steps::assign_lanes() {
  std::vector<size_t> path_of(all.size()), last_of_path, widths;
  for (const size_t index : order) {
    const Step& step = all[index];
    size_t path = widths.size();
    for (size_t edge = 0; edge < step.dependencies.size(); ++edge) {
      const size_t before = step.dependencies[edge];
      if (step.edges[edge][kFromPort] != kPortLaunchCompletion && last_of_path[path_of[before]] == before)
        path = path_of[before];
    }
    widths.resize(std::max(widths.size(), path + 1));
    last_of_path.resize(widths.size());
    widths[path] = std::max(widths[path], step.width());
    last_of_path[path_of[index] = path] = index;
  }
  std::vector<size_t> first_lanes;
  first_lanes.reserve(widths.size());
  for (const size_t lanes : widths) first_lanes.push_back(std::exchange(width, width + lanes));
  for (size_t index = 0; index < all.size(); ++index) all[index].lane = first_lanes[path_of[index]];
}

std::vector<check::Overlap> follow(const Step& step, const std::vector<Placed>& placed, check::StreamClock& clock) {
  const auto* kernel = std::get_if<KernelWork>(&step.work);
  std::vector<const Placed*> primaries;
  for (size_t index = 0; index < step.dependencies.size(); ++index) {
    const Placed& before = placed[step.dependencies[index]];
    const uint8_t port = step.edges[index][kFromPort];
    // A captured launch has the attribute in place of the edge's data.
    const bool early =
        kernel != nullptr && (port == kPortProgrammatic || (index == 0 && may_start_early(kernel->config)));
    if (port == kPortLaunchCompletion) {
      clock.join(before.start);
    } else if (early && before.kernel) {
      primaries.push_back(&before);
    } else {
      clock.join(before.end);
    }
  }
  std::vector<check::Overlap> overlaps;
  for (const Placed* primary : primaries) {
    if (primary->kernel && !clock.covers(*primary->kernel)) overlaps.push_back({*primary->kernel, clock});
  }
  for (const Placed* primary : primaries) clock.join(primary->end);
  return overlaps;
}

std::optional<check::CommandStamp> enqueue_plain(Submission& submission, const Step& step,
                                                 std::vector<check::Overlap> overlaps) {
  if (!step.enabled) return std::nullopt;
  if (const auto* kernel = std::get_if<KernelWork>(&step.work))
    return enqueue(submission, *kernel, std::move(overlaps));
  std::visit(
      [&]<class T>(const T& work) {
        if constexpr (!std::is_same_v<T, ChildWork> && !std::is_same_v<T, ConditionalWork>)
          enqueue(submission, T(work));
      },
      step.work);
  return std::nullopt;
}

}  // namespace wg::device
