// Tensor copies in im2col mode. The expected output was recorded on an H100:
//   nvcc -std=c++17 -arch=sm_90 im2col_copies.cu -o im2col_copies && ./im2col_copies > im2col_copies.expected
// Each line has a hash of all that a copy left behind. For a load it then shows which pixel each row came from.
#include <cuda.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int kSharedWords = 8192, kTensorWords = 1 << 17, kShownPixels = 16, kRandomCases = 120;

enum class Move { kLoad, kStore, kAdd };

struct Case {
  const char* name;
  Move move;
  std::vector<cuuint64_t> extents;  // channels first, images last
  std::vector<int> lower, upper;
  uint32_t channels, pixels;
  std::vector<int> start;
  std::vector<int> offsets = {0, 0, 0};
  std::vector<cuuint32_t> steps = {1, 1, 1, 1, 1};
  CUtensorMapSwizzle swizzle = CU_TENSOR_MAP_SWIZZLE_NONE;
  CUtensorMapDataType type = CU_TENSOR_MAP_DATA_TYPE_UINT32;
  bool nan = false;
};

struct Place {
  int at[5];
  uint16_t offsets[3];
};

#define OPERANDS                                                                                           \
  "r"(tile), "l"(&map), "r"(bar), "r"(p.at[0]), "r"(p.at[1]), "r"(p.at[2]), "r"(p.at[3]), "r"(p.at[4]), \
      "h"(p.offsets[0]), "h"(p.offsets[1]), "h"(p.offsets[2])
#define RUN(TEXT) asm volatile(TEXT ::OPERANDS : "memory")
#define COPY(D, AT, OFFSETS)                                                                                       \
  RUN("cp.async.bulk.prefetch.tensor." D ".L2.global.im2col [%1, " AT "], " OFFSETS ";");                          \
  if (move == Move::kLoad)                                                                                         \
    RUN("cp.async.bulk.tensor." D ".shared::cluster.global.im2col.mbarrier::complete_tx::bytes [%0], [%1, " AT     \
        "], [%2], " OFFSETS ";");                                                                                  \
  if (move == Move::kStore)                                                                                        \
    RUN("cp.async.bulk.tensor." D ".global.shared::cta.im2col_no_offs.bulk_group [%1, " AT "], [%0];");            \
  if (move == Move::kAdd)                                                                                          \
    RUN("cp.reduce.async.bulk.tensor." D ".global.shared::cta.add.im2col_no_offs.bulk_group [%1, " AT "], [%0];");

__global__ void copy(const __grid_constant__ CUtensorMap map, Move move, int rank, Place p, int bytes, uint32_t* out) {
  __shared__ __align__(1024) uint32_t words[kSharedWords];
  __shared__ uint64_t full;
  const uint32_t tile = __cvta_generic_to_shared(words), bar = __cvta_generic_to_shared(&full);
  for (int i = threadIdx.x; i < kSharedWords; i += blockDim.x) words[i] = 0x1000000 + i;
  if (threadIdx.x == 0) asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(bar) : "memory");
  asm volatile("fence.proxy.async;" ::: "memory");
  __syncthreads();
  if (threadIdx.x == 0) {
    if (move == Move::kLoad)
      asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(bar), "r"(bytes) : "memory");
    if (rank == 3) {
      COPY("3d", "{%3, %4, %5}", "{%8}")
    } else if (rank == 4) {
      COPY("4d", "{%3, %4, %5, %6}", "{%8, %9}")
    } else {
      COPY("5d", "{%3, %4, %5, %6, %7}", "{%8, %9, %10}")
    }
    if (move == Move::kLoad) {
      asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra again; }" ::"r"(bar)
                   : "memory");
    } else {
      asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
    }
  }
  __syncthreads();
  for (int i = threadIdx.x; i < kSharedWords; i += blockDim.x) out[i] = words[i];
}

uint32_t *tensor, *out;

