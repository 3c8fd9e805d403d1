// Bounds, lifetimes, undefined values and the rules of allocation in tensor memory.
//@ nvcc: -gencode=arch=compute_100a,code=compute_100a
//@ options: --arch sm_100a
//@ scenarios: outside outside_ok wrong_quarter wrong_quarter_ok after_free after_free_ok freed_twice freed_twice_ok
//@ scenarios: leaked leaked_ok odd_count odd_count_ok grows grows_ok relinquished relinquished_ok full full_ok
//@ scenarios: half_a_warp half_a_warp_ok unstarted_peer unstarted_peer_ok pair_waits pair_waits_ok no_peer
//@ scenarios: bad_shape bad_shape_ok operand_outside operand_outside_ok unwritten_sums unwritten_sums_ok
//@ scenarios: unwritten_row unwritten_row_ok unwritten_scale unwritten_scale_ok overflow overflow_ok
#include <cuda_fp16.h>

#include "tcgen05.h"

enum Case { kOutside, kWrongQuarter, kAfterFree, kFreedTwice, kLeaked, kOddCount, kGrows, kRelinquished, kAllTaken, kHalfAWarp };

template <Case kCase>
__global__ void manage(float* out, bool bug) {
  __shared__ uint32_t first, second;
  const auto is = [&](Case which) { return bug && kCase == which; };
  if (warp_index() == 0) {
    allocate(&first, is(kOddCount) ? 96 : is(kAllTaken) ? 512 : 64);
    //~^ [odd_count] api-error: 96 columns of tensor memory, which is no power of two
    //~^^ [leaked] leak: exits with 64 columns
    if (is(kRelinquished)) asm volatile("tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned;");
    allocate(&second, is(kGrows) ? 128 : 32);
    //~^ [grows] api-error: may not grow
    //~^^ [relinquished] api-error: given up the right
    //~^^^ [full] deadlock: for 32 free columns
  }
  __syncthreads();
  const uint32_t column = second + (is(kOutside) ? 32 : 31);
  store(is(kWrongQuarter) ? column + (64 << 16) : own(column), __float_as_uint(1));
  //~^ [outside] out-of-bounds: column 96 is not allocated
  //~^^ [wrong_quarter] out-of-bounds: can reach only lanes 0 to 31
  if (!is(kHalfAWarp) || threadIdx.x % 32 < 16) wait_for_stores();  //~ [half_a_warp] deadlock
  out[threadIdx.x] = __uint_as_float(load(own(second + 31))) * (is(kOutside) ? 0 : 1);
  __syncthreads();
  if (warp_index() != 0) return;
  deallocate(second, is(kGrows) ? 128 : 32);
  if (is(kAfterFree)) out[0] = __uint_as_float(load(second));  //~ [after_free] use-after-free: which have been freed
  if (is(kFreedTwice)) deallocate(second, 32);                 //~ [freed_twice] invalid-free: a second time
  if (!is(kLeaked)) deallocate(first, 64);
}
#define MANAGE(name, which)                           \
  TWINS(name) {                                       \
    Zeros<float> out(128);                            \
    manage<which><<<1, 128>>>(out, Bug);              \
    PROMISE(!Bug && out.all() == std::vector<float>(128, 1)); \
    cudaDeviceSynchronize();                          \
  }
MANAGE(outside, kOutside)
MANAGE(wrong_quarter, kWrongQuarter)
MANAGE(after_free, kAfterFree)
MANAGE(freed_twice, kFreedTwice)
MANAGE(leaked, kLeaked)
MANAGE(odd_count, kOddCount)
MANAGE(grows, kGrows)
MANAGE(relinquished, kRelinquished)
MANAGE(full, kAllTaken)
MANAGE(half_a_warp, kHalfAWarp)

__global__ void in_pairs(bool meets_first, bool frees_before_barrier) {
  __shared__ uint32_t base;
  if (meets_first) sync_cluster();
  allocate<2>(&base, 32);
  //~^ [unstarted_peer] warning barrier-error: before either knows that the other has started
  //~^^ [no_peer] api-error: in a cluster of 1
  sync_cluster();
  // The manual's example of a hang that comes and goes.
  const bool early = frees_before_barrier && blockIdx.x == 1;
  if (early) deallocate<2>(base, 32);  //~ [pair_waits] deadlock: for a warp of the peer block to free
  sync_cluster();
  if (!early) deallocate<2>(base, 32);
}
cudaError_t launch_pairs(unsigned size, bool meets_first, bool frees_before_barrier) {
  cudaLaunchAttribute cluster{cudaLaunchAttributeClusterDimension};
  cluster.val.clusterDim = {size, 1, 1};
  const cudaLaunchConfig_t config{2, 32, 0, nullptr, &cluster, 1};
  OK(cudaLaunchKernelEx(&config, in_pairs, meets_first, frees_before_barrier));
  return cudaDeviceSynchronize();
}
TWINS(unstarted_peer) { OK(launch_pairs(2, !Bug, false)); }
TWINS(pair_waits) { PROMISE(launch_pairs(2, true, Bug) == cudaSuccess); }
SCENARIO(no_peer) { EXPECT(launch_pairs(1, true, false) == cudaErrorIllegalInstruction); }

