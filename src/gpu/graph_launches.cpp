#include <algorithm>

#include "device/model/listener.h"
#include "device/model/run.h"
#include "device/queue/executor.h"
#include "device/queue/submit.h"
#include "gpu/deep_checks.h"
#include "gpu/graphs.h"
#include "gpu/host_pages.h"
#include "gpu/inspection.h"
#include "gpu/launch_steps.h"
#include "gpu/launches.h"
#include "gpu/ordering.h"
#include "gpu/own_calls.h"
#include "gpu/repeats.h"
#include "gpu/transfers.h"

namespace wg::gpu {
namespace {

/// Only so many launches of a graph are looked at for deep checks, unless the user has chosen them. The later ones
/// are repeats.
constexpr uint64_t kFirstLaunches = 8;

bool has_two_sides(const NamedWork& copy) {
  return !copy.reaches.empty() && copy.reaches.front().span.use != copy.reaches.back().span.use;
}

CUresult fill_by_itself(const CUDA_MEMSET_NODE_PARAMS& fill, CUstream stream) {
  const size_t pitch = fill.height == 1 ? fill.width * fill.elementSize : fill.pitch;
  if (fill.elementSize == 1)
    return WG_DRIVER(cuMemsetD2D8Async)(fill.dst, pitch, fill.value, fill.width, fill.height, stream);
  if (fill.elementSize == 2)
    return WG_DRIVER(cuMemsetD2D16Async)(fill.dst, pitch, fill.value, fill.width, fill.height, stream);
  return WG_DRIVER(cuMemsetD2D32Async)(fill.dst, pitch, fill.value, fill.width, fill.height, stream);
}

CUresult launch_by_itself(const Graphs::KernelNode& node, std::vector<CUlaunchAttribute> attributes, CUstream stream) {
  std::vector<void*> arguments = arguments_in(*node.kernel, node.parameters);
  const auto [number, grid, block, shared] = node.shape;
  const CUlaunchConfig config{grid.x,  grid.y, grid.z, block.x,           block.y,
                              block.z, shared, stream, attributes.data(), static_cast<unsigned>(attributes.size())};
  return WG_DRIVER(cuLaunchKernelEx)(&config, node.function, arguments.data(), nullptr);
}

}  // namespace

bool Graphs::Exec::is_plain() const {
  return std::ranges::none_of(nodes, [](const Node& node) {
    return std::holds_alternative<EventNode>(node.work) || std::holds_alternative<SignalNode>(node.work) ||
           std::holds_alternative<OpaqueNode>(node.work);
  });
}

bool Graphs::is_taken_apart(const Exec& exec, const GpuStream& stream, std::span<const PendingLaunch> launches,
                            bool can_be) const {
  DeepChecks* deep = DeepChecks::instance();
  if (deep == nullptr || (exec.launches > kFirstLaunches && !device::run_options().chooses_deep_checks())) return false;
  can_be &= !has_device_launches_ && !stream.context.stopwatch && exec.is_plain();
  std::vector<const PendingLaunch*> wanted;
  for (const PendingLaunch* launch = launches.data(); const Node& node : exec.nodes) {
    if (!node.enabled) continue;
    if (const auto* kernel = std::get_if<KernelNode>(&node.work)) {
      can_be &= kernel->context == &stream.context && kernel->parameters.size() == kernel->kernel->info.parameter_bytes;
      if (deep->wants(*launch, kernel->parameters)) wanted.push_back(launch);
      ++launch;
    }
  }
  for (const PendingLaunch* launch : wanted) {
    if (!can_be) deep->pass_over_in_graph(*launch);
  }
  return can_be && !wanted.empty();
}

void Graphs::run_nodes(HookedCall& hooked, const GpuStream& stream, const std::vector<Node>& nodes,
                       std::span<PendingLaunch> launches, const check::StreamClock& clock) {
  const OwnCalls own(stream.context.real);
  for (PendingLaunch* launch = launches.data(); const Node& node : nodes) {
    if (!node.enabled || std::holds_alternative<std::monostate>(node.work)) continue;
    if (const auto* kernel = std::get_if<KernelNode>(&node.work)) {
      const LaunchRequest request{.function = kernel->function,
                                  .grid = kernel->shape.grid,
                                  .block = kernel->shape.block,
                                  .dynamic_shared = kernel->shape.dynamic_shared,
                                  .attributes = node.attributes};
      run_launch(hooked, stream, *launch++, request, kernel->parameters, clock, true, [&] {
        return hooked.pass_instead([&] { return launch_by_itself(*kernel, node.attributes, stream.real); });
      });
    } else {
      lose_track_of_values();
      const auto* copy = std::get_if<CUDA_MEMCPY3D>(&node.work);
      const bool is_accepted = hooked.pass_instead([&] {
        return copy != nullptr ? WG_DRIVER(cuMemcpy3DAsync)(copy, stream.real)
                               : fill_by_itself(std::get<CUDA_MEMSET_NODE_PARAMS>(node.work), stream.real);
      });
      if (!is_accepted) hooked.fail();
    }
    // The graph's launch has succeeded, and its fault shows in a later call.
    if (stream.context.lost) return hooked.answer(CUDA_SUCCESS);
  }
}

void Graphs::launch(HookedCall& hooked, CUgraphExec exec, CUstream stream) {
  const std::optional<GpuStream> found = stream_going_on(hooked, stream);
  const auto known = execs_.find(exec);
  if (!found || known == execs_.end()) return lose_track_of_values();
  ++known->second.launches;
  LatestLaunch& latest = latest_[exec];
  check::StreamClock before = next_place(found->model);
  const bool follows_latest = before.covers(latest.clock);
  if (CUevent end = std::exchange(latest.end, nullptr)) {
    WG_DRIVER(cuStreamWaitEvent)(found->real, end, 0);
    WG_DRIVER(cuEventDestroy)(end);
  }
  const std::shared_ptr<const GraphRoutine> routine = known->second.routine;
  if (routine && follows_latest && launch_graph_briefly(hooked, *found, routine)) {
    latest_[exec].clock = found->model.clock;
    return;
  }
  found->context.watch->open.stretch.reset();  // the graph may record an event
  before = next_place(found->model);
  before.join(latest.clock);
  const uint64_t number = ++device::graph_launches_made;
  check::StreamClock all = before;
  std::vector<check::StreamClock> clocks;
  std::vector<check::CommandPtr> commands;
  std::vector<NamedWork> transfers;
  std::vector<PendingLaunch> launches;
  for (const Node& node : known->second.nodes) {
    device::Submission submission{hooked.call, found->model, before, number, node.stack};
    for (const size_t parent : node.parents) submission.clock.join(clocks[parent]);
    const Work none, &work = node.enabled ? node.work : none;
    if (const auto* kernel = std::get_if<KernelNode>(&work)) {
      commands.push_back(
          launches.emplace_back(mirror_launch(hooked, submission, kernel->kernel, kernel->shape, kernel->parameters))
              .command);
    } else if (const auto* copy = std::get_if<CUDA_MEMCPY3D>(&work)) {
      commands.push_back(transfers.emplace_back(mirror_copy(hooked, submission, copy_work(*copy))).command);
    } else if (const auto* fill = std::get_if<CUDA_MEMSET_NODE_PARAMS>(&work)) {
      commands.push_back(transfers.emplace_back(mirror_fill(hooked, submission, fill_work(*fill))).command);
    } else if (const auto* event = std::get_if<EventNode>(&work)) {
      (event->waits ? mirror_wait : mirror_record)(hooked, submission, event->event);
    } else if (std::holds_alternative<SignalNode>(work) && device::run_options().checks.stream) {
      const check::CommandPtr marker = mirror_work(submission, check::Command::Kind::kMarker, nullptr);
      device::notify(&device::Listener::host_may_have_seen, *marker);
      device::notify(&device::Listener::may_have_waited, *marker, device::executor().enqueued());
    }
    all.join(clocks.emplace_back(std::move(submission.clock)));
  }
  advance(found->model, all);
  latest.clock = all;
  for (const PendingLaunch& launch : launches) HostPages::instance().note_launch(launch);
  // A copy by itself would read pageable memory at once, and not in its turn.
  const bool has_pageable_side = std::ranges::any_of(transfers, [](const NamedWork& each) {
    return each.command->kind == check::Command::Kind::kCopy && !has_two_sides(each);
  });
  if (is_taken_apart(known->second, *found, launches, follows_latest && !has_pageable_side)) {
    run_nodes(hooked, *found, std::vector(known->second.nodes), launches, all);
    const OwnCalls own(found->context.real);
    CUevent& end = latest_[exec].end;
    if (WG_DRIVER(cuEventCreate)(&end, CU_EVENT_DISABLE_TIMING) == CUDA_SUCCESS)
      WG_DRIVER(cuEventRecord)(end, found->real);
    return;
  }
  lose_track_of_values();
  if (known->second.launches == kFirstLaunches + 1 && known->second.is_plain())
    known->second.routine = routine_of(hooked, launches, std::move(transfers));
  const bool closely = known->second.launches <= kFirstLaunches || has_stale_pointer(launches);
  if (closely) send_open_batch(hooked, found->context);
  const std::vector<Canary> traps = set_traps(hooked, *found, launches);
  if (found->context.lost) return;
  if (!hooked.pass_timed(*found, commands)) hooked.fail();
  follow(hooked, *found, launches, all, traps, closely);
}

}  // namespace wg::gpu