void run(const Case& c) {
  static decltype(&cuTensorMapEncodeIm2col) encode = nullptr;
  cudaGetDriverEntryPointByVersion("cuTensorMapEncodeIm2col", reinterpret_cast<void**>(&encode), 12000, 0);
  std::vector<uint32_t> words(kTensorWords);
  for (int i = 0; i < kTensorWords; ++i) words[i] = i + 1;
  cudaMemcpy(tensor, words.data(), kTensorWords * 4, cudaMemcpyHostToDevice);

  const int rank = c.extents.size(), element = c.type == CU_TENSOR_MAP_DATA_TYPE_FLOAT16 ? 2 : 4;
  std::vector<cuuint64_t> strides = {(c.extents[0] * element + 15) / 16 * 16};
  for (int d = 1; d < rank; ++d) strides.push_back(strides.back() * c.extents[d]);
  CUtensorMap map;
  const CUresult encoded =
      encode(&map, c.type, rank, tensor, c.extents.data(), strides.data(), c.lower.data(), c.upper.data(), c.channels,
             c.pixels, c.steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, c.swizzle, CU_TENSOR_MAP_L2_PROMOTION_NONE,
             static_cast<CUtensorMapFloatOOBfill>(c.nan));
  Place place{};
  for (int d = 0; d < rank; ++d) place.at[d] = c.start[d];
  for (int d = 0; d < rank - 2; ++d) place.offsets[d] = c.offsets[d];
  if (encoded == CUDA_SUCCESS) copy<<<1, 128>>>(map, c.move, rank, place, c.channels * c.pixels * element, out);

  words.resize(c.move == Move::kLoad ? kSharedWords : kTensorWords);
  const cudaError_t status =
      cudaMemcpy(words.data(), c.move == Move::kLoad ? out : tensor, words.size() * 4, cudaMemcpyDeviceToHost);
  uint32_t hash = 0;
  for (const uint32_t word : words) hash = (hash ^ word) * 16777619 + (hash >> 15);
  printf("%s: %d %d %08x", c.name, encoded, status, hash);
  for (uint32_t pixel = 0; c.move == Move::kLoad && c.swizzle == 0 && pixel < c.pixels && pixel < kShownPixels; ++pixel) {
    const uint32_t first = words[pixel * c.channels * element / 4];
    first - 1 < kTensorWords ? printf(" %d", static_cast<int>((first - 1) * 4 / strides[0])) : printf(" -");
  }
  printf("\n");
}

int below(int end) {
  static uint32_t state = 1;
  return ((state = state * 1664525 + 1013904223) >> 16) % end;
}

Case random_case() {
  Case c{"random", static_cast<Move>(below(5) % 3 * below(2))};
  const bool loads = c.move == Move::kLoad;
  const int rank = 3 + below(3);
  c.swizzle = static_cast<CUtensorMapSwizzle>(below(2) * below(4));
  c.channels = c.swizzle == 0 ? 4 + 4 * below(4) : 4 << c.swizzle;
  c.pixels = 1 + below(200);
  c.extents = {4U + 4 * below(8)};
  c.start = {4 * below(2)};
  for (int d = 1; d < rank - 1; ++d) {
    const int extent = 5 + below(5), lower = loads ? below(5) - 3 : below(2), upper = loads ? below(5) - 2 : -below(2);
    c.extents.push_back(extent);
    c.lower.push_back(lower);
    c.upper.push_back(upper);
    c.start.push_back(lower + below(extent + upper - lower));
    c.offsets[d - 1] = below(4);
    c.steps[d] = 1 + below(2) * below(3);
  }
  c.extents.push_back(1 + below(4));
  c.start.push_back(below(c.extents.back()));
  return c;
}

