#include "report/render/run_report.h"

#include <algorithm>
#include <array>

namespace wg::report {
namespace {

struct NamedCheck {
  std::string_view name;
  bool CheckSet::* member;
};

constexpr std::array<NamedCheck, 8> kChecks{{{"memory", &CheckSet::memory},
                                             {"init", &CheckSet::init},
                                             {"race", &CheckSet::race},
                                             {"sync", &CheckSet::sync},
                                             {"stream", &CheckSet::stream},
                                             {"leak", &CheckSet::leak},
                                             {"api", &CheckSet::api},
                                             {"numeric", &CheckSet::numeric}}};

constexpr size_t kMostWitnesses = 64;

}  // namespace

void Reported::add_witnesses(const std::vector<Witness>& more) {
  for (const Witness& witness : more) {
    if (witnesses.size() < kMostWitnesses && std::ranges::count(witnesses, witness) == 0) witnesses.push_back(witness);
  }
}

uint64_t RunReport::count(Severity severity) const {
  return std::ranges::count(findings, severity, [](const Reported& entry) { return entry.finding.severity; });
}

bool is_device_site(const Site& site) { return !site.stack.empty() && site.stack[0].object.empty(); }

std::vector<std::string> check_names(const CheckSet& checks, bool on) {
  std::vector<std::string> names;
  for (const NamedCheck& check : kChecks) {
    if (checks.*check.member == on) names.emplace_back(check.name);
  }
  return names;
}

CheckSet checks_of_all_launches(const RunOptions& options) {
  CheckSet checks = options.checks;
  if (options.on_gpu) checks.init = checks.race = checks.sync = checks.numeric = false;
  return checks;
}

bool* find_check(CheckSet& checks, std::string_view name) {
  const auto* found = std::ranges::find(kChecks, name, &NamedCheck::name);
  return found != kChecks.end() ? &(checks.*found->member) : nullptr;
}

}  // namespace wg::report
