// Turns the workspace's sum into dQ, after the backward kernel.
#include "common/fragment.cuh"
#include "common/launch.cuh"
#include "common/workspace.h"

namespace attention {
namespace {

constexpr int kThreads = kPatchWarps * kWarpSize;

/// A block takes one patch.
template <class T, int kHeadSize>
__global__ void __launch_bounds__(kThreads) finish_kernel(Problem problem, Tensor dq, Workspace workspace) {
  constexpr int kAcross = kHeadSize / kPatchSide;
  const int tiles = workspace.padded_queries / kPatchSide, tile = blockIdx.x / kAcross, warp = warp_index();
  const int batch = tile / tiles / problem.query_heads, head = tile / tiles % problem.query_heads;

  Fragment<kPatchSide> sum;
#pragma unroll
  for (int i = 0; i < sum.kSize; ++i) sum[i] = workspace.dq_sum[blockIdx.x].values[warp][i][lane_index()];
  sum.scale_rows(problem.scale, problem.scale);

  Rows<T> to = rows_in<T>(dq, batch, head, problem.queries).from(tile % tiles * kPatchSide + warp * kFragmentRows);
  to.first += blockIdx.x % kAcross * kPatchSide;
  store_rows(to, sum);
}

}  // namespace

void finish_backward(const Problem& problem, const BackwardArguments& arguments, cudaStream_t stream) {
  const Grid grid{static_cast<int>(Workspace::patches(problem)), kThreads};
  with_type_and_head_size(problem, [&]<class T, int kHeadSize>() {
    launch(finish_kernel<T, kHeadSize>, grid, stream, problem, arguments.dq, Workspace(problem, arguments));
  });
}

}  // namespace attention
