// The backward pass for Hopper (Shah and others, "FlashAttention-3", algorithm 3).
//
// A block owns 128 keys, and each of its two consumer warpgroups 64 of them. As on sm_80, scores are computed with keys
// as rows, and only dS goes through shared memory, for dQ. Three kinds of pipeline join the roles:
//
//   loader --(Q, dO)--> consumers --(dS)--> consumers --(a patch of dQ each)--> adders
//
// The loader and the two adders are single threads of the producer warpgroup. An adder sums its patches into global
// memory, and does any waiting for a semaphore, while the consumers go on.
#include "common/launch.cuh"
#include "common/semaphore.cuh"
#include "common/softmax.cuh"
#include "common/work.cuh"
#include "sm90a/tma.cuh"
#include "sm90a/warpgroup.cuh"
#include "sm90a/wgmma.cuh"

namespace attention::sm90a {
namespace {

constexpr int kKeyTile = kConsumers * kGroupRows;
constexpr int kStages = 2;

struct Maps {
  CUtensorMap q, k, v, d_out;
};

template <class T, int kRows, int kColumns>
DEVICE void store_tile(Tile<T, kRows, kColumns>& tile, int first_row, const Packed<T, kColumns>& packed) {
#pragma unroll
  for (int column = 0; column < kColumns; column += 16) {
    const uint32_t to = tile.chunk(first_row, lane_index() % 16, column + lane_index() / 16 * 8);
    const uint32_t* from = &packed.pairs[column / 4];
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};"
                 :
                 : "r"(to), "r"(from[0]), "r"(from[1]), "r"(from[2]), "r"(from[3])
                 : "memory");
  }
}

/// A block's shared memory, and what each role does with it.
template <class T, int kHeadSize>
struct Block {
  // A step's dQ is one patch for each consumer: side by side for large heads, and one above the other for small ones.
  static constexpr int kQueryTile = kConsumers * kPatchSide * kPatchSide / kHeadSize;
  using Work = BackwardWork<kQueryTile, kKeyTile>;

  Tile<T, kKeyTile, kHeadSize> k, v;
  Tile<T, kQueryTile, kHeadSize> q[kStages], d_out[kStages];
  Tile<T, kKeyTile, kQueryTile> ds[kStages];
  Patch dq[kConsumers];
  float lse_log2[kStages][kQueryTile], delta[kStages][kQueryTile];
  Barrier keys_loaded;
  Pipeline<kStages> query_pipeline;
  Pipeline<kStages> ds_pipeline;
  Pipeline<1> dq_pipelines[kConsumers];
  int ticket;

  DEVICE void init(const Workspace& workspace) {
    ticket = take_ticket(workspace.tickets);
    keys_loaded.init(1);
    query_pipeline.init(1, kConsumerWarps);
    ds_pipeline.init(kConsumerWarps, kConsumerWarps);
    for (auto& pipeline : dq_pipelines) pipeline.init(kGroupWarps, 1);
    fence_shared_for_async();
  }

  DEVICE void load(const Work& work, const Maps& maps, const Workspace& workspace) {
    if (work.steps() == 0) return;
    keys_loaded.arrive_and_expect(sizeof k + sizeof v);
    start_load(k, maps.k, work.batch(), work.key_head(), work.first_key(), keys_loaded);
    start_load(v, maps.v, work.batch(), work.key_head(), work.first_key(), keys_loaded);
    for (auto step = work.first_step(); step.number < work.steps(); step = work.after(step)) {
      const int64_t row = workspace.row(work.batch(), step.head, step.first_query);
      const int stage = query_pipeline.wait_until_free(step.number);
      Barrier& full = query_pipeline.full(step.number);
      full.arrive_and_expect(sizeof q[0] + sizeof d_out[0] + sizeof lse_log2[0] + sizeof delta[0]);
      start_load(q[stage], maps.q, work.batch(), step.head, step.first_query, full);
      start_load(d_out[stage], maps.d_out, work.batch(), step.head, step.first_query, full);
      start_load(lse_log2[stage], workspace.lse_log2 + row, full);
      start_load(delta[stage], workspace.delta + row, full);
    }
  }

  DEVICE void add(const Work& work, const Workspace& workspace, int consumer) {
    for (auto step = work.first_step(); step.number < work.steps(); step = work.after(step)) {
      const int patch =
          Workspace::patch<kHeadSize>(workspace.row(work.batch(), step.head, step.first_query)) + consumer;
      if (workspace.semaphores) {
        wait_for_turn(workspace.semaphores + patch, work.turn(step));
        fence_global_for_async();
      }
      dq_pipelines[consumer].wait_until_full(step.number);
      start_add(workspace.dq_sum + patch, dq[consumer]);
      wait_until_adds_have_read();
      dq_pipelines[consumer].empty(step.number).arrive();
      if (workspace.semaphores) {
        wait_until_adds_are_done();  // having read its source does not yet order an addition before the next block's
        fence_global_for_async();
        end_turn(workspace.semaphores + patch);
      }
    }
  }

