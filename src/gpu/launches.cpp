#include "gpu/launches.h"

#include <fmt/core.h>

#include <memory>
#include <optional>
#include <utility>

#include "device/model/run.h"
#include "device/model/work.h"
#include "device/queue/submit.h"
#include "gpu/deep_checks.h"
#include "gpu/graphs.h"
#include "gpu/inspection.h"
#include "gpu/launch_request.h"
#include "gpu/launch_steps.h"
#include "gpu/ordering.h"
#include "gpu/own_calls.h"
#include "gpu/repeats.h"
#include "support/unaligned.h"

namespace wg::gpu {

void launch(HookedCall& hooked, CUstream stream, const LaunchRequest& request) {
  const std::optional<GpuStream> found = hooked.stream_going_on(stream);
  if (!found) {
    if (hooked.pass() && captures_under_way != 0) Graphs::instance().note_captured(hooked, stream);
    return;
  }
  GpuContext& context = found->context;
  KernelPtr kernel = hooked.mirror.kernels.find(request.function, context.device.architecture);
  if (!kernel) {
    if (!hooked.pass()) hooked.fail();
    return device::run_sink().skipped("a kernel that the driver would not describe ran unchecked");
  }
  const std::vector<uint8_t> parameters = parameters_of(*kernel, request.arguments);
  bool is_novel = false;
  if (launch_briefly(hooked, *found, kernel, request, parameters, is_novel)) return;
  device::Submission submission = next_submission(hooked.call, found->model);
  PendingLaunch pending =
      mirror_launch(hooked, submission, kernel, {0, request.grid, request.block, request.dynamic_shared}, parameters);
  const std::span launches(&pending, 1);
  // These events may fire before the kernel ends. Recording them after it excuses more than a GPU does, never less.
  for (const CUlaunchAttribute& attribute : request.attributes) {
    if (is_event(attribute))
      mirror_record(hooked, submission, read_unaligned<CUevent>(&attribute.value));
  }
  advance(found->model, submission.clock);

  DeepChecks* deep = DeepChecks::instance();
  const std::unique_ptr<DeepRun> run =
      deep != nullptr ? deep->begin(hooked, *found, pending, request, parameters) : nullptr;
  const bool closely = is_novel || run || has_stale_pointer(launches);
  if (closely) send_open_batch(hooked, context);
  const std::vector<Canary> traps = set_traps(hooked, *found, launches);
  if (context.lost) return;
  hooked.launching = launches;
  if (!hooked.pass_timed(*found, {&pending.command, 1}))
    hooked.fail(fmt::format("the launch of `{}`", pending.command->kernel));
  hooked.launching = {};
  const PendingLaunch checked = run ? pending : PendingLaunch();
  follow(hooked, *found, launches, submission.clock, traps, closely);
  if (run) deep->end(hooked, *found, checked, *run);
}

}  // namespace wg::gpu
