#include "gpu/launches.h"

#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "device/model/run.h"
#include "device/model/work.h"
#include "device/queue/submit.h"
#include "gpu/deep_checks.h"
#include "gpu/graphs.h"
#include "gpu/host_pages.h"
#include "gpu/inspection.h"
#include "gpu/launch_request.h"
#include "gpu/launch_steps.h"
#include "gpu/ordering.h"
#include "gpu/own_calls.h"
#include "gpu/repeats.h"
#include "support/unaligned.h"

namespace wg::gpu {

namespace {

/// Those of the buffers that its snapshot has found through pointers in memory.
void add_other_canaries(std::vector<Canary>& canaries, const PendingLaunch& launch, const check::StreamClock& clock) {
  for (const snapshot::Buffer& buffer : launch.deep->snapshot.buffers) {
    const auto is_given = [&](const Pointer& pointer) { return pointer.buffer->story.base == buffer.base; };
    const Slot* slot = slot_at(buffer.base);
    if (slot != nullptr && slot->live && clock.covers(slot->armed) && std::ranges::none_of(launch.pointers, is_given) &&
        slot->context->device.ordinal == launch.command->stream->device)
      add_canaries(canaries, *slot);
  }
}

}  // namespace

void launch(HookedCall& hooked, CUstream stream, const LaunchRequest& request) {
  const std::optional<GpuStream> found = stream_going_on(hooked, stream);
  if (!found) {
    if (hooked.pass() && captures_under_way != 0) Graphs::instance().note_captured(hooked, stream);
    return;
  }
  const GpuContext& context = found->context;
  Kernel* kernel = hooked.mirror.kernels.find(request.function, context.device.architecture);
  if (kernel == nullptr) {
    lose_track_of_values();
    if (!hooked.pass()) hooked.fail();
    return device::run_sink().skipped("a kernel that the driver would not describe ran unchecked");
  }
  bool is_novel = false;
  if (launch_briefly(hooked, *found, *kernel, request, is_novel)) return;
  const std::vector<uint8_t> parameters = parameters_of(*kernel, request.arguments);
  device::Submission submission = next_submission(hooked.call, found->model);
  PendingLaunch pending = mirror_launch(hooked, submission, kernel->shared_from_this(),
                                        {0, request.grid, request.block, request.dynamic_shared}, parameters);
  // These events may fire before the kernel ends. Recording them after it excuses more than a GPU does, never less.
  for (const CUlaunchAttribute& attribute : request.attributes) {
    if (is_event(attribute)) mirror_record(hooked, submission, read_unaligned<CUevent>(&attribute.value));
  }
  advance(found->model, submission.clock);
  run_launch(hooked, *found, pending, request, parameters, submission.clock, is_novel,
             [&] { return hooked.pass_timed(*found, {&pending.command, 1}); });
}

void run_launch(HookedCall& hooked, const GpuStream& stream, PendingLaunch& launch, const LaunchRequest& request,
                std::span<const uint8_t> parameters, const check::StreamClock& clock, bool closely,
                FunctionRef<bool()> pass) {
  const std::span launches(&launch, 1);
  DeepChecks* deep = DeepChecks::instance();
  if (deep != nullptr && closely) deep->begin(hooked, stream, launch, request, parameters);
  if (!launch.deep) lose_track_of_values();
  closely |= has_stale_pointer(launches);
  if (closely) send_open_batch(hooked, stream.context);
  std::vector<Canary> traps = set_traps(hooked, stream, launches);
  if (launch.deep) add_other_canaries(traps, launch, clock);
  hooked.launching = launches;
  const bool is_accepted = pass();
  hooked.launching = {};
  const PendingLaunch kept = launch.deep || !is_accepted ? launch : PendingLaunch();
  if (is_accepted && !launch.deep) HostPages::instance().note_launch(launch);
  try {
    if (is_accepted) follow(hooked, stream, launches, clock, traps, closely);
  } catch (const device::Error&) {
    if (!kept.deep) throw;  // it has faulted already, and the check will say where
  }
  if (kept.deep) {
    deep->end(hooked, stream, kept);
    if (is_accepted) HostPages::instance().note_launch(kept);
  }
  if (!is_accepted) hooked.fail(fmt::format("the launch of `{}`", kept.command->kernel));
}

}  // namespace wg::gpu
