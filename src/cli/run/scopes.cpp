#include "cli/run/scopes.h"

#include <algorithm>
#include <utility>

#include "report/spool.h"

namespace wg::cli {

using report::Reported;

void Scopes::hold(uint64_t scope, Reported entry) {
  std::vector<Reported>& untold = held_[scope].untold;
  if (!repeat(scope, entry.id, entry.finding.count)) return untold.push_back(std::move(entry));
  std::ranges::find(untold, entry.id, &Reported::id)->add_witnesses(entry.witnesses);
}

void Scopes::hold(uint64_t scope, const report::Gap& gap) {
  std::vector<std::string>& gaps = held_[scope].gaps;
  std::string text = text_.gap(gap);
  if (std::ranges::count(gaps, text) == 0) gaps.push_back(std::move(text));
}

bool Scopes::repeat(uint64_t scope, uint64_t id, uint64_t count) {
  std::vector<Reported>& untold = held_[scope].untold;
  const auto found = std::ranges::find(untold, id, &Reported::id);
  if (found == untold.end()) return false;
  found->finding.count += count;
  return true;
}

bool Scopes::answer(const report::Question& question) {
  Held& held = held_[question.scope];
  keep_all(held.told, true);
  report::Answer answer;
  for (Reported& entry : held.untold) {
    for (report::Witness& witness : entry.witnesses) {
      if (witness.pid == question.pid) witness = {.rank = witness.rank};  // the test's name says more
      witness.test = question.test;
    }
    answer.remarks.push_back({entry.id, std::string(name_of(entry.finding.kind)), text_.finding(entry),
                              fail_on_warning_ || entry.finding.severity == report::Severity::kError});
  }
  for (const std::string& text : held.gaps) answer.remarks.push_back({.kind = "incomplete", .text = text});
  const auto runner = report::SpoolWriter::open(question.spool, question.token);
  if (!runner || !runner->write(answer)) return false;
  held.told = std::exchange(held.untold, {});
  held.gaps.clear();
  return true;
}

void Scopes::excuse(const report::Excuse& excuse) {
  const auto named = [&](const Reported& entry) { return entry.id == excuse.id; };
  if (std::erase_if(held_[excuse.scope].told, named) != 0) expected_.insert(excuse.id);
}

std::string Scopes::release() {
  std::string gaps;
  for (auto& [scope, held] : std::exchange(held_, {})) {
    keep_all(held.told, true);
    keep_all(held.untold, false);
    for (const std::string& text : held.gaps) gaps += text;
  }
  return gaps;
}

void Scopes::keep_all(std::vector<Reported>& entries, bool told) {
  for (Reported& entry : std::exchange(entries, {})) keep_(std::move(entry), told);
}

}  // namespace wg::cli
