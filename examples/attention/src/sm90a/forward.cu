// The forward pass for Hopper (Shah and others, "FlashAttention-3", algorithms 1 and 2).
//
// One block stays on each SM and takes many tiles of queries, so that the next tile's loads hide behind this one's
// end. A producer thread feeds Q, K and V through pipelines. Each consumer warpgroup owns 64 of the queries, and
// computes the softmax of one tile of keys while the tensor cores multiply the tile before it by V.
#include "common/launch.cuh"
#include "common/softmax.cuh"
#include "common/work.cuh"
#include "sm90a/tma.cuh"
#include "sm90a/warpgroup.cuh"
#include "sm90a/wgmma.cuh"

namespace attention::sm90a {
namespace {

constexpr int kKeyTile = 128;
constexpr int kStages = 2;

struct Maps {
  CUtensorMap q, k, v;
};

/// Deals tiles of queries to the blocks, a head at a time so that its K and V stay in L2. A causal mask makes later
/// tiles longer, so a head's go last, first, second last, second, and so on, and a block is dealt two at once.
class Schedule {
 public:
  Schedule(const Problem& problem, int query_tile, int multiprocessors)
      : heads_(problem.query_heads),
        tiles_(divide_up(problem.queries, query_tile)),
        count_(problem.batch * heads_ * tiles_),
        hand_((problem.causal || problem.window_right != kUnlimited) && count_ > multiprocessors ? 2 : 1),
        blocks_(std::min(divide_up(count_, hand_), multiprocessors)) {}

  int blocks() const { return blocks_; }

  template <class Body>
  DEVICE void for_each_tile(Body body) const {
    for (int job = blockIdx.x * hand_; job < count_; job += (job + 1) % hand_ ? 1 : 1 + (blocks_ - 1) * hand_) {
      const int head = job / tiles_, position = job % tiles_;
      body(Place{head / heads_, head % heads_, position % 2 ? position / 2 : tiles_ - 1 - position / 2});
    }
  }

 private:
  int heads_, tiles_, count_, hand_, blocks_;
};

template <class T, int kHeadSize>
struct Block {
  // Small heads have more softmax for each product, and it takes a third consumer to keep the tensor cores busy.
  static constexpr int kConsumers = kHeadSize == 64 ? 3 : 2;
  static constexpr int kThreads = (1 + kConsumers) * kGroupThreads;
  static constexpr int kQueryTile = kConsumers * kGroupRows;

  Tile<T, kQueryTile, kHeadSize> q[2];
  Tile<T, kKeyTile, kHeadSize> k[kStages], v[kStages];
  Pipeline<2> q_pipeline;
  Pipeline<kStages> k_pipeline, v_pipeline;

  DEVICE void init() {
    q_pipeline.init(1, kConsumers * kGroupWarps);
    k_pipeline.init(1, kConsumers * kGroupWarps);
    v_pipeline.init(1, kConsumers * kGroupWarps);
    fence_shared_for_async();
  }

  DEVICE void produce(const Problem& problem, const Maps& maps, const Mask& mask, const Schedule& schedule) {
    uint32_t q_item = 0, item = 0;
    schedule.for_each_tile([&](Place place) {
      const auto load = [&](auto& pipeline, uint32_t item, auto* stages, const CUtensorMap& map, int head, int row) {
        auto& tile = stages[pipeline.wait_until_free(item)];
        pipeline.full(item).arrive_and_expect(sizeof tile);
        start_load(tile, map, place.batch, head, row, pipeline.full(item));
      };
      const Range key_tiles = mask.key_tiles<kQueryTile, kKeyTile>(place.tile * kQueryTile);
      if (key_tiles.size() == 0) return;
      const int key_head = place.head / (problem.query_heads / problem.key_heads);
      load(q_pipeline, q_item++, q, maps.q, place.head, place.tile * kQueryTile);
      for (int key_tile = key_tiles.begin; key_tile < key_tiles.end; ++key_tile, ++item) {
        load(k_pipeline, item, k, maps.k, key_head, key_tile * kKeyTile);
        load(v_pipeline, item, v, maps.v, key_head, key_tile * kKeyTile);
      }
    });
  }

