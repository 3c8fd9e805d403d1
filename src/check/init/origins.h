// Where each undefined value came from and went, as a number that fits a shadow.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "engine/ir/sites.h"
#include "report/finding.h"

namespace wg::check {

/// 0 is memory that nothing has written or read yet.
using Origin = uint32_t;

/// The value was computed from an undefined one, and not just copied. Padding never is.
constexpr Origin kComputed = 1U << 31;
/// The bytes are not uninitialised: two unordered writes left different values in them.
constexpr Origin kConflicting = 1U << 30;
/// An undefined condition chose the value, but each that it could have chosen was defined. Such an index is no wild
/// address. Only with kComputed, and never in global memory.
constexpr Origin kChosen = 1U << 29;
/// The value depends on whether a chosen one is less than another, which may have the same answer for every choice.
/// Merges step past the end of their input in that way, and then test the index. It gives only warnings.
constexpr Origin kDoubtful = 1U << 28;
constexpr Origin kOriginFlags = kComputed | kConflicting | kChosen | kDoubtful;

/// Which of two origins in one word says more.
constexpr Origin dominant(Origin a, Origin b) {
  const auto weight = [](Origin origin) {
    return (origin & kConflicting) != 0 ? 4
           : (origin & kComputed) == 0  ? 0
           : (origin & kDoubtful) != 0  ? 1
           : (origin & kChosen) != 0    ? 2
                                        : 3;
  };
  return a == 0 || weight(b) > weight(a) ? b : a;
}

/// A note on conflicting bytes.
constexpr const char* kConflictUsed = "the two write different values, and the result is used";

/// Lives as long as the process. Thread-safe.
class Origins {
 public:
  enum class Step : uint8_t { kLoad, kUse, kStore, kRace };

  /// Where an undefined value first enters a register. `source` tells apart the places that one site reads.
  /// `describe` gives a finding whose message names that place, and whose sites show it.
  Origin begin(engine::Site site, uint64_t source, const std::function<report::Finding()>& describe);
  /// A race between two writes. `describe` gives the whole finding.
  Origin conflict(engine::Site site, engine::Site other, const std::function<report::Finding()>& describe);
  /// The value's first use in a computation, or its latest store to global memory.
  Origin extend(Origin origin, Step step, engine::Site site);

  /// The load at `site` races with a write. If it found nothing there, that is the same bug, and already reported.
  void excuse(engine::Site site);
  bool is_excused(Origin origin) const;

  /// That of the finding for a use.
  report::Kind kind_of(Origin origin) const;
  /// The origin that `origin` was extended from.
  Origin root_of(Origin origin) const;
  /// For kConflicting, the race. Otherwise the message names the source, and the sites show its path so far.
  report::Finding describe(Origin origin) const;

 private:
  struct Entry {
    Step step;
    engine::Site site;
    Origin parent;
    std::unique_ptr<const report::Finding> finding;
  };

  const Entry& entry(Origin origin) const { return entries_[(origin & ~kOriginFlags) - 1]; }
  Origin intern(Step step, engine::Site site, uint64_t key, Origin parent,
                const std::function<report::Finding()>& describe);

  mutable std::mutex mutex_;
  std::deque<Entry> entries_;
  std::set<engine::Site> excused_;
  std::map<std::tuple<Step, engine::Site, uint64_t>, Origin> index_;
};

/// Origins with a cache for one worker in front.
class OriginCache {
 public:
  explicit OriginCache(Origins& origins) : origins(origins) {}

  template <class Describe>
  Origin begin(engine::Site site, uint64_t source, Describe describe) {
    return cached(Origins::Step::kLoad, site, source, [&] { return origins.begin(site, source, describe); });
  }
  template <class Describe>
  Origin conflict(engine::Site site, engine::Site other, Describe describe) {
    return cached(Origins::Step::kRace, site, other, [&] { return origins.conflict(site, other, describe); });
  }
  Origin computed(Origin origin, engine::Site site) {
    return (origin & kComputed) != 0 ? origin : extend(origin, Origins::Step::kUse, site);
  }
  Origin stored(Origin origin, engine::Site site) { return extend(origin, Origins::Step::kStore, site); }

  Origins& origins;

 private:
  struct Cached {
    uint64_t key;
    engine::Site site;
    Origin origin;
    Origins::Step step;
  };

  Origin extend(Origin origin, Origins::Step step, engine::Site site) {
    return cached(step, site, origin, [&] { return origins.extend(origin, step, site); });
  }

  template <class Find>
  Origin cached(Origins::Step step, engine::Site site, uint64_t key, Find find) {
    if (cache_.empty()) cache_.resize(512);
    Cached& entry = cache_[(site + key * 31 + static_cast<size_t>(step) * 131) % cache_.size()];
    if (entry.origin == 0 || entry.site != site || entry.key != key || entry.step != step)
      entry = {key, site, find(), step};
    return entry.origin;
  }

  std::vector<Cached> cache_;
};

}  // namespace wg::check