int main() {

  constexpr Move kLoad = Move::kLoad, kStore = Move::kStore, kAdd = Move::kAdd;
  const std::vector<int> none = {0, 0, 0};
  const std::vector<cuuint32_t> ones = {1, 1, 1, 1, 1};
  const std::vector<Case> cases = {
      {"one row", kLoad, {4, 5, 3}, {0}, {0}, 4, 12, {0, 2, 0}},
      {"padding", kLoad, {4, 4, 3, 2}, {-1, -1}, {-1, -1}, 4, 16, {0, -1, -1, 0}},
      {"offsets", kLoad, {4, 4, 3, 2}, {-1, -1}, {-1, -1}, 4, 16, {0, -1, -1, 0}, {2, 1}},
      {"corners that differ", kLoad, {4, 4, 3, 2}, {1, 0}, {0, -1}, 4, 16, {0, 1, 0, 0}},
      {"steps", kLoad, {4, 6, 5, 3}, {0, 0}, {0, 0}, 4, 16, {0, 0, 0, 0}, none, {1, 2, 3, 1}},
      {"a start between steps", kLoad, {4, 7, 5, 3}, {0, 0}, {0, 0}, 4, 16, {0, 1, 1, 0}, none, {1, 3, 2, 1}},
      {"a step between images", kLoad, {4, 3, 6}, {0}, {0}, 4, 16, {0, 0, 0}, none, {1, 1, 2}},
      {"past the last image", kLoad, {4, 3, 2, 2}, {0, 0}, {0, 0}, 4, 16, {0, 1, 1, 1}},
      {"before the first image", kLoad, {4, 3, 2, 2}, {0, 0}, {0, 0}, 4, 16, {0, 0, 0, -1}},
      {"past the channels", kLoad, {10, 3, 2, 2}, {0, 0}, {0, 0}, 8, 8, {4, 0, 0, 0}},
      {"before the channels", kLoad, {10, 3, 2, 2}, {0, 0}, {0, 0}, 8, 8, {-4, 0, 0, 0}},
      {"volume", kLoad, {4, 3, 2, 3, 2}, {0, 0, 1}, {-1, 0, 0}, 4, 16, {0, 0, 0, 1, 0}, {1, 0, 0}},
      {"the most pixels", kLoad, {8, 30, 20, 3}, {-2, -2}, {0, 0}, 8, 1024, {0, 3, 3, 0}, {1, 1}},
      {"a wide offset", kLoad, {4, 400, 2}, {-300}, {0}, 4, 16, {0, -300, 0}, {310}},
      {"an offset of 9 bits", kLoad, {4, 300, 3, 2}, {0, 0}, {0, 0}, 4, 16, {0, 0, 0, 0}, {257, 0}},
      {"an offset of 6 bits", kLoad, {4, 40, 3, 2, 2}, none, none, 4, 16, {0, 0, 0, 0, 0}, {33, 0, 0}},
      {"an offset of 16 bits", kLoad, {4, 40, 2}, {0}, {0}, 4, 16, {0, 4, 0}, {65535}},
      {"narrow rows", kLoad, {8, 4, 3, 2}, {0, 0}, {0, 0}, 8, 16, {0, 0, 0, 0}, none, ones, CU_TENSOR_MAP_SWIZZLE_128B},
      {"NaN", kLoad, {12, 4, 3, 2}, {-1, -1}, {0, 0}, 16, 16, {0, -1, -1, 0}, none, ones, CU_TENSOR_MAP_SWIZZLE_NONE,
       CU_TENSOR_MAP_DATA_TYPE_FLOAT16, true},
      {"store", kStore, {4, 4, 3, 2}, {0, 0}, {0, 0}, 4, 16, {0, 2, 1, 0}},
      {"store past the end", kStore, {6, 4, 3, 2}, {0, 0}, {0, 0}, 8, 32, {0, 2, 1, 1}},
      {"store with steps", kStore, {4, 7, 5, 2}, {1, 0}, {-1, 0}, 4, 16, {0, 1, 0, 0}, none, {1, 2, 2, 1}},
      {"add", kAdd, {4, 4, 3, 2}, {0, 0}, {0, 0}, 4, 16, {0, 2, 1, 0}},
      {"a carry is added", kLoad, {4, 40, 4, 3, 2}, none, none, 4, 4, {0, 0, 0, 0, 0}, {33, 1, 0}},
      {"a carry into the depth", kLoad, {4, 40, 4, 3, 2}, none, none, 4, 4, {0, 0, 0, 0, 0}, {1, 33, 1}},
      {"a carry out of the depth", kLoad, {4, 40, 4, 3, 2}, none, none, 4, 4, {0, 0, 0, 0, 0}, {0, 0, 33}},
      {"no carry in four dimensions", kLoad, {4, 40, 4, 3}, none, none, 4, 4, {0, 0, 0, 0}, {257, 258, 0}},
      {"a step between channels", kLoad, {16, 3, 6}, {0}, {0}, 8, 16, {0, 0, 0}, none, {2, 1, 1}},
  };
  cudaMalloc(&tensor, kTensorWords * 4);
  cudaMalloc(&out, kSharedWords * 4);
  for (const Case& c : cases) run(c);
  for (int i = 0; i < kRandomCases; ++i) run(random_case());
  cudaFree(tensor);
  cudaFree(out);
}
