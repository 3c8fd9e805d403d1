// The forward pass for Hopper (Shah and others, "FlashAttention-3", algorithms 1 and 2).
//
// One block stays on each SM and takes many tiles of queries, so that the next tile's loads hide behind this one's
// end. One thread of the producer feeds Q, K and V through pipelines. Each consumer owns 64 of the queries, and
// computes the softmax of one tile of keys while the tensor cores multiply the tile before it by V.
#include "common/launch.cuh"
#include "common/softmax.cuh"
#include "sm90a/schedule.cuh"
#include "sm90a/tma.cuh"
#include "sm90a/warpgroup.cuh"
#include "sm90a/wgmma.cuh"

namespace attention::sm90a {
namespace {

constexpr int kQueryTile = kConsumers * kGroupRows;
constexpr int kKeyTile = 128;
constexpr int kStages = 2;

struct Maps {
  CUtensorMap q, k, v;
};

template <class T, int kHeadSize>
struct Shared {
  Tile<T, kQueryTile, kHeadSize> q;
  Tile<T, kKeyTile, kHeadSize> k[kStages], v[kStages];
  Pipeline<1> q_pipeline;
  Pipeline<kStages> k_pipeline, v_pipeline;

  DEVICE void init() {
    q_pipeline.init(1, kConsumerWarps);
    k_pipeline.init(1, kConsumerWarps);
    v_pipeline.init(1, kConsumerWarps);
    fence_shared_for_async();
  }
};

template <class T, int kHeadSize>
DEVICE void produce(Shared<T, kHeadSize>& shared, const Problem& problem, const Maps& maps, const Mask& mask,
                    const Schedule& schedule) {
  uint32_t q_item = 0, key_item = 0;
  schedule.for_each_own_tile([&](Place place) {
    const auto load = [&](auto& pipeline, uint32_t item, auto* stages, const CUtensorMap& map, int head, int row) {
      auto& tile = stages[pipeline.wait_until_free(item)];
      pipeline.full(item).arrive_and_expect(sizeof tile);
      start_load(tile, map, place.batch, head, row, pipeline.full(item));
    };
    const Range key_tiles = mask.key_tiles<kQueryTile, kKeyTile>(place.tile * kQueryTile);
    if (key_tiles.size() == 0) return;
    const int key_head = place.head / (problem.query_heads / problem.key_heads);
    load(shared.q_pipeline, q_item++, &shared.q, maps.q, place.head, place.tile * kQueryTile);
    for (int key_tile = key_tiles.begin; key_tile < key_tiles.end; ++key_tile, ++key_item) {
      load(shared.k_pipeline, key_item, shared.k, maps.k, key_head, key_tile * kKeyTile);
      load(shared.v_pipeline, key_item, shared.v, maps.v, key_head, key_tile * kKeyTile);
    }
  });
}

/// One warp of a consumer.
template <class T, int kHeadSize>
class Consumer {
 public:
  DEVICE Consumer(Shared<T, kHeadSize>& shared, const Problem& problem, const Mask& mask, int warp)
      : shared_(shared), problem_(problem), mask_(mask), own_row_(warp * kFragmentRows), turns_(warp / kGroupWarps) {}

  DEVICE void compute(Place place, const ForwardArguments& in) {
    const int query = place.tile * kQueryTile + own_row_;
    const Range key_tiles = mask_.key_tiles<kQueryTile, kKeyTile>(place.tile * kQueryTile);
    Fragment<kHeadSize> out = {};
    OnlineSoftmax softmax;
    if (key_tiles.size() > 0) attend(out, softmax, query, key_tiles);
    float* const lse = in.lse + (int64_t{place.batch} * problem_.query_heads + place.head) * problem_.queries;
    softmax.finish(out, rows_in<T>(in.out, place.batch, place.head, problem_.queries).from(query), lse + query);
  }

 private:
  using Scores = Fragment<kKeyTile>;

