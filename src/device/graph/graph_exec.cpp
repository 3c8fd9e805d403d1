#include "device/graph/graph_exec.h"

#include <algorithm>
#include <unordered_map>

#include "device/graph/update_rules.h"
#include "device/memory/allocations.h"
#include "device/memory/details.h"
#include "device/memory/graph_memory.h"
#include "device/model/call.h"
#include "device/model/capture.h"
#include "device/model/handles.h"
#include "device/model/status.h"
#include "device/model/stream.h"
#include "device/model/work.h"
#include "device/queue/events.h"
#include "device/queue/executor.h"
#include "device/queue/host_functions.h"
#include "device/queue/launch.h"
#include "device/queue/routine_task.h"
#include "device/queue/stream_memory.h"
#include "device/queue/submit.h"
#include "device/queue/transfer.h"
#include "support/error.h"

namespace wg::device {
namespace {

constexpr uint64_t kAllFlags = 2 * CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY - 1;

// The bytes of a CUgraphEdgeData that name the port of the earlier node, and the values that CUDA 12.3 gave them.
constexpr size_t kFromPort = 0;
constexpr uint8_t kPortProgrammatic = 1, kPortLaunchCompletion = 2;

/// Anything but a child graph.
void enqueue_work(Submission& submission, Work work) {
  std::visit(
      [&]<class T>(T& each) {
        if constexpr (!std::is_same_v<T, ChildWork>) enqueue(submission, std::move(each));
      },
      work);
}

}  // namespace

GraphExec::GraphExec(const Graph& graph, uint64_t flags, std::nullptr_t) : flags(flags) {
  std::unordered_map<const Node*, size_t> positions;
  for (const Node* node : graph.nodes) positions.emplace(node, positions.size());
  std::vector<size_t> unmet;
  for (const Node* node : graph.nodes) {
    Step& step = steps_.emplace_back(Step{.node = node->handle(), .work = node->work, .stack = node->stack});
    for (const Node::Edge& edge : node->dependencies) {
      step.dependencies.push_back(positions[edge.node]);
      step.edges.push_back(edge.data);
    }
    if (auto* child = std::get_if<ChildWork>(&step.work)) {
      step.child.reset(new GraphExec(*std::exchange(child->graph, nullptr), 0, nullptr));
    }
    unmet.push_back(step.dependencies.size());
    if (unmet.back() == 0) order_.push_back(unmet.size() - 1);
  }
  for (size_t next = 0; next < order_.size(); ++next) {
    for (const Node::Edge& edge : graph.nodes[order_[next]]->dependents) {
      if (--unmet[positions[edge.node]] == 0) order_.push_back(positions[edge.node]);
    }
  }
  require(order_.size() == steps_.size(), "the graph's dependencies form a cycle");
  for (const auto& [object, count] : graph.user_objects) user_objects_.push_back(object);
}

GraphExec::GraphExec(Graph& graph, uint64_t flags) : GraphExec(graph, flags, nullptr) {
  require(flags <= kAllFlags, "the flags are not those of an instantiation");
  if ((flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) != 0)
    throw Unsupported("launching a graph from the device is not supported");
  if (!graph.has_memory_nodes()) return;
  require(graph.instance.expired(), "a graph with memory nodes can have only one executable graph",
          Status::kNotSupported);
  graph.instance = token_ = std::make_shared<char>();
}

void GraphExec::prepare_memory(Submission& submission) {
  for (const Step& step : steps_) {
    const auto* work = std::get_if<AllocateWork>(&step.work);
    if (work == nullptr) continue;
    memory::Allocation* earlier = allocation_at(submission.call, work->memory->base);
    if (earlier == nullptr) continue;
    if (!details_of(*earlier).free) {
      if ((flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH) == 0) {
        throw Error(Status::kInvalidValue, "memory that the graph's last launch allocated has not been freed",
                    "free it first, or instantiate with `cudaGraphInstantiateFlagAutoFreeOnLaunch`");
      }
      device::enqueue(submission, FreeWork{earlier->base});
    }
    // The addresses must be vacant now, since later calls are checked against them.
    executor().wait_for(check::StreamClock(details_of(*earlier).free->clock));
  }
}

std::vector<check::Overlap> GraphExec::follow(const Step& step, const std::vector<Placed>& placed,
                                              check::StreamClock& clock) {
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

void GraphExec::enqueue(Submission& submission) {
  const check::StreamClock start = submission.clock;
  std::vector<Placed> placed(steps_.size());
  check::StreamClock end = start;
  for (const size_t index : order_) {
    const Step& step = steps_[index];
    submission.clock = start;
    std::vector<check::Overlap> overlaps = follow(step, placed, submission.clock);
    placed[index].start = submission.clock;
    submission.node_stack = step.stack;
    if (step.child) {
      step.child->enqueue(submission);
    } else if (const auto* kernel = std::get_if<KernelWork>(&step.work); kernel != nullptr && step.enabled) {
      placed[index].kernel = device::enqueue(submission, *kernel, std::move(overlaps));
    } else if (step.enabled) {
      enqueue_work(submission, step.work);
    }
    end.join(placed[index].end = submission.clock);
  }
  submission.clock = std::move(end);
  if (!user_objects_.empty()) enqueue_keep_alive(submission, std::make_shared<decltype(user_objects_)>(user_objects_));
}

void GraphExec::launch(Call& call, Stream& stream) {
  forbid_capture(stream);
  const std::shared_ptr<Object> self = shared_from_this(), kept = stream.shared_from_this();
  Submission submission = next_submission(call, stream);
  submission.clock.join(last_launch_);  // an executable graph never runs beside itself
  if (token_) prepare_memory(submission);
  submission.clock.join(executor().host_clock());
  submission.graph_launch = ++graph_launches_made;
  enqueue(submission);
  last_launch_ = submission.clock;
  advance(stream, submission.clock);
}

GraphExec::UpdateResult GraphExec::compare(const GraphExec& other) const {
  if (other.steps_.size() != steps_.size()) return {Update::kTopologyChanged};
  for (size_t index = 0; index < steps_.size(); ++index) {
    const Step &old = steps_[index], &fresh = other.steps_[index];
    if (!std::ranges::is_permutation(old.dependencies, fresh.dependencies))
      return {Update::kTopologyChanged, fresh.node};
    if (old.work.index() != fresh.work.index()) return {Update::kTypeChanged, fresh.node};
    if (const int result = judge_update(old.work, fresh.work, flags); result != 0)
      return {static_cast<Update>(result), fresh.node};
    if (!old.child) continue;
    if (const UpdateResult inner = old.child->compare(*fresh.child); inner.result != Update::kDone) return inner;
  }
  return {};
}

void GraphExec::adopt(GraphExec& other) {
  for (size_t index = 0; index < steps_.size(); ++index) {
    Step &step = steps_[index], &fresh = other.steps_[index];
    step.work = std::move(fresh.work);
    step.stack = fresh.stack;
    if (step.child) step.child->adopt(*fresh.child);
  }
  user_objects_ = std::move(other.user_objects_);
}

GraphExec::UpdateResult GraphExec::update(Graph& graph) {
  GraphExec other(graph, flags, nullptr);
  const UpdateResult result = compare(other);
  if (result.result == Update::kDone) adopt(other);
  return result;
}

GraphExec::Step* GraphExec::find_step(const void* node) {
  for (Step& step : steps_) {
    if (step.node == node) return &step;
    if (Step* inner = step.child ? step.child->find_step(node) : nullptr) return inner;
  }
  return nullptr;
}

GraphExec::Step& GraphExec::step(const void* node) {
  Step* found = find_step(node);
  require(found != nullptr, "the node was not in the graph when it was instantiated");
  return *found;
}

void GraphExec::set_work(const void* node, Work work) {
  Step& changed = step(node);
  require(work.index() == changed.work.index(), "the node is of another type");
  require_settable(changed.work, work);
  if (const auto* child = std::get_if<ChildWork>(&work)) {
    require(changed.child->update(*child->graph).result == Update::kDone, "the child graph has another shape");
  } else {
    changed.work = std::move(work);
  }
}

void GraphExec::set_enabled(const void* node, bool enabled) {
  Step& changed = step(node);
  const NodeType type = type_of(changed.work);
  require(type == NodeType::kKernel || type == NodeType::kCopy || type == NodeType::kFill,
          "only kernel, copy and memset nodes can be disabled");
  changed.enabled = enabled;
}

}  // namespace wg::device