struct Product {
  uint32_t form = kIntoF32 | kOfBf16 | shape(128, 16);
  uint32_t pair = 0x3f803f80;  // that fills A and B
  int written_rows = 128, b_offset = 0;
  bool adds = false;
  int written_scales = 0;  // the lanes of each quarter that have them; 0 for a product with none
};

__global__ void compute(float* out, Product p) {
  __shared__ alignas(128) uint32_t a[128 * 8], b[16 * 8];
  __shared__ uint64_t done;
  __shared__ uint32_t base;
  const int t = threadIdx.x;
  for (int word = 0; word < 8 && t < p.written_rows; ++word) a[t / 8 * 64 + word / 4 * 32 + t % 8 * 4 + word % 4] = p.pair;
  b[t] = p.pair;
  if (t == 0) ptx::mbarrier_init(&done, 1);
  __syncwarp();
  if (warp_index() == 0) allocate(&base, 32);
  ptx::fence_proxy_async();
  __syncthreads();
  for (int column = 16; column < 21 && p.written_scales != 0; ++column) {
    if (p.written_scales == 32) store(own(base + column), 127);
    if (p.written_scales == 16) asm volatile("tcgen05.st.sync.aligned.16x32bx2.x1.b32 [%0], 5, {%1};" ::"r"(own(base + column)), "r"(127));
  }
  wait_for_stores();
  __syncthreads();
  if (t == 0 && p.written_scales == 0) multiply(base, describe(a), describe(b + p.b_offset), p.form, p.adds);
  //~^ [bad_shape] api-error: has the shape 96 by 16
  //~^^ [operand_outside] out-of-bounds: past the end of
  //~^^^ [unwritten_sums] uninitialized-read: never-written tensor memory
  //~^^^^ [unwritten_row] uninitialized-read: never-written shared memory
  //~^^^^^ [overflow] warning non-finite: a product of finite matrices
  if (t == 0 && p.written_scales != 0) {
    asm volatile("tcgen05.mma.cta_group::1.kind::mxf8f6f4.block_scale [%0], %1, %2, %3, [%0 + 16], [%0 + 20], 0;" ::"r"(base), "l"(describe(a)), "l"(describe(b)), "r"(p.form));
    //~^ [unwritten_scale] uninitialized-read: never-written tensor memory
  }
  if (t == 0) commit(&done);
  wait(&done);
  __syncwarp();
  const uint32_t sum = load(own(base));
  out[t] = (p.form & kIntoF32) != 0 || p.written_scales != 0 ? __uint_as_float(sum) : __half2float(__ushort_as_half(sum));
  __syncthreads();
  if (warp_index() == 0) deallocate(base, 32);
}
/// The first column of so many rows.
std::vector<float> sums_of(Product product, int rows = 128) {
  Raw<float> out(128);
  compute<<<1, 128>>>(out, product);
  out.count = rows;
  return out.all();
}
TWINS(bad_shape) { PROMISE(sums_of({.form = kIntoF32 | kOfBf16 | shape(Bug ? 96 : 128, 16)}).back() == 16); }
TWINS(operand_outside) { PROMISE(sums_of({.b_offset = Bug ? 32 : 0}).back() == 16); }
TWINS(unwritten_sums) { PROMISE(sums_of({.adds = Bug}).back() == 16); }
// Rows that are clipped afterwards may be computed from anything.
TWINS(unwritten_row) { PROMISE(sums_of({.written_rows = 100}, Bug ? 101 : 100).back() == 16); }
TWINS(unwritten_scale) {
  PROMISE(sums_of({.form = 1 << 23 | shape(128, 16), .pair = 0x38383838, .written_scales = 16}, Bug ? 17 : 16).back() == 32);
}
// 16 times 64 squared is just too much for f16.
TWINS(overflow) { PROMISE(sums_of({.form = (Bug ? 0 : kIntoF32) | shape(128, 16), .pair = 0x54005400}).back() == 65536); }
