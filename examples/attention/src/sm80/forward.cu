// The forward pass for sm_80 and later (Dao, "FlashAttention-2", algorithm 1).
//
// A block owns a tile of queries, and walks over the keys that they see. Each warp owns some of the queries, so warps
// never exchange results. V arrives while the scores are computed, and the next K while V is used.
#include "common/launch.cuh"
#include "common/softmax.cuh"
#include "common/work.cuh"
#include "sm80/copy.cuh"
#include "sm80/mma.cuh"

namespace attention::sm80 {
namespace {

constexpr int kWarps = 4;
constexpr int kThreads = kWarps * kWarpSize;
constexpr int kStack = 2;  // fragments for each warp: as many as its registers hold
constexpr int kQueryTile = kWarps * kStack * kFragmentRows;
constexpr int kKeyTile = 64;

template <class T, int kHeadSize>
struct Shared {
  Tile<T, kQueryTile, kHeadSize> q;
  Tile<T, kKeyTile, kHeadSize> k, v;
};

template <class T, int kHeadSize>
__global__ void __launch_bounds__(kThreads) forward_kernel(Problem problem, ForwardArguments in, Mask mask) {
  // Bytes, and not T: all instances of the template declare the same variable, so they must agree on its type.
  extern __shared__ __align__(kSwizzleBytes) unsigned char memory[];
  auto& shared = *reinterpret_cast<Shared<T, kHeadSize>*>(memory);

  const int tiles = divide_up(problem.queries, kQueryTile);
  const auto [batch, head, tile] = place_of_block(blockIdx.x, problem.batch, problem.query_heads, tiles);
  const int first_query = (tiles - 1 - tile) * kQueryTile;  // the last queries see the most keys
  const int key_head = head / (problem.query_heads / problem.key_heads);
  const int own_row = warp_index() * kStack * kFragmentRows;
  const auto q = rows_in<const T>(in.q, batch, head, problem.queries);
  const auto k = rows_in<const T>(in.k, batch, key_head, problem.keys);
  const auto v = rows_in<const T>(in.v, batch, key_head, problem.keys);

  const Range key_tiles = mask.key_tiles<kQueryTile, kKeyTile>(first_query);
  if (key_tiles.size() > 0) {
    start_copy<kThreads>(shared.q, q.from(first_query));
    start_copy<kThreads>(shared.k, k.from(key_tiles.begin * kKeyTile));
  }

  Fragment<kHeadSize> out[kStack] = {};
  OnlineSoftmax softmax[kStack];
  for (int key_tile = key_tiles.begin; key_tile < key_tiles.end; ++key_tile) {
    const int first_key = key_tile * kKeyTile;
    wait_for_own_copies();
    __syncthreads();  // K is here, and all warps are done with the last V
    start_copy<kThreads>(shared.v, v.from(first_key));
    Fragment<kKeyTile> scores[kStack] = {};
    multiply(scores, rows_of(shared.q, own_row), rows_of(shared.k));

    wait_for_own_copies();
    __syncthreads();  // V is here, and all warps are done with K
    if (key_tile + 1 < key_tiles.end) start_copy<kThreads>(shared.k, k.from(first_key + kKeyTile));
    Packed<T, kKeyTile> weights[kStack];
#pragma unroll
    for (int s = 0; s < kStack; ++s) {
      mask.apply(scores[s], first_query + own_row + s * kFragmentRows, first_key);
      softmax[s].weigh(scores[s], problem.scale * kLog2E);
      softmax[s].rescale(out[s]);
      weights[s] = pack<T>(scores[s]);
    }
    multiply(out, weights, columns_of(shared.v));
  }

  float* const lse = in.lse + (int64_t{batch} * problem.query_heads + head) * problem.queries;
#pragma unroll
  for (int s = 0; s < kStack; ++s) {
    const int query = first_query + own_row + s * kFragmentRows;
    softmax[s].finish(out[s], rows_in<T>(in.out, batch, head, problem.queries).from(query), lse + query);
  }
}

}  // namespace

void forward(const Problem& problem, const ForwardArguments& arguments, cudaStream_t stream) {
  const int blocks = problem.batch * problem.query_heads * divide_up(problem.queries, kQueryTile);
  with_type_and_head_size(problem, [&]<class T, int kHeadSize>() {
    const Grid grid{blocks, kThreads, sizeof(Shared<T, kHeadSize>)};
    launch(forward_kernel<T, kHeadSize>, grid, stream, problem, arguments, Mask(problem));
  });
}

}  // namespace attention::sm80
