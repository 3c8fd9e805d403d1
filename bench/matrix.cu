// How fast the engine runs each kind of matrix product. The target is 20 GFLOP/s a core with the checks off.
//
//   nvcc -std=c++17 -gencode arch=compute_90a,code=compute_90a bench/matrix.cu -o matrix
//   warpgrind --check none --jobs 1 ./matrix
#include <cstdint>
#include <cstdio>
#include <ctime>

constexpr int kSteps = 20000;
constexpr int kThreads = 128;

#define FOUR(constraint, array, at) \
  constraint(array[at]), constraint(array[at + 1]), constraint(array[at + 2]), constraint(array[at + 3])
#define SIXTEEN(array, at) \
  FOUR("+r", array, at), FOUR("+r", array, at + 4), FOUR("+r", array, at + 8), FOUR("+r", array, at + 12)

// A kernel that repeats one statement on the accumulators `d` and `e`.
#define KERNEL(name, ...)                                                                                    \
  __global__ void name(uint32_t* out, uint32_t a, uint32_t metadata, double x) {                             \
    __shared__ __align__(1024) uint32_t tile[2048];                                                          \
    for (int i = threadIdx.x; i < 2048; i += kThreads) tile[i] = a;                                          \
    asm volatile("fence.proxy.async;");                                                                      \
    __syncthreads();                                                                                         \
    [[maybe_unused]] const uint64_t b = 0x4000004000010000 | (__cvta_generic_to_shared(tile) >> 4 & 0x3fff); \
    uint32_t d[32] = {};                                                                                     \
    double e[4] = {};                                                                                        \
    asm volatile("wgmma.fence.sync.aligned;");                                                               \
    _Pragma("unroll 4") for (int i = 0; i < kSteps; ++i) asm volatile(__VA_ARGS__);                          \
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" : SIXTEEN(d, 0));       \
    out[threadIdx.x] = d[0] + static_cast<uint32_t>(e[0]);                                                   \
  }
#define MMA(name, form)                 \
  KERNEL(name, "mma.sync.aligned." form \
               " {%0,%1,%2,%3}, {%4,%4,%4,%4}, {%4,%4}, {%0,%1,%2,%3};" : FOUR("+r", d, 0) : "r"(a))

MMA(mma_f16, "m16n8k16.row.col.f32.f16.f16.f32")
MMA(mma_bf16, "m16n8k16.row.col.f32.bf16.bf16.f32")
MMA(mma_tf32, "m16n8k8.row.col.f32.tf32.tf32.f32")
MMA(mma_e4m3, "m16n8k32.row.col.f32.e4m3.e4m3.f32")
MMA(mma_s8, "m16n8k32.row.col.s32.s8.s8.s32")
KERNEL(mma_sparse,
       "mma.sp::ordered_metadata.sync.aligned.m16n8k32.row.col.f32.f16.f16.f32"
       " {%0,%1,%2,%3}, {%4,%4,%4,%4}, {%4,%4,%4,%4}, {%0,%1,%2,%3}, %5, 0;" : FOUR("+r", d, 0) : "r"(a),
       "r"(metadata))
KERNEL(mma_f64,
       "mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%4,%4,%4}, {%4,%4}, {%0,%1,%2,%3};" : FOUR(
           "+d", e, 0) : "d"(x))
#define WGMMA(name, form, options) \
  KERNEL(name, "wgmma.mma_async.sync.aligned." form " {%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15," \
       "%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31}, %32, %32, 1" options ";" : SIXTEEN(d, 0), \
       SIXTEEN(d, 16) : "l"(b))

WGMMA(wgmma_bf16, "m64n64k16.f32.bf16.bf16", ", 1, 1, 0, 0")
WGMMA(wgmma_e4m3, "m64n64k32.f32.e4m3.e4m3", ", 1, 1")
WGMMA(wgmma_s8, "m64n64k32.s32.s8.s8", "")

int main() {
  const struct {
    const char* name;
    void (*kernel)(uint32_t*, uint32_t, uint32_t, double);
    int n, k;
  } cases[] = {{"mma f16", mma_f16, 8, 16},   {"mma bf16", mma_bf16, 8, 16},     {"mma tf32", mma_tf32, 8, 8},
               {"mma e4m3", mma_e4m3, 8, 32}, {"mma s8", mma_s8, 8, 32},         {"mma.sp f16", mma_sparse, 8, 32},
               {"mma f64", mma_f64, 8, 8},    {"wgmma bf16", wgmma_bf16, 64, 16}, {"wgmma e4m3", wgmma_e4m3, 64, 32}, {"wgmma s8", wgmma_s8, 64, 32}};
  uint32_t* out = nullptr;
  if (cudaMalloc(&out, kThreads * sizeof(uint32_t)) != cudaSuccess) return 1;
  for (const auto& product : cases) {
    const std::clock_t start = std::clock();
    product.kernel<<<1, kThreads>>>(out, 0x3c003c00, 0x44444444, 1.0);
    if (cudaDeviceSynchronize() != cudaSuccess) return 1;
    const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    std::printf("%-12s %6.1f GFLOP/s\n", product.name, 2e-9 * 64 * product.n * product.k * kSteps / seconds);
  }
  return cudaFree(out) == cudaSuccess ? 0 : 1;
}
