#include "builds/build/advice.h"

#include <fmt/format.h>

#include <algorithm>

#include "builds/machine/files.h"
#include "support/printable.h"

namespace wg::builds {
namespace {

// ptxas had not finished 80 MB of -G PTX (one FlashAttention-3 kernel) after six minutes and 11 GB.
constexpr uint64_t kLargeDebugPtx = 8 * kMiB;
// An ordinary source is through cicc well before this, so the warning can come before ptxas has begun.
constexpr double kLongDebugSeconds = 45;
constexpr double kLongCompileSeconds = 15 * 60;

std::string_view stage_name(const Job& job) { return kStageNames.at(static_cast<size_t>(job.stage)); }

std::string some_paths(const Words& paths) {
  Words shown;
  for (const std::string& path : paths) shown.push_back(short_path(path));
  return some_of(shown);
}

bool has_warning(const BuildResult& result, std::string_view id) {
  return std::ranges::find(result.warnings, id, &BuildWarning::id) != result.warnings.end();
}

void add_target_warnings(const BuildResult& result, int gpu, std::vector<BuildWarning>& warnings) {
  Words added, refused, requested;
  for (const Job& job : result.jobs) {
    if (job.fit.empty()) continue;
    (job.fit == kAdded ? added : refused).push_back(job.source);
    add_once(requested, job.requested);
  }
  const auto posable = std::ranges::find_if(
      requested, [](const std::string& name) { return is_posable(Arch::parse(name).value_or(Arch{})); });
  const std::string other_gpu =
      posable == requested.end()
          ? ""
          : fmt::format(" To check the code as it is, pass --arch {} to the build and the run.", *posable);
  if (!added.empty()) {
    warnings.push_back(
        {"architecture-added",
         fmt::format(
             "code for {0} does not run on the sm_{1} that warpgrind poses as, so PTX for sm_{1} was built: {2}. "
             "Where the source tests __CUDA_ARCH__, a run checks the branch for sm_{1}.{3}",
             joined(requested), gpu, some_paths(added), other_gpu)});
  }
  if (!refused.empty()) {
    warnings.push_back(
        {"architecture-refused",
         fmt::format("these compile for {}, but not for the sm_{} that warpgrind poses as, so it cannot run "
                     "their kernels: {}.{}",
                     joined(requested), gpu, some_paths(refused), other_gpu)});
  }
}

}  // namespace

std::optional<BuildWarning> warning_about(Job& job, const BuildOptions& options, double now) {
  const double age = now - job.started;
  const double device_seconds = job.stages[0].seconds + job.stages[1].seconds;
  const bool large = job.ptx_bytes > kLargeDebugPtx;
  if (job.plain_debug && (large || device_seconds > kLongDebugSeconds) && !std::exchange(job.warned_debug, true)) {
    return BuildWarning{
        "large-debug-compile",
        fmt::format("{} is being compiled with -G, and {}. On a large kernel, ptxas then takes hours and tens of "
                    "gigabytes. Use -lineinfo, or `warpgrind build --debug`, which leaves out that step.",
                    short_path(job.source),
                    large ? "has become " + size_text(job.ptx_bytes) + " of PTX" : "has taken " + duration_text(age))};
  }
  const double idle = now - job.last_progress;
  if (!job.runs_elsewhere && idle > options.stall_seconds && !std::exchange(job.warned_stall, true)) {
    return BuildWarning{"stalled",
                        fmt::format("{} has stalled in {}: it has used no CPU time for {}. Look for a full or "
                                    "hung disk, swapping, or a stopped process below process {}.",
                                    short_path(job.source), stage_name(job), duration_text(idle), job.pid)};
  }
  const bool known = job.remembered_seconds > 0;
  const double patience = known ? std::max(60.0, 4 * job.remembered_seconds) : kLongCompileSeconds;
  if (age > patience && !std::exchange(job.warned_slow, true)) {
    return BuildWarning{"slow-compile",
                        fmt::format("{} is in {} after {}, and holds {}.{}", short_path(job.source), stage_name(job),
                                    duration_text(age), size_text(job.resident),
                                    known ? " Last time it took " + duration_text(job.remembered_seconds) + "." : "")};
  }
  return std::nullopt;
}

BuildWarning warning_about(const Stray& stray) {
  const char* mend =
      stray.lost_environment
          ? "The build clears its environment: let LD_PRELOAD and the WARPGRIND_BUILD_* variables through (sudo "
            "--preserve-env, Bazel's --action_env with --spawn_strategy=local, SCons's ENV), or put `warpgrind build` "
            "inside the step that clears it."
          : "The compiler did not load warpgrind's hook, or is not named nvcc: use the toolkit's own nvcc, and keep "
            "warpgrind's lib folder visible to it.";
  return {"not-intercepted", fmt::format("nvcc is compiling {} out of warpgrind's reach, with its own flags and no "
                                         "memory limit. {}",
                                         short_path(stray.source), mend)};
}

std::vector<BuildWarning> closing_warnings(const BuildResult& result, const BuildOptions& options, const Words& reused,
                                           const Words& kept) {
  std::vector<BuildWarning> warnings;
  if (!reused.empty()) {
    warnings.push_back({"stale-linked", fmt::format("compiled under other flags, and linked as they were: {}. Delete "
                                                    "them and build again.",
                                                    some_paths(reused))});
  }
  if (result.wait_status != 0) return warnings;
  if (!kept.empty()) {
    warnings.push_back({"stale-kept", fmt::format("compiled under other flags, and not rebuilt by this command: {}. If "
                                                  "they belong to this build, delete them and build again.",
                                                  some_paths(kept))});
  }
  const auto any = [&](auto test) { return std::ranges::any_of(result.jobs, test); };
  if (result.jobs.empty() && !has_warning(result, "not-intercepted")) {
    warnings.push_back(
        {"nothing-compiled",
         "no compile was seen. That is right if all was up to date. If pip took a ready wheel, add `--no-binary NAME "
         "--no-cache-dir --force-reinstall`, and the project's own switch for a source build. If the compiler runs in "
         "a container, on another machine or in a build server, run `warpgrind build` there."});
  }
  if (options.flavor == Flavor::kPlain) return warnings;
  add_target_warnings(result, options.gpu, warnings);
  if (any([](const Job& job) { return job.device_code && !job.by_nvcc; })) {
    warnings.push_back({"not-nvcc",
                        "CUDA sources were compiled by clang, whose flags warpgrind does not change. Add "
                        "`--cuda-include-ptx=all -gline-tables-only`, or build with nvcc."});
  }
  if (!options.only.empty() && any([](const Job& job) { return job.device_code; }) &&
      !any([](const Job& job) { return job.flavor != Flavor::kPlain; })) {
    warnings.push_back(
        {"only-matched-nothing", fmt::format("--only {} matched none of the CUDA sources that were compiled.",
                                             printable(joined(options.only)))});
  }
  return warnings;
}

std::string progress_line(std::span<Job* const> jobs, size_t done, uint64_t budget, double now) {
  const Job* oldest = nullptr;
  size_t running = 0;
  uint64_t resident = 0;
  for (const Job* job : jobs) {
    if (!job->is_active()) continue;
    ++running;
    resident += job->resident;
    if (oldest == nullptr || job->started < oldest->started) oldest = job;
  }
  if (oldest == nullptr) return {};
  return fmt::format("{} done, {} running, {} waiting | {} of {} | {} in {}, {:.0f} s", done, running,
                     jobs.size() - running, size_text(resident), size_text(budget),
                     printable(base_name(oldest->source)), stage_name(*oldest), now - oldest->started);
}

}  // namespace wg::builds
