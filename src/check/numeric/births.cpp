#include "check/numeric/births.h"

#include <fmt/core.h>

#include <utility>

namespace wg::check {

Origin Births::add(engine::Site site, uint64_t key, FunctionRef<report::Finding()> describe) {
  const std::lock_guard lock(mutex_);
  Origin& origin = by_place_[{site, key}];
  if (origin == 0) {
    entries_.push_back({&births_.emplace_back(Birth{site, describe()}), 0});
    origin = static_cast<Origin>(entries_.size());
  }
  Birth& birth = *entry(origin).birth;
  if (!std::exchange(birth.unreported, true)) birth.finding = describe();
  return origin;
}

Origin Births::stored(Origin origin, engine::Site site) {
  const std::lock_guard lock(mutex_);
  Birth* birth = entry(origin).birth;
  Origin& extended = by_store_[{birth, site}];
  if (extended == 0) {
    entries_.push_back({birth, site});
    extended = static_cast<Origin>(entries_.size());
  }
  return extended | (origin & kBirthFlags);
}

void Births::excuse(Origin origin) {
  const std::lock_guard lock(mutex_);
  excused_.insert(entry(origin).birth->site);
}

void Births::disown(Origin origin) {
  const std::lock_guard lock(mutex_);
  entry(origin).birth->unreported = false;
}

report::Finding Births::describe(Origin origin) const {
  const std::lock_guard lock(mutex_);
  const auto [birth, store] = entry(origin);
  report::Finding finding = birth->finding;
  if (store != 0)
    finding.sites.insert(finding.sites.begin() + 1, {"write", "it is stored here", engine::stack_of(store)});
  return finding;
}

std::optional<report::Finding> Births::claim(Origin origin, std::string_view reaches) {
  if ((origin & kHashLike) != 0 || (origin & (kWrapped | kSpoiled)) == kWrapped) return std::nullopt;
  {
    const std::lock_guard lock(mutex_);
    Birth& birth = *entry(origin).birth;
    if ((origin & kWrapped) != 0 && excused_.contains(birth.site)) return std::nullopt;
    if (!std::exchange(birth.unreported, false)) return std::nullopt;
  }
  report::Finding finding = describe(origin);
  finding.message = fmt::format("{} {}", finding.message, reaches);
  return finding;
}

}  // namespace wg::check
