#include "check/init/origins.h"

#include <algorithm>

namespace wg::check {

Origin Origins::intern(Step step, engine::Site site, uint64_t key, Origin parent,
                       const std::function<report::Finding()>& describe) {
  Origin& origin = index_[{step, site, key}];
  if (origin != 0) return origin;
  entries_.push_back({step, site, parent, describe ? std::make_unique<const report::Finding>(describe()) : nullptr});
  const Origin flags = step == Step::kRace ? kConflicting : step == Step::kUse ? kComputed : parent & kComputed;
  return origin = static_cast<Origin>(entries_.size()) | flags;
}

Origin Origins::begin(engine::Site site, uint64_t source, const std::function<report::Finding()>& describe) {
  const std::lock_guard lock(mutex_);
  return intern(Step::kLoad, site, source, 0, describe);
}

Origin Origins::conflict(engine::Site site, engine::Site other, const std::function<report::Finding()>& describe) {
  const std::lock_guard lock(mutex_);
  return intern(Step::kRace, std::min(site, other), std::max(site, other), 0, describe);
}

Origin Origins::extend(Origin origin, Step step, engine::Site site) {
  const std::lock_guard lock(mutex_);
  // Only the latest store is kept, so that a value which goes round a loop does not grow its path.
  const Origin doubt = origin & kDoubtful;
  origin = entry(origin).step == Step::kStore ? entry(origin).parent : origin & ~(kChosen | kDoubtful);
  return intern(step, site, origin, origin, nullptr) | doubt;
}

Origin Origins::root_of(Origin origin) const {
  const std::lock_guard lock(mutex_);
  while (origin != 0 && entry(origin).parent != 0) origin = entry(origin).parent;
  return origin & ~(kChosen | kDoubtful);
}

report::Kind Origins::kind_of(Origin origin) const {
  const Origin root = root_of(origin);
  const std::lock_guard lock(mutex_);
  const bool lost = root != 0 && entry(root).finding->kind == report::Kind::kUseAfterFree;
  return lost ? report::Kind::kUseAfterFree : report::Kind::kUninitializedRead;
}

void Origins::excuse(engine::Site site) {
  const std::lock_guard lock(mutex_);
  excused_.insert(site);
}

bool Origins::is_excused(Origin origin) const {
  const Origin root = root_of(origin);
  const std::lock_guard lock(mutex_);
  return root != 0 && entry(root).step == Step::kLoad && excused_.contains(entry(root).site);
}

report::Finding Origins::describe(Origin origin) const {
  const std::lock_guard lock(mutex_);
  const bool doubtful = (origin & kDoubtful) != 0;
  std::vector<report::Site> steps;
  for (; entry(origin).parent != 0; origin = entry(origin).parent) {
    const bool used = entry(origin).step == Step::kUse;
    steps.insert(steps.begin(), {used ? "use" : "write", used ? "it is first used here" : "it is stored here",
                                 engine::stack_of(entry(origin).site)});
  }
  report::Finding finding = *entry(origin).finding;
  if (entry(origin).step == Step::kRace) return finding;
  if (entry(origin).site != 0)  // an operator on the host has described its own use
    steps.insert(steps.begin(), {"load", "the undefined value is read here", engine::stack_of(entry(origin).site)});
  if (!steps.empty() && !steps.front().stack.empty()) finding.kernel = steps.front().stack.back().function;
  finding.sites.insert(finding.sites.begin(), steps.begin(), steps.end());
  if (finding.kind != report::Kind::kUseAfterFree) finding.kind = report::Kind::kUninitializedRead;
  if (doubtful) {
    finding.severity = report::Severity::kWarning;
    finding.notes.emplace_back("it only moved an index that was then compared, which may come out the same either way");
  }
  return finding;
}

}  // namespace wg::check
