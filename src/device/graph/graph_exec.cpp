#include "device/graph/graph_exec.h"

#include <algorithm>

#include "device/graph/conditional_node.h"
#include "device/graph/conditional_rules.h"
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
#include "device/queue/executor.h"
#include "device/queue/stream_memory.h"
#include "device/queue/submit.h"
#include "support/error.h"

namespace wg::device {
namespace {

constexpr uint64_t kAllFlags = 2 * CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY - 1;

using Update = GraphExec::Update;

void enqueue_steps(Submission& submission, const Steps& steps) {
  const check::StreamClock start = submission.clock;
  std::vector<Placed> placed(steps.all.size());
  check::StreamClock end = start;
  for (const size_t index : steps.order) {
    const Step& step = steps.all[index];
    submission.clock = start;
    std::vector<check::Overlap> overlaps = follow(step, placed, submission.clock);
    placed[index].start = submission.clock;
    submission.node_stack = step.stack;
    if (step.inner.empty()) {
      placed[index].kernel = enqueue_plain(submission, step, std::move(overlaps));
    } else if (std::holds_alternative<ConditionalWork>(step.work)) {
      enqueue_conditional(submission, step);
    } else {
      enqueue_steps(submission, step.inner.front());
    }
    end.join(placed[index].end = submission.clock);
  }
  submission.clock = std::move(end);
  if (!steps.user_objects.empty())
    enqueue_keep_alive(submission, std::make_shared<decltype(steps.user_objects)>(steps.user_objects));
}

GraphExec::UpdateResult compare_steps(const Steps& olds, const Steps& others, uint64_t flags) {
  if (others.all.size() != olds.all.size()) return {Update::kTopologyChanged};
  for (size_t index = 0; index < olds.all.size(); ++index) {
    const Step &old = olds.all[index], &fresh = others.all[index];
    if (!std::ranges::is_permutation(old.dependencies, fresh.dependencies))
      return {Update::kTopologyChanged, fresh.node};
    if (old.work.index() != fresh.work.index()) return {Update::kTypeChanged, fresh.node};
    if (const int result = judge_update(old.work, fresh.work, flags); result != 0)
      return {static_cast<Update>(result), fresh.node};
    for (size_t graph = 0; graph < old.inner.size(); ++graph) {
      const GraphExec::UpdateResult inner = compare_steps(old.inner[graph], fresh.inner[graph], 0);
      if (inner.result != Update::kDone) return inner;
    }
  }
  return {};
}

void adopt_steps(Steps& steps, Steps& others) {
  for (size_t index = 0; index < steps.all.size(); ++index) {
    Step &step = steps.all[index], &fresh = others.all[index];
    step.work = std::move(fresh.work);
    step.stack = fresh.stack;
    for (size_t graph = 0; graph < step.inner.size(); ++graph) adopt_steps(step.inner[graph], fresh.inner[graph]);
  }
  steps.user_objects = std::move(others.user_objects);
}

GraphExec::UpdateResult update_steps(Steps& steps, const Graph& graph, uint64_t flags) {
  Steps others(graph);
  const GraphExec::UpdateResult result = compare_steps(steps, others, flags);
  if (result.result == Update::kDone) adopt_steps(steps, others);
  return result;
}

Step* find_step(Steps& steps, const void* node) {
  for (Step& step : steps.all) {
    if (step.node == node) return &step;
    for (Steps& inner : step.inner) {
      if (Step* found = find_step(inner, node)) return found;
    }
  }
  return nullptr;
}

std::vector<std::shared_ptr<Condition>> conditions_of(const Steps& steps) {
  std::vector<std::shared_ptr<Condition>> conditions;
  for (const Step& outer : steps.all) {
    outer.for_each([&](const Step& step) {
      if (const auto* work = std::get_if<ConditionalWork>(&step.work)) conditions.push_back(work->condition);
    });
  }
  return conditions;
}

}  // namespace

GraphExec::GraphExec(Graph& graph, uint64_t flags) : flags(flags), steps_(graph), conditions_(conditions_of(steps_)) {
  require(flags <= kAllFlags, "the flags are not those of an instantiation");
  if ((flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) != 0)
    throw Unsupported("launching a graph from the device is not supported");
  require(graph.outer == nullptr, "the graph is the body of a conditional node", Status::kNotSupported);
  check_conditionals(graph);
  if (!graph.has_memory_nodes() && conditions_.empty()) return;
  require(graph.instance.expired(), "a graph with memory nodes or conditional ones can have only one executable graph",
          Status::kNotSupported);
  graph.instance = token_ = std::make_shared<char>();
}

void GraphExec::prepare_memory(Submission& submission) {
  for (const Step& step : steps_.all) {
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

void GraphExec::launch(Call& call, Stream& stream) {
  forbid_capture(stream);
  const std::shared_ptr<Object> self = shared_from_this(), kept = stream.shared_from_this();
  Submission submission = next_submission(call, stream);
  submission.clock.join(last_launch_);  // an executable graph never runs beside itself
  if (token_) prepare_memory(submission);
  submission.clock.join(executor().host_clock());
  submission.graph_launch = ++graph_launches_made;
  if (!conditions_.empty()) enqueue_resets(submission, conditions_);
  enqueue_steps(submission, steps_);
  if (!conditions_.empty()) enqueue_keep_alive(submission, std::make_shared<decltype(conditions_)>(conditions_));
  last_launch_ = submission.clock;
  advance(stream, submission.clock);
}

GraphExec::UpdateResult GraphExec::update(Graph& graph) {
  const UpdateResult result = update_steps(steps_, graph, flags);
  conditions_ = conditions_of(steps_);
  return result;
}

Step& GraphExec::step(const void* node) {
  Step* found = find_step(steps_, node);
  require(found != nullptr, "the node was not in the graph when it was instantiated");
  return *found;
}

void GraphExec::set_work(const void* node, Work work) {
  Step& changed = step(node);
  require(work.index() == changed.work.index(), "the node is of another type");
  require_settable(changed.work, work);
  if (const auto* child = std::get_if<ChildWork>(&work)) {
    require(update_steps(changed.inner.front(), *child->graph, 0).result == Update::kDone,
            "the child graph has another shape");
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