  DEVICE void consume(const Problem& problem, const ForwardArguments& in, const Mask& mask, const Schedule& schedule,
                      int warp) {
    const int consumer = warp / kGroupWarps;
    const Rotation<kConsumers> rotation(consumer);
    uint32_t q_item = 0, item = 0;
    schedule.for_each_tile([&](Place place) {
      const int query = place.tile * kQueryTile + warp * kFragmentRows;
      const Range key_tiles = mask.key_tiles<kQueryTile, kKeyTile>(place.tile * kQueryTile);
      Fragment<kHeadSize> out = {};
      OnlineSoftmax softmax;

      if (key_tiles.size() > 0) {
        const auto own_q = rows_of(q[q_pipeline.wait_until_full(q_item)], consumer * kGroupRows);
        Packed<T, kKeyTile> weights;
        const auto start_scores = [&](Fragment<kKeyTile>& scores) {
          const int stage = k_pipeline.wait_until_full(item);
          rotation.wait();
          start_product<Mode::kSet>(scores, own_q, rows_of(k[stage]));
        };
        const auto weigh = [&](Fragment<kKeyTile>& scores, int key_tile) {
          k_pipeline.empty(item).arrive_as_warp();
          mask.apply(scores, query, key_tile * kKeyTile);
          softmax.weigh(scores, problem.scale * kLog2E);
        };
        const auto start_output = [&](uint32_t item) {
          start_product<Mode::kAdd>(out, weights, columns_of(v[v_pipeline.wait_until_full(item)]));
        };

        Fragment<kKeyTile> first_scores;
        start_scores(first_scores);
        rotation.pass();
        finish_products<0>(first_scores);
        weigh(first_scores, key_tiles.begin);
        weights = pack<T>(first_scores);

        for (int key_tile = key_tiles.begin + 1; key_tile < key_tiles.end; ++key_tile) {
          ++item;
          Fragment<kKeyTile> scores;
          start_scores(scores);
          start_output(item - 1);
          rotation.pass();
          finish_products<1>(scores);
          weigh(scores, key_tile);
          finish_products<0>(out, scores);
          v_pipeline.empty(item - 1).arrive_as_warp();
          softmax.rescale(out);
          weights = pack<T>(scores);
        }

        q_pipeline.empty(q_item++).arrive_as_warp();
        start_output(item);
        finish_products<0>(out);
        v_pipeline.empty(item++).arrive_as_warp();
      }

      float* const lse = in.lse + (int64_t{place.batch} * problem.query_heads + place.head) * problem.queries;
      softmax.finish(out, rows_in<T>(in.out, place.batch, place.head, problem.queries).from(query), lse + query);
    });
  }
};

template <class T, int kHeadSize>
__global__ void __launch_bounds__(Block<T, kHeadSize>::kThreads, 1)
    forward_kernel(Problem problem, ForwardArguments in, const __grid_constant__ Maps maps, Mask mask, Schedule schedule) {
  extern __shared__ __align__(kSwizzleBytes) unsigned char memory[];
  auto& block = *reinterpret_cast<Block<T, kHeadSize>*>(memory);
  using Budget = Registers<Block<T, kHeadSize>::kConsumers>;
  if (threadIdx.x == 0) block.init();
  __syncthreads();

  const int warp = warp_index();
  if (warp < kGroupWarps) {
    Budget::become_producer();
    if (threadIdx.x == 0) block.produce(problem, maps, mask, schedule);
  } else {
    Budget::become_consumer();
    block.consume(problem, in, mask, schedule, warp - kGroupWarps);
  }
}

}  // namespace

void forward(const Problem& problem, const ForwardArguments& arguments, cudaStream_t stream) {
  with_type_and_head_size(problem, [&]<class T, int kHeadSize>() {
    using B = Block<T, kHeadSize>;
    const Maps maps{make_tensor_map(problem, arguments.q, problem.queries, problem.query_heads, B::kQueryTile),
                    make_tensor_map(problem, arguments.k, problem.keys, problem.key_heads, kKeyTile),
                    make_tensor_map(problem, arguments.v, problem.keys, problem.key_heads, kKeyTile)};
    const Schedule schedule(problem, B::kQueryTile, device_attribute(cudaDevAttrMultiProcessorCount));
    const Grid grid{schedule.blocks(), B::kThreads, sizeof(B)};
    launch(forward_kernel<T, kHeadSize>, grid, stream, problem, arguments, maps, Mask(problem), schedule);
  });
}

}  // namespace attention::sm90a