  DEVICE void attend(Fragment<kHeadSize>& out, OnlineSoftmax& softmax, int query, Range key_tiles) {
    Packed<T, kHeadSize> q = take_q();
    const auto weigh = [&](Scores& scores, int key_tile) {
      mask_.apply(scores, query, key_tile * kKeyTile);
      softmax.weigh(scores, problem_.scale * kLog2E);
    };

    // The first tile has none before it to overlap with.
    Scores first;
    start_scores(first, q);
    turns_.pass();
    finish_products<0>(first);
    shared_.k_pipeline.empty(item_).arrive_as_warp();
    weigh(first, key_tiles.begin);
    shared_.v_pipeline.wait_until_full(item_);
    Packed<T, kKeyTile> weights = pack<T>(first);

    for (int key_tile = key_tiles.begin + 1; key_tile < key_tiles.end; ++key_tile) {
      const uint32_t before = item_++;
      Scores scores;
      start_scores(scores, q);
      start_product<Mode::kAdd>(out, weights, columns_of(shared_.v[before % kStages]));
      turns_.pass();

      finish_products<1>(scores);
      shared_.k_pipeline.empty(item_).arrive_as_warp();
      weigh(scores, key_tile);
      // V is not needed yet. But ptxas would lift the next wait above the softmax, and end the overlap, if there were
      // no loop such as this between them.
      pin(scores);
      shared_.v_pipeline.wait_until_full(item_);

      finish_products<0>(out, scores);
      shared_.v_pipeline.empty(before).arrive_as_warp();
      softmax.rescale(out);
      weights = pack<T>(scores);
    }

    start_product<Mode::kAdd>(out, weights, columns_of(shared_.v[item_ % kStages]));
    finish_products<0>(out);
    shared_.v_pipeline.empty(item_++).arrive_as_warp();
  }

  /// In registers, Q is read from shared memory only once, and leaves its place free for the next tile's.
  DEVICE Packed<T, kHeadSize> take_q() {
    Packed<T, kHeadSize> q;
    shared_.q_pipeline.wait_until_full(q_item_);
#pragma unroll
    for (int depth = 0; depth < kHeadSize; depth += 16) {
      load_matrices<Side::kLeft>(&q.pairs[depth / 4], rows_of(shared_.q), own_row_, depth);
    }
    fence_shared_for_async();
    shared_.q_pipeline.empty(q_item_++).arrive_as_warp();
    return q;
  }

  DEVICE void start_scores(Scores& scores, Packed<T, kHeadSize>& q) {
    const int stage = shared_.k_pipeline.wait_until_full(item_);
    turns_.wait();
    start_product<Mode::kSet>(scores, q, rows_of(shared_.k[stage]));
  }

  Shared<T, kHeadSize>& shared_;
  const Problem& problem_;
  const Mask& mask_;
  const int own_row_;
  const PingPong turns_;
  uint32_t q_item_ = 0;
  uint32_t item_ = 0;  // of K and V
};

template <class T, int kHeadSize>
__global__ void __launch_bounds__(kThreads, 1)
    forward_kernel(Problem problem, ForwardArguments in, const __grid_constant__ Maps maps, Mask mask,
                   Schedule schedule) {
  extern __shared__ __align__(kSwizzleBytes) unsigned char memory[];
  auto& shared = *reinterpret_cast<Shared<T, kHeadSize>*>(memory);
  if (threadIdx.x == 0) shared.init();
  __syncthreads();

  const int warp = warp_index();
  if (warp < kGroupWarps) {
    become_producer();
    if (threadIdx.x == 0) produce(shared, problem, maps, mask, schedule);
  } else {
    become_consumer();
    Consumer consumer(shared, problem, mask, warp - kGroupWarps);
    schedule.for_each_own_tile([&](Place place) { consumer.compute(place, in); });
  }
}

}  // namespace

void forward(const Problem& problem, const ForwardArguments& arguments, cudaStream_t stream) {
  const Maps maps{make_tensor_map(problem, arguments.q, problem.queries, problem.query_heads, kQueryTile),
                  make_tensor_map(problem, arguments.k, problem.keys, problem.key_heads, kKeyTile),
                  make_tensor_map(problem, arguments.v, problem.keys, problem.key_heads, kKeyTile)};
  const Schedule schedule(problem, kQueryTile, device_attribute(cudaDevAttrMultiProcessorCount));
  with_type_and_head_size(problem, [&]<class T, int kHeadSize>() {
    const Grid grid{schedule.blocks(), kThreads, sizeof(Shared<T, kHeadSize>)};
    launch(forward_kernel<T, kHeadSize>, grid, stream, problem, arguments, maps, Mask(problem), schedule);
  });
}

}  // namespace attention::sm90a
