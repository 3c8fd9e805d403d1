#include "check/init/padding.h"

#include <algorithm>
#include <bit>

namespace wg::check {
namespace {

/// A longer period is more likely a row of a matrix than a struct.
constexpr uint64_t kLargestElement = 256;
/// From this size on, a copy with one missing number is more likely an array than a struct.
constexpr uint64_t kSmallestArray = 64;

bool repeats(std::span<const ShortGap> gaps, uint64_t period, uint64_t copied) {
  const auto has = [&](uint64_t start, uint64_t bytes) {
    return std::ranges::binary_search(gaps, ShortGap{start, bytes});
  };
  return 2 * period <= copied && std::ranges::all_of(gaps, [&](const ShortGap& gap) {
           return (gap.start < period || has(gap.start - period, gap.bytes)) &&
                  (gap.start + period + gap.bytes > copied || has(gap.start + period, gap.bytes));
         });
}

}  // namespace

bool looks_like_padding(std::span<const ShortGap> gaps, uint64_t copied) {
  if (gaps.empty()) return true;
  if (gaps.front().start == 0) return false;
  for (const ShortGap& later : gaps.subspan(1)) {
    const uint64_t period = later.start - gaps.front().start;
    if (period > kLargestElement) break;
    if (repeats(gaps, period, copied)) return true;
  }
  return std::ranges::all_of(gaps, [&](const ShortGap& gap) {
    const uint64_t alignment = std::bit_ceil(gap.bytes + 1);
    return (gap.start + gap.bytes) % alignment == 0 &&
           (copied < kSmallestArray || (gap.bytes > 2 && gap.bytes % 4 != 0));
  });
}

}  // namespace wg::check
