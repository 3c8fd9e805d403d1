#include <fmt/format.h>

#include <algorithm>

#include "builds/build/build.h"
#include "builds/machine/files.h"
#include "builds/machine/subprocess.h"
#include "support/printable.h"

namespace wg::builds {
namespace {

constexpr size_t kMostRows = 15;
constexpr size_t kMostDiagnosticLines = 20;

std::string row(const Job& job, const std::string& name) {
  std::string text = fmt::format("{:>11} {:>9}", duration_text(job.seconds), size_text(job.peak));
  for (const StageUse& use : job.stages) {
    text += use.peak == 0 ? fmt::format(" {:>20}", "-")
                          : fmt::format(" {:>11} {:>8}", duration_text(use.seconds), size_text(use.peak));
  }
  return text + "  " + name + "\n";
}

std::string cost_table(const BuildResult& result) {
  std::vector<const Job*> jobs;
  Job total;
  for (const Job& job : result.jobs) {
    if (job.outcome == Outcome::kInterrupted) continue;
    jobs.push_back(&job);
    total.seconds += job.seconds;
    total.peak = std::max(total.peak, job.peak);
    for (size_t stage = 0; stage < kStageNames.size(); ++stage) {
      total.stages.at(stage).seconds += job.stages.at(stage).seconds;
      total.stages.at(stage).peak = std::max(total.stages.at(stage).peak, job.stages.at(stage).peak);
    }
  }
  if (jobs.empty()) return {};
  std::string text = fmt::format("warpgrind: {} in {}; together they held at most {} of the {} allowed\n",
                                 counted(jobs.size(), "compile"), duration_text(result.seconds), size_text(result.peak),
                                 size_text(result.budget));
  text += fmt::format("{:>11} {:>9} {:>20} {:>20} {:>20}  file\n", "time", "peak", kStageNames[0], kStageNames[1],
                      kStageNames[2]);
  std::ranges::stable_sort(jobs, std::greater{}, &Job::seconds);
  for (size_t index = 0; index < jobs.size(); ++index) {
    // The hungriest is shown even if it was quick.
    const bool is_hungriest = jobs[index] == *std::ranges::max_element(jobs, {}, &Job::peak);
    if (index < kMostRows || is_hungriest) text += row(*jobs[index], short_path(jobs[index]->source));
  }
  if (jobs.size() > 1) text += row(total, jobs.size() > kMostRows ? "(all; --json lists each)" : "(all)");
  return text;
}

std::string deferral_text(const BuildResult& result) {
  const auto count = [&](const char* part) {
    return static_cast<uint64_t>(std::ranges::count(result.jobs, part, &Job::deferred));
  };
  Words parts;
  if (count("kernels") != 0) parts.push_back("the device code of " + counted(count("kernels"), "file"));
  if (count("file") != 0) parts.push_back(counted(count("file"), "whole file"));
  if (parts.empty() || result.wait_status != 0) return {};
  return fmt::format("warpgrind: left for runs to compile as they need: {}. The result runs only under warpgrind\n",
                     joined(parts, " and "));
}

std::string failure_text(const BuildResult& result, bool color) {
  if (result.culprit < 0) {
    const std::string head =
        fmt::format("warpgrind: the command failed with status {}", shell_status(result.wait_status));
    const std::vector<Cause>& causes = result.explanation.causes;
    // These two describe a pasted log, and this one is whole.
    const bool says_nothing = causes.empty() ? result.explanation.unexplained.empty()
                                             : causes[0].id == "no-failure" || causes[0].id == "error-not-in-log";
    return says_nothing ? head + "\n" : head + ", and no compile did\n\n" + render_text(result.explanation, color);
  }
  const Job& job = result.jobs.at(static_cast<size_t>(result.culprit));
  Words others;
  for (const Job& other : result.jobs) {
    if (other.failed() && &other != &job) others.push_back(short_path(other.source));
  }
  std::string text =
      fmt::format("\nwarpgrind: {} did not compile{}{}. To repeat that compile{}:\n\n  {}\n\n", short_path(job.source),
                  job.alone ? ", even alone" : "", others.empty() ? "" : " (nor did " + some_of(others) + ")",
                  is_file(job.source) ? "" : " (its source is gone; pip's --no-clean keeps it)", job.repeat);
  if (!result.explanation.causes.empty() && result.explanation.causes[0].id != "error-not-in-log" &&
      result.explanation.causes[0].id != "no-failure") {
    return text + render_text(result.explanation, color);
  }
  const Words lines = split_any(job.diagnostics, "\n");
  for (const std::string& line : std::span(lines).last(std::min(lines.size(), kMostDiagnosticLines)))
    text += printable(line) + "\n";
  return lines.empty() ? text + fmt::format("It ended with status {} and printed nothing.\n", job.status) : text;
}

}  // namespace

std::string render_text(const BuildResult& result, bool color) {
  std::string text = cost_table(result) + deferral_text(result);
  // Those that were given while the build ran have long scrolled away.
  for (const BuildWarning& warning : result.warnings) text += "warpgrind: warning: " + warning.message + "\n";
  if (result.interrupted) return text + "warpgrind: the build was interrupted\n";
  return result.wait_status == 0 ? text : text + failure_text(result, color);
}

}  // namespace wg::builds
