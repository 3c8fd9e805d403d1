// The findings of one launch.
#pragma once

#include <cstdint>

#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <tuple>

#include "engine/launch.h"
#include "engine/simt/events.h"
#include "memory/description.h"
#include "report/sink.h"
#include "support/function_ref.h"

namespace wg::check {

/// Folds repeats as they come, and shows each finding by its lowest thread, whichever worker got there first.
/// Thread-safe.
class LaunchFindings {
 public:
  /// Findings with equal keys are one.
  struct Key {
    report::Kind kind;
    /// What they are about, or 0. One bug can show on many lines, so only the first few findings for an object stand
    /// alone.
    uint64_t object = 0;
    uint64_t first = 0, second = 0, variant = 0;

    auto operator<=>(const Key&) const = default;
  };

  LaunchFindings(engine::LaunchSpec spec, report::Sink& sink) : spec_(std::move(spec)), sink_(sink) {}

  /// `describe` is called only if this occurrence is the one to show: the weightiest, and of those the lowest thread.
  /// The kernel and the launch are added to its result.
  void add(Key key, engine::Where where, uint64_t count, FunctionRef<report::Finding()> describe, int weight = 0);
  /// A finding has said that the accesses on this line go to a wrong address, so their faults are no news.
  void excuse_faults(engine::Site line);
  bool are_faults_excused(engine::Site line);
  /// The accesses on this line go to an address that comes from a wrapped integer, which `describe` shows.
  void suspect(engine::Site line, FunctionRef<report::Finding()> describe);
  std::optional<report::Finding> suspect_of(engine::Site line);
  /// Lets a debugger stop where a value is made that may yet become a finding. Its site gets the role "birth".
  void offer_origin(engine::Where where, FunctionRef<report::Finding()> describe) const;
  bool has_errors();
  /// Sends what has been added since the last call.
  void flush();

  const engine::LaunchSpec& spec() const { return spec_; }
  report::Thread thread_at(engine::Where where) const;
  /// A site whose label is `what`, followed by " by thread (31,0,0): warp 0, lane 31".
  report::Site site(std::string role, engine::Where where, const std::string& what) const;
  /// Adds the kernel, the launch's shape, and its site.
  void place(report::Finding& finding) const;

  /// A FindingHook, or empty.
  std::function<void(const report::Finding&, uint64_t block, uint32_t thread)> on_first;

 private:
  struct Entry {
    report::Finding finding;
    std::tuple<int, uint64_t, uint32_t> rank{INT32_MAX, 0, 0};
    uint64_t unsent = 0;
    bool sent = false, stands_for_more = false;
  };

  const engine::LaunchSpec spec_;
  report::Sink& sink_;
  std::mutex mutex_;
  std::map<Key, Entry> entries_;
  std::set<engine::Site> excused_;
  std::map<engine::Site, report::Finding> suspects_;
};

/// LaunchFindings::site, for any launch.
report::Site thread_site(const engine::LaunchSpec& spec, std::string role, engine::Where where,
                         const std::string& what);
/// The line of a kernel that has launched a grid. Its label is `what`, followed by " here, by thread...".
report::Site launcher_site(std::string role, std::string_view what, const engine::Launcher& launcher);

/// "read", "write" or "atomic"
const char* name_of(engine::Use use);
/// The same for allocations that one call made, and never 0.
uint64_t object_key(const memory::Allocation& allocation);

}  // namespace wg::check
