#include "report/render/run_report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "support/stable_hash.h"

namespace wg::report {
namespace {

struct NamedCheck {
  std::string_view name;
  bool CheckSet::* member;
};

constexpr std::array<NamedCheck, 7> kChecks{{{"memory", &CheckSet::memory},
                                             {"init", &CheckSet::init},
                                             {"race", &CheckSet::race},
                                             {"sync", &CheckSet::sync},
                                             {"stream", &CheckSet::stream},
                                             {"leak", &CheckSet::leak},
                                             {"api", &CheckSet::api}}};

std::string place(const Frame& frame) {
  if (frame.line != 0) return fmt::format("{}:{};", frame.file, frame.line);
  return fmt::format("{}:{}:{};", frame.function, frame.object, frame.offset);
}

}  // namespace

uint64_t RunReport::count(Severity severity) const {
  return std::ranges::count(findings, severity, [](const Reported& entry) { return entry.finding.severity; });
}

bool is_device_site(const Site& site) { return !site.stack.empty() && site.stack[0].object.empty(); }

uint64_t fold_id(const Finding& finding, Sources& sources) {
  const bool in_kernel = std::ranges::any_of(finding.sites, is_device_site);
  std::vector<std::string> places;
  for (const Site& site : finding.sites) {
    // A kernel's bug is the same from wherever it is launched, unless the launch is what races.
    if (site.stack.empty() || (site.role == "launch" && in_kernel && finding.kind != Kind::kStreamRace)) continue;
    std::string& text = places.emplace_back(place(*sources.lead(site.stack)));
    // A helper's callers tell its leaks apart, and its uses in a kernel. Other host callers only repeat a story.
    if (finding.kind != Kind::kLeak && !is_device_site(site)) continue;
    for (const Frame& frame : site.stack) text += sources.is_library(frame) ? "" : place(frame);
  }
  if (places.empty()) places.push_back(finding.message);
  std::ranges::sort(places);  // which side of a race came first is chance
  return stable_hash(fmt::format("{}|{}|{}|{}", name_of(finding.kind), name_of(finding.severity), finding.kernel,
                                 fmt::join(places, "|")));
}

std::vector<std::string> check_names(const CheckSet& checks, bool on) {
  std::vector<std::string> names;
  for (const NamedCheck& check : kChecks) {
    if (checks.*check.member == on) names.emplace_back(check.name);
  }
  return names;
}

CheckSet checks_of_all_launches(const RunOptions& options) {
  CheckSet checks = options.checks;
  if (options.on_gpu) checks.init = checks.race = checks.sync = checks.leak = false;
  return checks;
}

bool* find_check(CheckSet& checks, std::string_view name) {
  const auto* found = std::ranges::find(kChecks, name, &NamedCheck::name);
  return found != kChecks.end() ? &(checks.*found->member) : nullptr;
}

}  // namespace wg::report