  /// This consumer's patch of dQ = dS K, which needs the other's half of dS too.
  DEVICE void start_dq(Fragment<kPatchSide>& patch, int step, int consumer) {
    const int first_query = consumer * kPatchSide % kQueryTile, first_column = consumer * kPatchSide % kHeadSize;
    const int stage = ds_pipeline.wait_until_full(step);
    start_product<Mode::kSet>(patch, columns_of(ds[stage], first_query), columns_of(k, first_column));
  }

  DEVICE void send_dq(const Fragment<kPatchSide>& patch, int step, int warp) {
    const int consumer = warp / kGroupWarps;
    dq_pipelines[consumer].wait_until_free(step);
#pragma unroll
    for (int i = 0; i < patch.kSize; ++i) dq[consumer].values[warp % kGroupWarps][i][lane_index()] = patch[i];
    fence_shared_for_async();
    dq_pipelines[consumer].full(step).arrive_as_warp();
  }

  DEVICE void send_ds(const Packed<T, kQueryTile>& packed, int step, int warp) {
    store_tile(ds[ds_pipeline.wait_until_free(step)], warp * kFragmentRows, packed);
    fence_shared_for_async();
    ds_pipeline.full(step).arrive_as_warp();
  }

  DEVICE void consume(const Work& work, const Problem& problem, const BackwardArguments& in, const Mask& mask,
                      int warp) {
    const int consumer = warp / kGroupWarps, key = work.first_key() + warp * kFragmentRows;
    Fragment<kHeadSize> dk = {}, dv = {};
    if (work.steps() > 0) keys_loaded.wait(0);

    for (auto step = work.first_step(); step.number < work.steps(); step = work.after(step)) {
      const int stage = query_pipeline.wait_until_full(step.number);
      Fragment<kQueryTile> p, gradient;  // S and dP, which become P and dS
      start_product<Mode::kSet>(p, rows_of(k, consumer * kGroupRows), rows_of(q[stage]));
      start_product<Mode::kSet>(gradient, rows_of(v, consumer * kGroupRows), rows_of(d_out[stage]));

      finish_products<1>(p);
      mask.apply_transposed(p, step.first_query, key);
      recompute_softmax(p, problem.scale * kLog2E, lse_log2[stage]);
      finish_products<0>(gradient);
      softmax_gradient(gradient, p, delta[stage]);
      auto packed_p = pack<T>(p), packed_ds = pack<T>(gradient);

      // dV runs while dS is exchanged, and dK while dQ is sent.
      start_product<Mode::kAdd>(dv, packed_p, columns_of(d_out[stage]));
      send_ds(packed_ds, step.number, warp);
      Fragment<kPatchSide> patch;
      start_dq(patch, step.number, consumer);
      start_product<Mode::kAdd>(dk, packed_ds, columns_of(q[stage]));
      finish_products<1>(dv, patch);
      ds_pipeline.empty(step.number).arrive_as_warp();
      send_dq(patch, step.number, warp);
      finish_products<0>(dk);
      query_pipeline.empty(step.number).arrive_as_warp();
    }

    dk.scale_rows(problem.scale, problem.scale);
    store_rows(rows_in<T>(in.dk, work.batch(), work.key_head(), problem.keys).from(key), dk);
    store_rows(rows_in<T>(in.dv, work.batch(), work.key_head(), problem.keys).from(key), dv);
  }
};

template <class T, int kHeadSize>
__global__ void __launch_bounds__(kThreads, 1)
    backward_kernel(Problem problem, BackwardArguments in, const __grid_constant__ Maps maps, Mask mask,
                    Workspace workspace) {
  extern __shared__ __align__(kSwizzleBytes) unsigned char memory[];
  auto& block = *reinterpret_cast<Block<T, kHeadSize>*>(memory);
  if (threadIdx.x == 0) block.init(workspace);
  __syncthreads();

  const typename Block<T, kHeadSize>::Work work(problem, mask, __shfl_sync(kAllLanes, block.ticket, 0));
  const int warp = warp_index();
  if (warp < kGroupWarps) {
    become_producer();
    if (lane_index() != 0) return;
    if (warp < kConsumers) block.add(work, workspace, warp);
    if (warp == kConsumers) block.load(work, maps, workspace);
  } else {
    become_consumer();
    block.consume(work, problem, in, mask, warp - kGroupWarps);
  }
}

}  // namespace

void backward(const Problem& problem, const BackwardArguments& arguments, cudaStream_t stream) {
  with_type_and_head_size(problem, [&]<class T, int kHeadSize>() {
    using B = Block<T, kHeadSize>;
    const ForwardArguments& forward = arguments.forward;
    const Maps maps{make_tensor_map(problem, forward.q, problem.queries, problem.query_heads, B::kQueryTile),
                    make_tensor_map(problem, forward.k, problem.keys, problem.key_heads, kKeyTile),
                    make_tensor_map(problem, forward.v, problem.keys, problem.key_heads, kKeyTile),
                    make_tensor_map(problem, arguments.d_out, problem.queries, problem.query_heads, B::kQueryTile)};
    const Grid grid{B::Work::blocks(problem), kThreads, sizeof(B)};
    launch(backward_kernel<T, kHeadSize>, grid, stream, problem, arguments, maps, Mask(problem),
           Workspace(problem, arguments));
  });
}

}  // namespace attention::sm90a
