// Persistent loops on cluster launch control, in the form that the PTX manual gives.
//@ scenarios: small_grid large_grid one_worker other_seed odd_seed clusters sampled cooperative
//@ scenarios: unawaited slot_reused asks_again uses_failed_index tiles_collide block_has_left
//@ nvcc: -gencode=arch=compute_100f,code=compute_100f
//@ options: --arch sm_103a
//@ [large_grid] options: --sms 2 --jobs 4
//@ [one_worker] options: --sms 2 --jobs 1
//@ [other_seed] options: --seed 2
//@ [odd_seed] options: --seed 5
//@ [sampled] options: --sample-blocks 2
//@ [sampled] incomplete: as --sample-blocks asks
//@ [sampled] status: 0
#include <cstdint>
#include <cuda/ptx>

#include "../runtime/scenarios.h"

namespace ptx = cuda::ptx;

enum Flaw { kNone, kUnawaited, kSlotReused, kAsksAgain, kUsesFailedIndex, kTilesCollide, kBlockHasLeft };

constexpr int kThreads = 64;

#define RUN(TEXT) asm volatile(TEXT ::"r"(slot), "r"(bar), "r"(parity) : "memory")
#define TRY_CANCEL "clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes"

/// Each tile notes which block has done it, counted from 1.
__global__ void take_tiles(int* owners, int* visits, Flaw flaw) {
  __shared__ uint4 response;
  __shared__ uint64_t answered;
  const uint32_t slot = __cvta_generic_to_shared(&response), bar = __cvta_generic_to_shared(&answered);
  const dim3 inside = __clusterRelativeBlockIdx();
  const auto number = [](dim3 block) { return (block.z * gridDim.y + block.y) * gridDim.x + block.x; };
  const bool asks = threadIdx.x == 0 && __clusterRelativeBlockRank() == 0;
  if (threadIdx.x == 0) ptx::mbarrier_init(&answered, 1);
  dim3 tile = blockIdx;
  for (uint32_t parity = 0;; parity ^= 1) {
    if (flaw != kSlotReused || number(tile) == number(blockIdx)) RUN("barrier.cluster.arrive; barrier.cluster.wait;");
    if (flaw == kBlockHasLeft && !asks) return;
    if (flaw == kBlockHasLeft) RUN("barrier.cluster.arrive; barrier.cluster.wait;");
    if (threadIdx.x == 0) RUN("mbarrier.arrive.expect_tx.shared.b64 _, [%1], 16;");
    if (asks) RUN(TRY_CANCEL ".multicast::cluster::all.b128 [%0], [%1];");  //~ [unawaited, slot_reused] data-race
    //~^ [block_has_left] data-race: exiting first
    if (threadIdx.x == 0) owners[flaw == kTilesCollide ? 0 : number(tile)] = number(blockIdx) + 1;
    //~^ [tiles_collide] data-race
    atomicAdd(&visits[number(tile)], 1);
    if (flaw == kSlotReused) __syncthreads();
    if (flaw != kUnawaited) RUN("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%1], %2; @!p bra again; }");
    const uint4 answer = response;
    const bool has_work = ptx::clusterlaunchcontrol_query_cancel_is_canceled(answer);
    uint32_t first[4];
    ptx::clusterlaunchcontrol_query_cancel_get_first_ctaid(first, answer);
    tile = {ptx::clusterlaunchcontrol_query_cancel_get_first_ctaid_x<uint32_t>(answer) + inside.x, first[1] + inside.y,
            first[2] + inside.z};
    if (has_work && flaw != kUnawaited) continue;
    if (flaw == kUsesFailedIndex && asks) owners[tile.x] = 0;
    //~^ [uses_failed_index] uninitialized-read: a failed clusterlaunchcontrol.try_cancel
    if (flaw == kAsksAgain) {
      __syncthreads();
      if (asks) RUN(TRY_CANCEL ".b128 [%0], [%1];");  //~ [asks_again] barrier-error: after it has seen such a request fail
    }
    return;
  }
}

/// Returns how many blocks started. Those that are listed must be among them.
int run(dim3 grid, dim3 cluster = 1, Flaw flaw = kNone, bool cooperative = false, std::initializer_list<int> listed = {}) {
  const int tiles = grid.x * grid.y * grid.z;
  Ints owners(kManaged, tiles), visits(kManaged, tiles);
  cudaLaunchAttribute attributes[2] = {{cudaLaunchAttributeClusterDimension}, {cudaLaunchAttributeCooperative}};
  attributes[0].val.clusterDim = {cluster.x, cluster.y, cluster.z};
  attributes[1].val.cooperative = cooperative;
  const cudaLaunchConfig_t config{grid, kThreads, 0, nullptr, attributes, 2};
  OK(cudaLaunchKernelEx(&config, take_tiles, owners.at, visits.at, flaw));
  if (cudaDeviceSynchronize() != cudaSuccess || flaw != kNone) return 0;
  int started = 0;
  for (int tile = 0; tile < tiles; ++tile) {
    EXPECT(visits[tile] == kThreads && owners[owners[tile] - 1] == owners[tile] && owners[tile] <= tile + 1);
    started += owners[tile] == tile + 1;
  }
  for (const int tile : listed) EXPECT(owners[tile] == tile + 1);
  return started;
}

SCENARIO(small_grid) { EXPECT(run(1) == 1 && run(2) == 1 && run(3) == 2 && run(12) == 3); }
// Two SMs hold 64 of these blocks.
SCENARIO(one_worker) { EXPECT(run({40, 16, 2}) == 64); }
SCENARIO(large_grid) {
  const int started = run({40, 16, 8});
  EXPECT(started >= 64 && started <= 64 + 4);
}
SCENARIO(other_seed) { EXPECT(run(640) < 640); }
SCENARIO(odd_seed) { EXPECT(run(200) < 200); }
SCENARIO(clusters) { EXPECT(run({4, 6, 2}, {2, 2, 1}) == 3 * 4); }
SCENARIO(sampled) { EXPECT(run(8, 1, kNone, false, {0, 7}) == 3); }
SCENARIO(cooperative) { EXPECT(run(8, 1, kNone, true) == 8); }
SCENARIO(unawaited) { run(1, 1, kUnawaited); }
SCENARIO(slot_reused) { run(2, 1, kSlotReused); }
SCENARIO(asks_again) { run(2, 1, kAsksAgain); }
SCENARIO(uses_failed_index) { run(2, 1, kUsesFailedIndex); }
SCENARIO(tiles_collide) { run(3, 1, kTilesCollide); }
SCENARIO(block_has_left) { run(2, 2, kBlockHasLeft); }
