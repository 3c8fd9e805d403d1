#include "gpu/deep_checks.h"

#include <fmt/core.h>

#include <algorithm>

#include "device/model/architecture.h"
#include "device/model/run.h"
#include "device/model/status.h"
#include "gpu/comparing.h"
#include "gpu/findings.h"
#include "gpu/hooked_call.h"
#include "gpu/launch_request.h"
#include "report/channel.h"
#include "report/process.h"
#include "snapshot/from_engine.h"
#include "support/error.h"
#include "support/function_name.h"
#include "support/printable.h"

namespace wg::gpu {
namespace {

/// The GPU would show these again, and less exactly.
bool explains_fault(const report::Finding& finding) {
  using enum report::Kind;
  return finding.kind == kOutOfBounds || finding.kind == kUseAfterFree || finding.kind == kMisaligned ||
         finding.kind == kAssertion;
}

/// The driver is about to refuse such a launch.
bool is_impossible(const snapshot::Snapshot& snapshot) {
  const Dim3 grid = snapshot.shape.grid, cluster = snapshot.cluster;
  return snapshot.resident_blocks == 0 || grid.volume() == 0 || grid.x > device::kLargestGrid.x ||
         grid.y > device::kLargestGrid.y || grid.z > device::kLargestGrid.z || cluster.volume() > 16 ||
         grid.x % cluster.x != 0 || grid.y % cluster.y != 0 || grid.z % cluster.z != 0 ||
         (snapshot.cooperative && grid.volume() > snapshot.resident_blocks);
}

}  // namespace

DeepChecks* DeepChecks::instance() {
  static auto* const checks = device::run_options().checks_deeply() ? new DeepChecks(device::run_options()) : nullptr;
  return checks;
}

DeepChecks::DeepChecks(const RunOptions& options)
    : options_(options), sink_(report::process_sink()), filter_(options), dry_runner_(options) {}

bool DeepChecks::matches(Kernel& kernel) const {
  if (!kernel.selected) kernel.selected = filter_.matches(kernel.info);
  return *kernel.selected;
}

void DeepChecks::pass_over_in_graph(Kernel& kernel) {
  if (matches(kernel) && kernel.definition() != nullptr)
    sink_.skipped(fmt::format("`{}` ran in a graph, and such launches have no deep check",
                              bare_function_name(kernel.info.plain_name)));
}

void DeepChecks::refuse_without_ptx(const PendingLaunch& launch) {
  if (launch.by_vendor || options_.kernel.empty())
    return sink_.note("kernels that have no PTX, as those of PyTorch and cuBLAS, have no deep check");
  const int architecture = engine_architecture(launch.kernel->architecture);
  sink_.gap(
      {.message =
           fmt::format("`{}` has no PTX, so it cannot run on the engine", bare_function_name(launch.command->kernel)),
       .stack = launch.command->stack.frames(),
       .help = fmt::format(
           "rebuild with `warpgrind build --ptx -- COMMAND`, or with `-gencode arch=compute_{0},code=compute_{0}`",
           architecture)});
}

std::unique_ptr<DeepRun> DeepChecks::begin(HookedCall& hooked, const GpuStream& stream, PendingLaunch& launch,
                                           const LaunchRequest& request, const std::vector<uint8_t>& parameters) try {
  if (!matches(*launch.kernel) || !filter_.admits_next()) return nullptr;
  // A capture is of one launch, and the others are left alone unless a count asks for them.
  if (saved_snapshot_ && options_.launch_count == 0 && !options_.compare) return nullptr;
  if (launch.kernel->definition() == nullptr) return refuse_without_ptx(launch), nullptr;
  return hooked.wait_unseen(stream) ? run_on_engine(hooked, stream.context, launch, request, parameters) : nullptr;
} catch (const device::Error&) {
  return nullptr;  // another stream's fault, which the launch is about to show
} catch (const std::runtime_error& error) {
  sink_.gap({.message = fmt::format("`{}` cannot run on the engine: {}", bare_function_name(launch.command->kernel),
                                    error.what()),
             .stack = launch.command->stack.frames()});
  return nullptr;
}

std::unique_ptr<DeepRun> DeepChecks::run_on_engine(HookedCall& hooked, GpuContext& context, PendingLaunch& launch,
                                                   const LaunchRequest& request,
                                                   const std::vector<uint8_t>& parameters) {
  auto run = std::make_unique<DeepRun>();
  Kernel& kernel = *launch.kernel;
  if (!kernel.effects)
    kernel.effects = engine::effects_of(*kernel.image->linker(kernel.architecture), *kernel.definition());
  run->effects = *kernel.effects;
  snapshot::require_portable(run->effects);
  snapshot::Snapshot snapshot = take_snapshot(hooked, context, launch, request, parameters);
  if (is_impossible(snapshot)) return nullptr;
  if (!options_.capture.empty() && !std::exchange(saved_snapshot_, true))
    snapshot::save(snapshot, dry_runner_.source_files(snapshot), options_.capture, sink_);
  if (options_.compare) run->before = snapshot::copy_of(snapshot);
  snapshot::DryRun& dry_run = run->dry_run = dry_runner_.run(snapshot, options_.compare);
  sink_.add_stats({.thread_instructions = dry_run.thread_instructions, .deep_launches = 1});

  const std::string name = bare_function_name(launch.command->kernel);
  if (const uint64_t blocks = request.grid.volume(); dry_run.running_blocks < blocks)
    report::report_sample(snapshot::sample_text(name, dry_run.running_blocks, blocks));
  if (dry_run.waits)
    sink_.skipped(fmt::format("the deep check of `{}` stopped where it waits for something outside its launch", name));
  launch.explained = std::ranges::any_of(dry_run.findings, explains_fault);
  if (dry_run.strayed) return run;
  send_findings(dry_run);
  if (!options_.compare || !dry_run.ended || launch.explained) return nullptr;
  run->after = std::move(snapshot);
  return run;
}

void DeepChecks::send_findings(snapshot::DryRun& dry_run) {
  for (report::Finding& finding : std::exchange(dry_run.findings, {})) sink_.finding(std::move(finding));
  for (report::Gap& gap : std::exchange(dry_run.gaps, {})) sink_.gap(std::move(gap));
}

void DeepChecks::end(HookedCall& hooked, const GpuStream& stream, const PendingLaunch& launch, DeepRun& run) {
  if (!hooked.wait_unseen(stream)) return send_findings(run.dry_run);
  if (run.dry_run.strayed) {
    return sink_.skipped(fmt::format(
        "the deep check of `{}` was dropped: the launch uses memory, functions or tensor maps that no snapshot holds",
        bare_function_name(launch.command->kernel)));
  }
  compare_results(stream.context, launch, run, sink_);
}

}  // namespace wg::gpu
