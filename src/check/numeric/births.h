// Where each NaN, infinity and wrapped integer was made, as a number that fits a shadow.
#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <set>

#include "check/init/origins.h"
#include "support/function_ref.h"

namespace wg::check {

// Flags of the numeric check's origins. One with none of them is a NaN or an infinity.

/// An integer whose true value does not fit its 32 bits. That is no bug yet: unsigned arithmetic may mean it.
constexpr Origin kWrapped = 1U << 27;
/// The program has taken a wrapped integer at face value, as by widening it, and this is the result.
constexpr Origin kSpoiled = 1U << 26;
/// The wrap looks like a step of a hash. It matters only if it makes a bad address.
constexpr Origin kHashLike = 1U << 25;
/// It is a difference, as when sequence numbers are compared, so its sign may be meant.
constexpr Origin kDifference = 1U << 24;
constexpr Origin kBirthFlags = kWrapped | kSpoiled | kHashLike | kDifference;

/// Lives as long as the process. Thread-safe.
class Births {
 public:
  /// A value has been made at `site`. `key` tells apart the births of one site. `describe` gives a finding whose
  /// message names the value, and whose sites show its making.
  Origin add(engine::Site site, uint64_t key, FunctionRef<report::Finding()> describe);
  /// The same value, last stored to global memory at `site`.
  Origin stored(Origin origin, engine::Site site);

  /// The value has been mixed as a hash is, so no wrap from the same place is a finding.
  void excuse(Origin origin);
  /// Values from its place are no findings until the next is made.
  void disown(Origin origin);

  report::Finding describe(Origin origin) const;
  /// The finding for a value that `reaches` something, as in "reaches the host". None if the value is no bug, or if
  /// that has been said since it was last made.
  std::optional<report::Finding> claim(Origin origin, std::string_view reaches);

 private:
  struct Birth {
    engine::Site site;
    report::Finding finding;
    bool unreported = true;
  };
  struct Entry {
    Birth* birth;
    engine::Site store;
  };

  const Entry& entry(Origin origin) const { return entries_[(origin & ~kBirthFlags) - 1]; }

  mutable std::mutex mutex_;
  std::deque<Birth> births_;
  std::deque<Entry> entries_;
  std::map<std::pair<engine::Site, uint64_t>, Origin> by_place_;
  std::map<std::pair<const Birth*, engine::Site>, Origin> by_store_;
  std::set<engine::Site> excused_;
};

}  // namespace wg::check
