#include "gpu/deep_checks.h"

#include <fmt/core.h>

#include <algorithm>

#include "device/platform.h"
#include "gpu/comparing.h"
#include "gpu/findings.h"
#include "report/channel.h"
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

DeepChecks::DeepChecks(const RunOptions& options)
    : options_(options), sink_(report::process_sink()), filter_(options), rehearser_(options) {}

bool DeepChecks::matches(Kernel& kernel) const {
  if (!kernel.selected) kernel.selected = filter_.matches(kernel.info);
  return *kernel.selected;
}

void DeepChecks::pass_over_in_graph(Kernel& kernel) {
  if (matches(kernel) && kernel.definition() != nullptr)
    sink_.skipped(fmt::format("`{}` ran in a graph, and such launches have no deep check",
                              bare_function_name(kernel.info.plain_name)));
}

void DeepChecks::refuse_without_ptx(const Suspect& launch) {
  if (is_vendors(*launch.operation) || options_.kernel.empty())
    return sink_.note("kernels that have no PTX, as those of PyTorch and cuBLAS, have no deep check");
  const int architecture = std::min(launch.kernel->architecture, kNewestArchitecture);
  sink_.gap(
      {.message =
           fmt::format("`{}` has no PTX, so it cannot run on the engine", bare_function_name(launch.operation->kernel)),
       .stack = launch.operation->stack.frames(),
       .help = fmt::format(
           "rebuild with `warpgrind build --ptx -- COMMAND`, or with `-gencode arch=compute_{0},code=compute_{0}`",
           architecture)});
}

std::unique_ptr<DeepRun> DeepChecks::begin(Visit& visit, const GpuStream& stream, Suspect& launch,
                                           const LaunchRequest& request, const std::vector<uint8_t>& parameters) try {
  if (!matches(*launch.kernel) || !filter_.admits_next()) return nullptr;
  // A capture is of one launch, and the others are left alone unless a count asks for them.
  if (captured_ && options_.launch_count == 0 && !options_.compare) return nullptr;
  if (launch.kernel->definition() == nullptr) return refuse_without_ptx(launch), nullptr;
  return visit.wait_unseen(stream) ? rehearse(visit, stream.context, launch, request, parameters) : nullptr;
} catch (const device::Error&) {
  return nullptr;  // another stream's fault, which the launch is about to show
} catch (const std::runtime_error& error) {
  sink_.gap({.message = fmt::format("`{}` cannot run on the engine: {}", bare_function_name(launch.operation->kernel),
                                    error.what()),
             .stack = launch.operation->stack.frames()});
  return nullptr;
}

std::unique_ptr<DeepRun> DeepChecks::rehearse(Visit& visit, GpuContext& context, Suspect& launch,
                                              const LaunchRequest& request, const std::vector<uint8_t>& parameters) {
  auto run = std::make_unique<DeepRun>();
  Kernel& kernel = *launch.kernel;
  if (!kernel.traits) kernel.traits = ptx::traits_of(*kernel.image->linker(kernel.architecture), *kernel.definition());
  run->traits = *kernel.traits;
  snapshot::require_portable(run->traits);
  snapshot::Snapshot snapshot =
      take_snapshot(visit, context, launch, request, parameters, run->traits.uses_tensor_maps ? &tensor_maps : nullptr);
  if (is_impossible(snapshot)) return nullptr;
  if (!options_.capture.empty() && !std::exchange(captured_, true))
    snapshot::save(snapshot, rehearser_.source_files(snapshot), options_.capture, sink_);
  if (options_.compare) run->before = snapshot::copy_of(snapshot);
  snapshot::Rehearsal& rehearsal = run->rehearsal = rehearser_.run(snapshot, options_.compare);
  sink_.add_stats({.thread_instructions = rehearsal.thread_instructions, .deep_launches = 1});

  const std::string name = bare_function_name(launch.operation->kernel);
  if (const uint64_t blocks = request.grid.volume(); rehearsal.running_blocks < blocks)
    sink_.skipped(snapshot::sample_text(name, rehearsal.running_blocks, blocks));
  if (rehearsal.waits)
    sink_.skipped(fmt::format("the deep check of `{}` stopped where it waits for something outside its launch", name));
  launch.explained = std::ranges::any_of(rehearsal.findings, explains_fault);
  if (rehearsal.strayed) return run;
  tell(rehearsal);
  if (!options_.compare || !rehearsal.ended || launch.explained) return nullptr;
  run->after = std::move(snapshot);
  return run;
}

void DeepChecks::tell(snapshot::Rehearsal& rehearsal) {
  for (report::Finding& finding : std::exchange(rehearsal.findings, {})) sink_.finding(std::move(finding));
  for (report::Gap& gap : std::exchange(rehearsal.gaps, {})) sink_.gap(std::move(gap));
}

void DeepChecks::end(Visit& visit, const GpuStream& stream, const Suspect& launch, DeepRun& run) {
  if (!visit.wait_unseen(stream)) return tell(run.rehearsal);
  if (run.rehearsal.strayed) {
    return sink_.skipped(fmt::format(
        "the deep check of `{}` was dropped: the launch uses memory, functions or tensor maps that no snapshot holds",
        bare_function_name(launch.operation->kernel)));
  }
  compare_results(stream.context, launch, run, run.traits.uses_tensor_maps ? &tensor_maps : nullptr, sink_);
}

}  // namespace wg::gpu
