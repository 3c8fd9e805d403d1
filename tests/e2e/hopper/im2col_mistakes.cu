//@ scenarios: right unawaited too_many_images outside_box padded_store tiled_copy multicast interleaved
//@ [right] stdout: 0 1 2 0 4 5
//@ [multicast] stdout: 1 2 3 4 5 6
//@ [interleaved] incomplete: an interleaved tensor copy in im2col mode
#include <cuda.h>

#include <cstdint>
#include <cstdio>
#include <string>

constexpr int kChannels = 4, kWidth = 3, kImages = 2, kPixels = 6, kBytes = kPixels * kChannels * 4;

enum Mode { kLoad, kUnawaited, kMulticast, kTiled, kStore };

#define RUN(TEXT) \
  asm volatile(TEXT ::"r"(tile), "l"(&map), "r"(bar), "r"(0), "r"(start), "h"(offset), "h"(mask), "n"(kBytes) : "memory")
#define LOAD "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"

__global__ void __cluster_dims__(1) gather(const __grid_constant__ CUtensorMap map, Mode mode, int start, int* out) {
  __shared__ __align__(128) int rows[kPixels][kChannels];
  __shared__ uint64_t full;
  const uint32_t tile = __cvta_generic_to_shared(rows), bar = __cvta_generic_to_shared(&full);
  const uint16_t offset = mode == kMulticast ? 1 : 0, mask = 1;
  RUN("mbarrier.init.shared.b64 [%2], 1; fence.proxy.async; mbarrier.arrive.expect_tx.shared.b64 _, [%2], %7;");
  if (mode <= kUnawaited) RUN(LOAD ".im2col [%0], [%1, {%3, %4, %3}], [%2], {%5};");  //~ [unawaited] data-race
  //~^ [too_many_images] out-of-bounds
  //~^^ [outside_box] api-error: bounding box
  if (mode == kMulticast) RUN(LOAD ".im2col.multicast::cluster [%0], [%1, {%3, %4, %3}], [%2], {%5}, %6;");
  if (mode == kTiled) RUN(LOAD " [%0], [%1, {%3, %4, %3}], [%2];");  //~ [tiled_copy] api-error: im2col mode
  if (mode == kStore)
    RUN("cp.async.bulk.tensor.3d.global.shared::cta.im2col_no_offs.bulk_group [%1, {%3, %4, %3}], [%0];");
  //~^ [padded_store] api-error: reaches outside the tensor
  if (mode != kUnawaited) RUN("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%2], 0; @!p bra again; }");
  for (int pixel = 0; pixel < kPixels; ++pixel) out[pixel] = rows[pixel][0];
}

int main(int, char** argv) {
  const std::string scenario = argv[1];
  decltype(&cuTensorMapEncodeIm2col) encode;
  cudaGetDriverEntryPointByVersion("cuTensorMapEncodeIm2col", reinterpret_cast<void**>(&encode), 12000, 0);
  int values[kImages * kWidth][kChannels] = {{1}, {2}, {3}, {4}, {5}, {6}}, result[kPixels], *tensor, *out;
  const size_t bytes = scenario == "too_many_images" ? sizeof values / kImages : sizeof values;
  cudaMalloc(&tensor, bytes);
  cudaMalloc(&out, sizeof result);
  cudaMemcpy(tensor, values, bytes, cudaMemcpyHostToDevice);

  // Each image is read from one pixel before its start, up to its last but one.
  const cuuint64_t extents[] = {kChannels, kWidth, kImages}, strides[] = {sizeof values[0], sizeof values / kImages};
  const cuuint32_t steps[] = {1, 1, 1};
  const int lower = -1, upper = -1;
  CUtensorMap map;
  encode(&map, CU_TENSOR_MAP_DATA_TYPE_INT32, 3, tensor, extents, strides, &lower, &upper, kChannels, kPixels, steps,
         scenario == "interleaved" ? CU_TENSOR_MAP_INTERLEAVE_16B : CU_TENSOR_MAP_INTERLEAVE_NONE,
         CU_TENSOR_MAP_SWIZZLE_NONE, CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  const Mode mode = scenario == "unawaited"      ? kUnawaited
                    : scenario == "multicast"    ? kMulticast
                    : scenario == "tiled_copy"   ? kTiled
                    : scenario == "padded_store" ? kStore
                                                 : kLoad;
  gather<<<1, 1>>>(map, mode, scenario == "outside_box" ? -2 : -1, out);
  if (cudaMemcpy(result, out, sizeof result, cudaMemcpyDeviceToHost) == cudaSuccess)
    printf("%d %d %d %d %d %d\n", result[0], result[1], result[2], result[3], result[4], result[5]);
  cudaFree(tensor);
  cudaFree(out);
}
