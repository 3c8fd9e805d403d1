#include "check/common/launch_findings.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "support/dim3_text.h"

namespace wg::check {
namespace {

/// Causes come first. A broken barrier lets threads race, a race or a missing write gives them a wrong index, and a bad
/// access, which is skipped, leads to a failed assertion or an endless wait.
int place_among_causes(report::Kind kind) {
  using enum report::Kind;
  constexpr std::array kCauses{kBarrierError, kDataRace, kUninitializedRead};
  if (kind == kAssertion || kind == kDeadlock) return kCauses.size() + 1;
  return static_cast<int>(std::ranges::find(kCauses, kind) - kCauses.begin());
}

report::Thread thread_in(const engine::LaunchSpec& spec, engine::Where where) {
  return {spec.grid.position(where.block), spec.block.position(where.thread),
          static_cast<int>(where.thread / engine::kWarpSize), static_cast<int>(where.thread % engine::kWarpSize)};
}

}  // namespace

void LaunchFindings::add(Key key, engine::Where where, uint64_t count, FunctionRef<report::Finding()> describe,
                         int weight) {
  std::unique_lock lock(mutex_);
  constexpr ptrdiff_t kMostForAnObject = 4;
  if (key.object != 0 && !entries_.contains(key)) {
    const auto first = entries_.lower_bound({key.kind, key.object}),
               end = entries_.lower_bound({key.kind, key.object + 1});
    if (std::distance(first, end) >= kMostForAnObject) {
      Entry& last = std::prev(end)->second;
      last.unsent += count;
      last.stands_for_more = true;
      return;
    }
  }
  const auto [found, added] = entries_.try_emplace(key);
  Entry& entry = found->second;
  entry.unsent += count;
  const std::tuple rank(-weight, where.block, where.thread);
  if (entry.sent || rank >= entry.rank) return;
  entry.rank = rank;
  entry.finding = describe();
  entry.finding.kind = key.kind;
  place(entry.finding);
  if (!added || !on_first) return;
  lock.unlock();
  on_first(entry.finding, where.block, where.thread);
}

void LaunchFindings::excuse_faults(engine::Site line) {
  const std::lock_guard lock(mutex_);
  excused_.insert(line);
}

bool LaunchFindings::are_faults_excused(engine::Site line) {
  const std::lock_guard lock(mutex_);
  return excused_.contains(line);
}

void LaunchFindings::suspect(engine::Site line, FunctionRef<report::Finding()> describe) {
  const std::lock_guard lock(mutex_);
  if (!suspects_.contains(line)) suspects_.emplace(line, describe());
}

std::optional<report::Finding> LaunchFindings::suspect_of(engine::Site line) {
  const std::lock_guard lock(mutex_);
  const auto found = suspects_.find(line);
  return found != suspects_.end() ? std::optional(found->second) : std::nullopt;
}

void LaunchFindings::offer_origin(engine::Where where, FunctionRef<report::Finding()> describe) const {
  if (!on_first) return;
  report::Finding finding = describe();
  finding.sites.front().role = "birth";
  on_first(finding, where.block, where.thread);
}

bool LaunchFindings::has_errors() {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(entries_,
                             [](const auto& each) { return each.second.finding.severity == report::Severity::kError; });
}

void LaunchFindings::flush() {
  const std::lock_guard lock(mutex_);
  // The sink folds findings on one line into the first that it gets.
  std::vector<Entry*> waiting;
  for (auto& [key, entry] : entries_) {
    if (entry.unsent != 0) waiting.push_back(&entry);
  }
  std::ranges::stable_sort(
      waiting, {}, [](const Entry* entry) { return std::pair(place_among_causes(entry->finding.kind), entry->rank); });
  for (Entry* entry : waiting) {
    entry->finding.count = std::exchange(entry->unsent, 0);
    if (!std::exchange(entry->sent, true) && entry->stands_for_more) {
      entry->finding.notes.emplace_back("the count includes other lines that do the same to this memory");
      entry->finding.insertion.reset();  // it would mend only this one
    }
    sink_.finding(entry->finding);
  }
}

report::Thread LaunchFindings::thread_at(engine::Where where) const { return thread_in(spec_, where); }

report::Site LaunchFindings::site(std::string role, engine::Where where, const std::string& what) const {
  return thread_site(spec_, std::move(role), where, what);
}

report::Site thread_site(const engine::LaunchSpec& spec, std::string role, engine::Where where,
                         const std::string& what) {
  if (spec.launcher && spec.launcher->transfers)
    return launcher_site(std::move(role), what + " asked for", *spec.launcher);
  const report::Thread thread = thread_in(spec, where);
  const std::string block = spec.grid.volume() > 1 ? " of block " + position_text(thread.block) : "";
  return {std::move(role),
          fmt::format("{} by thread {}{}: warp {}, lane {}", what, position_text(thread.thread), block, thread.warp,
                      thread.lane),
          engine::stack_of(where.site), thread};
}

report::Site launcher_site(std::string role, std::string_view what, const engine::Launcher& launcher) {
  return {std::move(role),
          fmt::format("{} here, by thread {} of block {} of launch {}", what, position_text(launcher.thread),
                      position_text(launcher.block), launcher.number),
          engine::stack_of(launcher.site)};
}

void LaunchFindings::place(report::Finding& finding) const {
  if (finding.launch) return;  // a race between writes belongs to their launch, not to the one that reads the result
  finding.kernel = spec_.kernel->info().plain_name;
  finding.launch = {spec_.number, spec_.grid, spec_.block, spec_.dynamic_shared};
  std::erase_if(finding.sites, [](const report::Site& site) { return site.role == "launch"; });
  if (spec_.launcher && !spec_.launcher->transfers)
    finding.sites.push_back(launcher_site("launch", "launched", *spec_.launcher));
  if (spec_.stack) {
    finding.sites.push_back(
        {"launch", spec_.launcher ? "it descends from this launch" : "launched here", spec_.stack.frames()});
  }
}

const char* name_of(engine::Use use) {
  return use == engine::Use::kRead ? "read" : use == engine::Use::kWrite ? "write" : "atomic";
}

uint64_t object_key(const memory::Allocation& allocation) {
  if (allocation.kind == memory::Kind::kHeap) return reinterpret_cast<uintptr_t>(allocation.made.device.get()) + 1;
  return allocation.made.host ? (uint64_t{allocation.made.host.id()} << 40) + allocation.size : allocation.id;
}

}  // namespace wg::check
