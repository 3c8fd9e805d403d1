// The backward pass for sm_80 and later (Dao, "FlashAttention-2", algorithm 2).
//
// A block owns a tile of keys, and each warp 16 of them. Scores are computed transposed, with keys as rows, so that P
// and dS are already in the registers that dV and dK need them in. Only dQ sums over all the block's keys, so for it dS
// goes through shared memory.
#include "common/launch.cuh"
#include "common/semaphore.cuh"
#include "common/softmax.cuh"
#include "common/work.cuh"
#include "common/workspace.h"
#include "sm80/copy.cuh"
#include "sm80/mma.cuh"

namespace attention::sm80 {
namespace {

// Twice the keys would halve the additions to dQ, but would not fit in the 99 KiB that sm_86 and sm_89 give a block.
constexpr int kThreads = kPatchWarps * kWarpSize;
constexpr int kKeyTile = kPatchWarps * kFragmentRows;
constexpr int kQueryTile = kPatchSide;

using Work = BackwardWork<kQueryTile, kKeyTile>;

template <class T, int kHeadSize>
struct Shared {
  Tile<T, kKeyTile, kHeadSize> k, v;
  Tile<T, kQueryTile, kHeadSize> q, d_out;
  Tile<T, kKeyTile, kQueryTile> ds;
  float lse_log2[kQueryTile], delta[kQueryTile];
  int ticket;
};

/// sm_80 has no stmatrix.
template <class T>
DEVICE void store_tile(Tile<T, kKeyTile, kQueryTile>& tile, int first_row, const Packed<T, kQueryTile>& packed) {
#pragma unroll
  for (int i = 0; i < kQueryTile / 4; ++i) {
    const uint32_t to = tile.chunk(first_row, row_of_half(i % 2), i / 2 * 8) + first_column() * sizeof(T);
    asm volatile("st.shared.b32 [%0], %1;" : : "r"(to), "r"(packed.pairs[i]) : "memory");
  }
}

/// dQ += dS K, where each warp takes 16 queries.
template <class T, int kHeadSize>
DEVICE void add_to_dq(Patch* patches, const Shared<T, kHeadSize>& shared, int warp) {
#pragma unroll
  for (int patch = 0; patch < kHeadSize / kPatchSide; ++patch) {
    Fragment<kPatchSide> dq[1] = {};
    multiply(dq, columns_of(shared.ds, warp * kFragmentRows), columns_of(shared.k, patch * kPatchSide));
#pragma unroll
    for (int i = 0; i < dq[0].kSize; ++i) atomicAdd(&patches[patch].values[warp][i][lane_index()], dq[0][i]);
  }
}

template <class T, int kHeadSize>
__global__ void __launch_bounds__(kThreads)
    backward_kernel(Problem problem, BackwardArguments in, Mask mask, Workspace workspace) {
  extern __shared__ __align__(kSwizzleBytes) unsigned char memory[];
  auto& shared = *reinterpret_cast<Shared<T, kHeadSize>*>(memory);
  if (threadIdx.x == 0) shared.ticket = take_ticket(workspace.tickets);
  __syncthreads();

  const Work work(problem, mask, shared.ticket);
  const int warp = warp_index(), own_row = warp * kFragmentRows;
  const auto keys_in = [&](const Tensor& tensor) {
    return rows_in<const T>(tensor, work.batch(), work.key_head(), problem.keys).from(work.first_key());
  };
  const auto start_copies = [&](Work::Step step) {
    const auto queries_in = [&](const Tensor& tensor) {
      return rows_in<const T>(tensor, work.batch(), step.head, problem.queries).from(step.first_query);
    };
    const int64_t row = workspace.row(work.batch(), step.head, step.first_query);
    start_copy<kThreads>(shared.q, queries_in(in.forward.q));
    start_copy<kThreads>(shared.d_out, queries_in(in.d_out));
    start_copy(shared.lse_log2, workspace.lse_log2 + row);
    start_copy(shared.delta, workspace.delta + row);
  };
  if (work.steps() > 0) {
    start_copy<kThreads>(shared.k, keys_in(in.forward.k));
    start_copy<kThreads>(shared.v, keys_in(in.forward.v));
    start_copies(work.first_step());
  }

  Fragment<kHeadSize> dk[1] = {}, dv[1] = {};  // stacks of one: these alone can take half the registers
  for (auto step = work.first_step(); step.number < work.steps(); step = work.after(step)) {
    wait_for_own_copies();
    __syncthreads();  // this step's queries are here, and all warps are done with the last dS

    Fragment<kQueryTile> p[1] = {}, ds[1] = {};
    multiply(p, rows_of(shared.k, own_row), rows_of(shared.q));
    mask.apply_transposed(p[0], step.first_query, work.first_key() + own_row);
    recompute_softmax(p[0], problem.scale * kLog2E, shared.lse_log2);
    multiply(ds, rows_of(shared.v, own_row), rows_of(shared.d_out));
    softmax_gradient(ds[0], p[0], shared.delta);

    const Packed<T, kQueryTile> packed_p[] = {pack<T>(p[0])}, packed_ds[] = {pack<T>(ds[0])};
    store_tile(shared.ds, own_row, packed_ds[0]);
    multiply(dv, packed_p, columns_of(shared.d_out));
    multiply(dk, packed_ds, columns_of(shared.q));

    // One thread holds the semaphore for the block, and the first patch's stands for all of these queries.
    const int patch = Workspace::patch<kHeadSize>(workspace.row(work.batch(), step.head, step.first_query));
    if (workspace.semaphores && threadIdx.x == 0) wait_for_turn(workspace.semaphores + patch, work.turn(step));
    __syncthreads();  // dS is whole, all warps are done with the queries, and it is this block's turn
    if (step.number + 1 < work.steps()) start_copies(work.after(step));
    add_to_dq(workspace.dq_sum + patch, shared, warp);
    if (workspace.semaphores) {
      __syncthreads();  // all warps have added
      if (threadIdx.x == 0) end_turn(workspace.semaphores + patch);
    }
  }

  const int key = work.first_key() + own_row;
  dk[0].scale_rows(problem.scale, problem.scale);
  store_rows(rows_in<T>(in.dk, work.batch(), work.key_head(), problem.keys).from(key), dk[0]);
  store_rows(rows_in<T>(in.dv, work.batch(), work.key_head(), problem.keys).from(key), dv[0]);
}

}  // namespace

void backward(const Problem& problem, const BackwardArguments& arguments, cudaStream_t stream) {
  with_type_and_head_size(problem, [&]<class T, int kHeadSize>() {
    const Grid grid{Work::blocks(problem), kThreads, sizeof(Shared<T, kHeadSize>)};
    launch(backward_kernel<T, kHeadSize>, grid, stream, problem, arguments, Mask(problem),
           Workspace(problem, arguments));
  });
}

}  // namespace attention::sm80
