// Which keys a query sees. No mask, a causal one and a sliding window are all a band of diagonals.
#pragma once

#include <algorithm>
#include <cmath>

#include "common/fragment.cuh"

namespace attention {

/// From `begin` up to, but without, `end`.
struct Range {
  int begin, end;

  DEVICE int size() const { return end - begin; }
};

class Mask {
 public:
  explicit Mask(const Problem& problem) : queries_(problem.queries), keys_(problem.keys) {
    const int all = queries_ + keys_;
    const auto reach = [all](int window) { return window == kUnlimited ? all : std::min(window, all); };
    low_ = keys_ - queries_ - reach(problem.window_left);
    high_ = keys_ - queries_ + (problem.causal ? 0 : reach(problem.window_right));
  }

  /// The tiles of keys that a tile of queries sees any of.
  template <int kQueryTile, int kKeyTile>
  DEVICE Range key_tiles(int first_query) const {
    const int last_query = min(first_query + kQueryTile, queries_) - 1;
    return tiles_between<kKeyTile>(max(first_query + low_, 0), min(last_query + high_, keys_ - 1));
  }

  /// The inverse: the tiles of queries that see any of a tile of keys.
  template <int kQueryTile, int kKeyTile>
  DEVICE Range query_tiles(int first_key) const {
    const int last_key = min(first_key + kKeyTile, keys_) - 1;
    return tiles_between<kQueryTile>(max(first_key - high_, 0), min(last_key - low_, queries_ - 1));
  }

  /// Sets hidden scores to -infinity, where rows are queries and columns are keys.
  template <int kKeys>
  DEVICE void apply(Fragment<kKeys>& scores, int first_query, int first_key) const {
    if (shows_all(first_query, kFragmentRows, first_key, kKeys)) return;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int query = first_query + row_of_half(half);
      keep_columns(scores, half, query + low_ - first_key, min(query + high_, keys_ - 1) - first_key);
    }
  }

  /// The same, where rows are keys and columns are queries.
  template <int kQueries>
  DEVICE void apply_transposed(Fragment<kQueries>& scores, int first_query, int first_key) const {
    if (shows_all(first_query, kQueries, first_key, kFragmentRows)) return;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int key = first_key + row_of_half(half);
      keep_columns(scores, half, key - high_ - first_query, key < keys_ ? key - low_ - first_query : -1);
    }
  }

 private:
  template <int kTile>
  static DEVICE Range tiles_between(int first, int last) {
    return first <= last ? Range{first / kTile, last / kTile + 1} : Range{0, 0};
  }

  /// True for most tiles, which then cost nothing.
  DEVICE bool shows_all(int first_query, int queries, int first_key, int keys) const {
    const int last_query = first_query + queries - 1, last_key = first_key + keys - 1;
    return last_key < keys_ && first_key - last_query >= low_ && last_key - first_query <= high_;
  }

  template <int kColumns>
  static DEVICE void keep_columns(Fragment<kColumns>& scores, int half, int first, int last) {
    first -= first_column();
    last -= first_column();
#pragma unroll
    for (int i = 0; i < scores.kSize; ++i) {
      if (half_of(i) == half && (column_offset(i) < first || column_offset(i) > last)) scores[i] = -INFINITY;
    }
  }

  int queries_, keys_;
  int low_, high_;  // query i sees key j if low_ <= j - i <= high_
};

}  // namespace attention
