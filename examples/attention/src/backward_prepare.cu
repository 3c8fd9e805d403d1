// Fills the workspace before the backward kernel: what it needs of each query, and zeros for it to add to.
#include <cmath>

#include "common/launch.cuh"
#include "common/workspace.h"

namespace attention {
namespace {

constexpr int kThreads = 256;

template <class T>
struct alignas(16) Chunk {
  T values[8];
};

template <int kCount>
DEVICE void zero(Patch* patches) {
  auto* const chunks = reinterpret_cast<float4*>(patches);
  for (int i = threadIdx.x; i < kCount * sizeof(Patch) / sizeof(float4); i += kThreads) chunks[i] = {};
}

/// A block takes 64 queries of one head.
template <class T, int kHeadSize>
__global__ void __launch_bounds__(kThreads) prepare_kernel(Problem problem, BackwardArguments in, Workspace workspace) {
  constexpr int kLanesPerRow = kHeadSize / 8;
  const int tiles = workspace.padded_queries / kPatchSide, head_index = blockIdx.x / tiles;
  const int batch = head_index / problem.query_heads, head = head_index % problem.query_heads;
  const int first_query = blockIdx.x % tiles * kPatchSide, column = threadIdx.x % kLanesPerRow * 8;
  const auto out = rows_in<const T>(in.forward.out, batch, head, problem.queries);
  const auto d_out = rows_in<const T>(in.d_out, batch, head, problem.queries);

#pragma unroll
  for (int row = 0; row < kPatchSide; row += kThreads / kLanesPerRow) {
    const int query = first_query + row + threadIdx.x / kLanesPerRow;
    float delta = 0, lse = -INFINITY;
    if (query < problem.queries) {
      const Chunk<T> a = *reinterpret_cast<const Chunk<T>*>(out[query] + column);
      const Chunk<T> b = *reinterpret_cast<const Chunk<T>*>(d_out[query] + column);
#pragma unroll
      for (int i = 0; i < 8; ++i) delta = fmaf(a.values[i], b.values[i], delta);
      lse = in.forward.lse[int64_t{head_index} * problem.queries + query];
    }
#pragma unroll
    for (int distance = kLanesPerRow / 2; distance > 0; distance /= 2) {
      delta += __shfl_xor_sync(kAllLanes, delta, distance);
    }
    if (column == 0) {
      workspace.delta[workspace.row(batch, head, query)] = delta;
      // An infinite denominator gives probabilities of 0 to padding, and to a query that sees no key.
      workspace.lse_log2[workspace.row(batch, head, query)] = lse == -INFINITY ? INFINITY : lse * kLog2E;
    }
  }

  const int patch = Workspace::patch<kHeadSize>(workspace.row(batch, head, first_query));
  zero<kHeadSize / kPatchSide>(workspace.dq_sum + patch);
}

}  // namespace

void prepare_backward(const Problem& problem, const BackwardArguments& arguments, cudaStream_t stream) {
  if (arguments.semaphores) {
    check_cuda(cudaMemsetAsync(arguments.semaphores, 0, Workspace::semaphore_count(problem) * sizeof(int), stream));
  }
  const Grid grid{static_cast<int>(Workspace::rows(problem) / kPatchSide), kThreads};
  with_type_and_head_size(problem, [&]<class T, int kHeadSize>() {
    launch(prepare_kernel<T, kHeadSize>, grid, stream, problem, arguments, Workspace(problem, arguments));
  });
}

}  // namespace attention
