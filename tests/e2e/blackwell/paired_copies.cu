// Tensor copies that complete on the mbarrier of the even block of a pair, which CUTLASS names by clearing bit 24.
//@ scenarios: paired multicast odd_block_does_not_wait counts_own_bytes_only not_paired local_copy_to_peer
//@ nvcc: -gencode=arch=compute_100a,code=compute_100a
//@ options: --arch sm_100a
#include <cstdint>

#include "../runtime/scenarios.h"
#include "driver_call.h"

constexpr int kInts = 32, kBytes = kInts * sizeof(int), kBlocks = 4;

enum Mode { kPaired, kMulticast, kUnawaited, kOwnBytes, kNotPaired, kLocalToPeer };

#define RUN(TEXT) \
  asm volatile(TEXT ::"r"(tile), "l"(&map), "r"(bar), "r"(even_bar), "r"(rank * kInts), "h"(mask), "r"(bytes) : "memory")
#define COPY(SPACE) "cp.async.bulk.tensor.1d.shared::" SPACE ".global.mbarrier::complete_tx::bytes"

__global__ void __cluster_dims__(kBlocks) load(const __grid_constant__ CUtensorMap map, Mode mode, int* out) {
  __shared__ __align__(128) int row[kInts];
  __shared__ uint64_t full;
  const uint32_t rank = blockIdx.x, bar = __cvta_generic_to_shared(&full), even_bar = bar & 0xfeffffff;
  const uint32_t tile = __cvta_generic_to_shared(row) ^ (mode == kLocalToPeer && rank == 0 ? 1 << 24 : 0);
  const uint32_t bytes = mode == kOwnBytes ? kBytes * 3 / 2 : mode == kLocalToPeer ? kBytes : 2 * kBytes;
  const uint16_t mask = 0b0101 << rank % 2;
  RUN("mbarrier.init.shared.b64 [%2], 1; fence.mbarrier_init.release.cluster;");
  if (rank % 2 == 0) RUN("mbarrier.arrive.expect_tx.shared.b64 _, [%2], %6;");
  RUN("barrier.cluster.arrive; barrier.cluster.wait;");
  if (mode == kMulticast) {
    if (rank >= 2) RUN(COPY("cluster") ".multicast::cluster.cta_group::2 [%0], [%1, {%4}], [%3], %5;");
  } else if (mode == kNotPaired) {
    RUN(COPY("cluster") " [%0], [%1, {%4}], [%3];");  //~ [not_paired] barrier-error: on an mbarrier in that of rank
  } else if (mode == kLocalToPeer) {
    if (rank % 2 == 0) RUN(COPY("cta") ".cta_group::2 [%0], [%1, {%4}], [%3];");
    //~^ [local_copy_to_peer] barrier-error: .shared::cta has its destination in the block of rank 1
  } else {
    RUN(COPY("cluster") ".cta_group::2 [%0], [%1, {%4}], [%3];");  //~ [odd_block_does_not_wait] data-race
    //~^ [counts_own_bytes_only] data-race: expects only 64 more
    //~^^ [counts_own_bytes_only] data-race: exiting first
  }
  if (rank % 2 == 0 && mode != kOwnBytes)
    RUN("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%2], 0; @!p bra again; }");
  if (mode == kUnawaited) out[rank] = row[1];
  RUN("barrier.cluster.arrive; barrier.cluster.wait;");
  if (mode <= kMulticast) out[rank] = row[1];
}

void run(Mode mode, std::initializer_list<int> rows = {}) {
  Ints data(kManaged, kBlocks * kInts), out(kManaged, kBlocks);
  for (int i = 0; i < kBlocks * kInts; ++i) data[i] = i;
  const cuuint64_t extent = kBlocks * kInts, stride = 0;
  const cuuint32_t box = kInts, step = 1;
  CUtensorMap map;
  DRIVER_CALL(cuTensorMapEncodeTiled)(&map, CU_TENSOR_MAP_DATA_TYPE_INT32, 1, data, &extent, &stride, &box, &step, {}, {}, {}, {});
  load<<<kBlocks, 1>>>(map, mode, out);
  OK(cudaDeviceSynchronize());
  int block = 0;
  for (const int row : rows) EXPECT(out[block++] == row * kInts + 1);
}

SCENARIO(paired) { run(kPaired, {0, 1, 2, 3}); }
SCENARIO(multicast) { run(kMulticast, {2, 3, 2, 3}); }
SCENARIO(odd_block_does_not_wait) { run(kUnawaited); }
SCENARIO(counts_own_bytes_only) { run(kOwnBytes); }
SCENARIO(not_paired) { run(kNotPaired); }
SCENARIO(local_copy_to_peer) { run(kLocalToPeer); }
