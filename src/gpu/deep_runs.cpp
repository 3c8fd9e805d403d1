#include "gpu/deep_runs.h"

#include <fmt/core.h>
#include <sched.h>

#include <algorithm>

#include "device/model/run.h"
#include "report/process.h"
#include "snapshot/from_engine.h"
#include "support/function_name.h"

namespace wg::gpu {
namespace {

using namespace std::chrono_literals;

constexpr auto kTimeOfOneLaunch = 2s, kTimeToExplain = 25s;
constexpr size_t kMostFootprints = 16;
constexpr int kMostJobs = 8;

/// The GPU would show these again, and less exactly.
bool explains_fault(const snapshot::DryRun& run) {
  return std::ranges::any_of(run.findings, [](const report::Finding& finding) {
    using enum report::Kind;
    return finding.kind == kOutOfBounds || finding.kind == kUseAfterFree || finding.kind == kMisaligned ||
           finding.kind == kAssertion;
  });
}

RunOptions leaving_cores_free(RunOptions options) {
  cpu_set_t cores;
  if (options.jobs == 0 && !options.chooses_deep_checks() && sched_getaffinity(0, sizeof cores, &cores) == 0)
    options.jobs = std::clamp(CPU_COUNT(&cores) / 2, 1, kMostJobs);
  return options;
}

}  // namespace

DeepRuns::DeepRuns(const RunOptions& options) : options_(options), runner_(leaving_cores_free(options)) {}

void DeepRuns::pass_over(std::string why) const {
  report::Sink& sink = device::run_sink();
  options_.chooses_deep_checks() ? sink.skipped(std::move(why)) : sink.note(std::move(why));
}

void DeepRuns::run(DeepJob& job) {
  try {
    run_on_engine(job);
    report(job);
  } catch (const std::exception& error) {
    pass_over(fmt::format("`{}` cannot run on the engine: {}", bare_function_name(job.command->kernel), error.what()));
    job.before.reset();
    follow([](snapshot::DryRunner& runner) { runner.lose_track(); });
  }
  job.conclude(false);
  if (!job.before) job.snapshot = {};
}

void DeepRuns::run_on_engine(DeepJob& job) {
  snapshot::Snapshot& snapshot = job.snapshot;
  if (!options_.capture.empty() && !std::exchange(saved_snapshot_, true))
    snapshot::save(snapshot, runner_.source_files(snapshot), options_.capture, device::run_sink());
  if (options_.compare) job.before = snapshot::copy_of(snapshot);
  snapshot::DryRunner::Wishes wishes{.keep_results = options_.compare,
                                     .follows = job.may_follow && !options_.compare && options_.capture.empty(),
                                     .expects_overflow = job.expects_overflow};
  if (!options_.chooses_deep_checks()) wishes.time = kTimeOfOneLaunch;
  std::optional<snapshot::Snapshot> whole;
  if (job.has_something_to_explain()) whole = snapshot::copy_of(snapshot);
  job.dry_run = runner_.run(snapshot, wishes);
  if (!whole || job.dry_run.is_whole || explains_fault(job.dry_run)) return;
  // What the GPU has shown is in a block that has not run yet.
  whole->sample_blocks = 0;
  snapshot::DryRun again = runner_.run(*whole, {.time = kTimeToExplain});
  if (explains_fault(again)) job.dry_run = std::move(again);
}

void DeepRuns::report(DeepJob& job) {
  snapshot::DryRun& run = job.dry_run;
  report::Sink& sink = device::run_sink();
  const std::string name = bare_function_name(job.command->kernel);
  const bool is_explained = explains_fault(run);
  if (!run.ended || run.strayed || is_explained) job.before.reset();
  follow([](snapshot::DryRunner& /*runner*/) {});
  // As when the machine code is for sm_90a, and the PTX for sm_90.
  if (job.has_ended && std::ranges::count(run.findings, report::Kind::kAssertion, &report::Finding::kind) != 0) {
    return pass_over(fmt::format(
        "the deep check of `{}` was dropped: its PTX stops at an assertion or a trap, and its machine code did not",
        name));
  }
  if (run.strayed && !job.has_failed) {
    return pass_over(fmt::format(
        "the deep check of `{}` was dropped: the launch uses memory, functions or tensor maps that no snapshot holds",
        name));
  }
  sink.add_stats({.thread_instructions = run.thread_instructions,
                  .deep_launches = 1,
                  .partly_deep_launches = run.is_whole || is_explained ? 0U : 1U,
                  .deep_kernels = std::exchange(*job.has_counted_kernel, true) ? 0U : 1U});
  if (const uint64_t blocks = job.snapshot.shape.grid.volume();
      run.running_blocks < blocks && (options_.chooses_deep_checks() || options_.sample_blocks != 0))
    report::report_sample(snapshot::sample_text(name, run.running_blocks, blocks));
  if (run.waits)
    pass_over(fmt::format("the deep check of `{}` stopped where it waits for something outside its launch", name));
  for (report::Finding& finding : run.findings) sink.finding(std::move(finding));
  for (report::Gap& gap : run.gaps) {
    options_.chooses_deep_checks() ? sink.gap(std::move(gap))
                                   : sink.note(fmt::format("the deep check of `{}` stopped: {}", name, gap.message));
  }
  job.conclude(is_explained);
  if (run.footprint) footprints_.emplace_back(job.command, *std::exchange(run.footprint, std::nullopt));
  if (footprints_.size() > kMostFootprints) footprints_.pop_front();
}

void DeepRuns::judge(const HostTouch& touch, const check::Command& launch) {
  for (auto& [command, footprint] : footprints_) {
    if (command.get() == &launch) judge_against_kernel(touch, command, footprint);
  }
}

void DeepRuns::follow(FunctionRef<void(snapshot::DryRunner&)> step) {
  step(runner_);
  for (report::Finding& finding : runner_.take_later_findings()) device::run_sink().finding(std::move(finding));
}

}  // namespace wg::gpu
