// The backward pass's scratch memory.
//
// Many blocks add to each row of dQ, so it is summed in float32 and rounded at the end. The sum is stored in patches of
// 64 x 64, each in the order of the registers that compute it: [warp][value][lane]. So additions coalesce, and a patch
// is one bulk copy.
#pragma once

#include "common/basics.h"

namespace attention {

constexpr int kPatchSide = 64;
constexpr int kPatchWarps = 4;

struct Patch {
  float values[kPatchWarps][kPatchSide / 2][kWarpSize];
};

/// Rows are counted through all sequences and heads, each padded to whole tiles so that no access needs a guard.
struct Workspace {
  static constexpr int kPadding = 128;  // the largest tile of queries

  static int padded(const Problem& problem) { return divide_up(problem.queries, kPadding) * kPadding; }
  static size_t rows(const Problem& problem) {
    return size_t{1} * problem.batch * problem.query_heads * padded(problem);
  }
  static size_t patches(const Problem& problem) {
    return rows(problem) / kPatchSide * (problem.head_size / kPatchSide);
  }
  static size_t bytes(const Problem& problem) {
    return patches(problem) * sizeof(Patch) + 2 * rows(problem) * sizeof(float);
  }
  static size_t semaphore_count(const Problem& problem) { return 1 + patches(problem); }

  Workspace(const Problem& problem, const BackwardArguments& arguments)
      : dq_sum(static_cast<Patch*>(arguments.workspace)),
        lse_log2(reinterpret_cast<float*>(dq_sum + patches(problem))),
        delta(lse_log2 + rows(problem)),
        tickets(arguments.semaphores),
        semaphores(tickets ? tickets + 1 : nullptr),
        heads(problem.query_heads),
        padded_queries(padded(problem)) {}

  __device__ int64_t row(int batch, int head, int query) const {
    return (int64_t{batch} * heads + head) * padded_queries + query;
  }

  /// The first patch of the 64 rows that hold `row`. The one for the next 64 columns, or else rows, follows it.
  template <int kHeadSize>
  static __device__ int patch(int64_t row) {
    return static_cast<int>(row / kPatchSide) * (kHeadSize / kPatchSide);
  }

  Patch* dq_sum;
  float* lse_log2;  // for each row
  float* delta;     // for each row: the dot product of O and dO
  int* tickets;     // null unless the pass is deterministic, like the next
  int* semaphores;  // for each patch: how many blocks have added to it
  int heads, padded_queries;
};

}  // namespace attention
