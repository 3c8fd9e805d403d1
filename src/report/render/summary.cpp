#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "report/render/text.h"
#include "support/printable.h"

namespace wg::report {
namespace {

constexpr size_t kMostListed = 20;

std::string verdict(const RunReport& report) {
  std::vector<std::string> counts;
  for (const Severity severity : {Severity::kError, Severity::kWarning}) {
    if (const uint64_t count = report.count(severity)) counts.push_back(counted(count, name_of(severity)));
  }
  const std::string found = fmt::format("{}", fmt::join(counts, " and "));
  std::string left_out;
  if (report.suppressed != 0) left_out += fmt::format(" ({} suppressed)", report.suppressed);
  if (report.expected != 0) left_out += fmt::format(" ({} expected by tests)", report.expected);
  if (report.complete()) return (found.empty() ? "no findings" : found) + left_out;
  return (found.empty() ? "the run is incomplete" : found + ", and the run is incomplete") + left_out;
}

std::string mode(const RunReport& report) {
  const RunOptions& options = report.options;
  const CheckSet checks = checks_of_all_launches(options);
  const std::vector<std::string> on = check_names(checks), off = check_names(checks, false);
  std::string text = "on the CPU as " + options.arch;
  if (options.on_gpu) text = report.gpu.empty() ? "on a GPU" : fmt::format("on the GPU ({})", printable(report.gpu));
  if (!report.replayed.empty()) text = fmt::format("one launch of {}, {}", printable(report.replayed), text);
  if (options.sms != 0) text += " with " + counted(options.sms, "SM");
  if (options.devices > 1) text += fmt::format(" x {}", options.devices);
  if (off.empty() || on.empty()) {
    text += off.empty() ? ", all checks" : ", NO checks";
  } else if (options.checks_deeply() && report.stats.deep_launches != 0) {
    text += fmt::format(", checking {}", fmt::join(on, ","));
  } else {
    text += fmt::format(", checking {} and NOT {}", fmt::join(on, ","), fmt::join(off, ","));
  }
  if (options.strict) text += ", strict";
  if (options.deterministic) text += ", deterministic";
  if (options.on_gpu) return text;
  if (report.schedules > 1)
    return text + fmt::format(", seeds {} to {}", options.seed, options.seed + report.schedules - 1);
  return text + fmt::format(", seed {}", options.seed);
}

std::string work(const RunReport& report) {
  return fmt::format(
      "{}{}{}", counted(report.stats.launches, "launch", "launches"),
      report.options.on_gpu ? "" : ", " + counted(report.stats.thread_instructions, "thread instruction"),
      report.processes > report.schedules ? ", " + counted(report.processes, "process", "processes") : "");
}

std::string deep_work(const RunReport& report) {
  const Stats& stats = report.stats;
  CheckSet checks = report.options.checks;
  checks.stream = checks.leak = checks.api = false;
  const std::vector<std::string> names = check_names(checks);
  if (stats.deep_launches == 0) return "no kernel had a deep check on the engine";
  return fmt::format(
      "{} of {} also ran on the engine, in {}{}{}{}: {}{}", stats.deep_kernels, counted(stats.kernels, "kernel"),
      counted(stats.deep_launches, "launch", "launches"),
      stats.partly_deep_launches == 0 ? "" : fmt::format(" ({} in part)", stats.partly_deep_launches),
      names.empty() ? "" : ", checking ", fmt::join(names, ","),
      counted(stats.thread_instructions, "thread instruction"),
      report.options.compare
          ? "; the results of " + counted(stats.compared_launches, "launch were", "launches were") + " compared"
          : "");
}

/// The most frequent first; the JSON report has them all.
std::string host_work(const RunReport& report) {
  constexpr size_t kMostNamed = 4;
  std::vector<std::pair<std::string, uint64_t>> ranked(report.ran_on_host.begin(), report.ran_on_host.end());
  std::ranges::stable_sort(ranked, std::greater{}, [](const auto& entry) { return entry.second; });
  uint64_t calls = 0;
  std::vector<std::string> names;
  for (const auto& [name, count] : ranked) {
    calls += count;
    if (names.size() < kMostNamed) names.push_back(printable(name));
  }
  return fmt::format("{} computed on the host, with only {} operands checked: {}{}",
                     counted(calls, "library call was", "library calls were"), calls == 1 ? "its" : "their",
                     fmt::join(names, ", "),
                     ranked.size() > kMostNamed ? fmt::format(" and {} more", ranked.size() - kMostNamed) : "");
}

/// ", in rank 0 and rank 2", or nothing if one process had it that needs no name.
std::string witnesses_text(const Reported& entry) {
  constexpr size_t kMostNamed = 3, kMostCommandBytes = 80;
  std::vector<std::string> names;
  for (const Witness& witness : entry.witnesses) {
    std::string name = shell_command(witness.command);
    if (name.size() > kMostCommandBytes) name = fmt::format("pid {}", witness.pid);
    if (!witness.rank.empty()) name = "rank " + witness.rank;
    if (!witness.test.empty()) name = witness.test;
    if (name.empty() && entry.witnesses.size() > 1) name = "the program itself";
    if (!name.empty() && std::ranges::count(names, name) == 0) names.push_back(name);
  }
  const bool has_more = names.size() > kMostNamed;
  names.resize(std::min(names.size(), kMostNamed));
  return names.empty() ? "" : fmt::format(", in {}{}", fmt::join(names, ", "), has_more ? " and more" : "");
}

std::string listing(const Reported& entry, const RunReport& report, Sources& sources) {
  const Finding& finding = entry.finding;
  std::string text = fmt::format("{}[{}]", name_of(finding.severity), name_of(finding.kind));
  if (const Frame* frame = finding.sites.empty() ? nullptr : sources.lead(finding.sites[0].stack)) {
    text += " at " + short_place(*frame, sources);
  }
  if (finding.count > 1) text += ", " + counted(finding.count, "time");
  if (report.schedules > 1) text += fmt::format(", with --seed {}", entry.seed);
  return text + witnesses_text(entry);
}

}  // namespace

std::string TextRenderer::summary(const RunReport& report) const {
  Ink ink = report.findings.empty() && report.complete() ? Ink::kFix : Ink::kWarning;
  if (report.count(Severity::kError) != 0) ink = Ink::kError;
  std::string text = palette_(ink, "warpgrind: " + verdict(report)) + '\n';

  const auto list = [&](const auto& items, const auto& describe) {
    for (const auto& item : std::span(items).first(std::min(items.size(), kMostListed))) {
      text += "  " + printable(describe(item)) + '\n';
    }
    if (items.size() > kMostListed) text += fmt::format("  and {} more\n", items.size() - kMostListed);
  };
  list(report.findings, [&](const Reported& entry) { return listing(entry, report, sources_); });
  list(report.gaps, [](const Gap& gap) { return "incomplete: " + gap.message; });
  list(report.skipped, [](const std::string& what) { return "incomplete: " + what; });

  text += fmt::format("warpgrind: {}: {}\n", mode(report), work(report));
  if (report.options.checks_deeply()) text += fmt::format("warpgrind: {}\n", deep_work(report));
  if (!report.ran_on_host.empty()) text += fmt::format("warpgrind: {}\n", host_work(report));
  // A death by signal is among the reasons above.
  if (const int code = report.exit_code.value_or(0); code != 0 && (code <= 128 || report.complete()))
    text += fmt::format("warpgrind: the program's own exit status was {}\n", *report.exit_code);
  return text;
}

}  // namespace wg::report
