// NaNs, infinities and wrapped integers: those that reach a result, and those that a correct program drops.
//@ scenarios: empty_mean empty_mean_ok half_overflow half_overflow_ok masked_row masked_row_ok through_memory
//@ scenarios: through_memory_ok through_product through_product_ok in_product in_product_ok half_atomics half_atomics_ok
//@ scenarios: bulk_copied managed printed silent_floats unchecked_overwrites
//@ scenarios: wrapped_scale wrapped_scale_ok wrapped_bound wrapped_bound_ok wrapped_address wrapped_address_ok
//@ scenarios: infinite_distance infinite_distance_ok stored_product stored_product_ok silent_integers
//@ scenarios: predicted predicted_ok check_off
#include <cuda_fp16.h>
#include <curand_kernel.h>
#include <mma.h>

#include <cfloat>
#include <climits>

#include "twins.h"

template <bool Bug> __global__ void mean_of(const float* sums, const float* counts, float* out) {
  const float mean = sums[threadIdx.x] / counts[threadIdx.x];  //~ [empty_mean] warning non-finite: a NaN that a kernel makes from 0 and 0 reaches the host
  out[threadIdx.x] = Bug || counts[threadIdx.x] != 0 ? mean : 0;
}
//@ [empty_mean] golden
TWINS(empty_mean) {
  Raw<float> out(32);
  mean_of<Bug><<<1, 32>>>(Ramp<float>(32), Ramp<float>(32), out);
  out.all();
}
//@ [check_off] options: --check memory,init
SCENARIO(check_off) { run_empty_mean<true>(); }

__global__ void narrow(const float* in, half2* out, float scale) {
  out[threadIdx.x] = __floats2half2_rn(1, in[threadIdx.x] * scale);  //~ [half_overflow] warning non-finite: inf is made as f16 from 66000
}
TWINS(half_overflow) {
  Raw<half2> out(32);
  narrow<<<1, 32>>>(Ramp<float>(32), out, Bug ? 3000 : 2000);
  out.all();
}

__device__ float warp_max(float value) {
  for (int step = 16; step != 0; step /= 2) value = fmaxf(value, __shfl_xor_sync(kFull, value, step));
  return value;
}
template <bool Bug> __global__ void softmax_weights(const float* scores, float* out) {
  const float score = threadIdx.x < blockIdx.x ? scores[threadIdx.x] : -INFINITY;
  const float top = warp_max(score);
  out[global_id()] = __expf(score - (Bug || top != -INFINITY ? top : 0));  //~ [masked_row] warning non-finite: from -inf and -inf
}
TWINS(masked_row) {
  Raw<float> out(96);
  softmax_weights<Bug><<<3, 32>>>(Ramp<float>(32), out);
  out.all();
}

__global__ void invert(const double* in, double* out) {
  __shared__ double tile[64];
  tile[threadIdx.x] = 1 / in[threadIdx.x];  //~ [through_memory] warning non-finite: an infinity
  __syncthreads();
  out[threadIdx.x] = tile[63 - threadIdx.x];
}
template <bool Bug> __global__ void weigh(const double* in, float* out) {
  out[threadIdx.x] = Bug ? -2 * in[threadIdx.x] : fmin(in[threadIdx.x], 9.0);  //~ [through_memory] warning non-finite: it is stored here
}
TWINS(through_memory) {
  Raw<double> inverses(64), copy(64);
  Raw<float> out(64);
  invert<<<1, 64>>>(Ramp<double>(64), inverses);
  OK(cudaMemcpy(copy, inverses, 64 * sizeof(double), cudaMemcpyDeviceToDevice));
  weigh<Bug><<<1, 64>>>(copy, out);
  out.all();
}

template <class Sum> __device__ void square(const half* tile, Sum* out) {
  using namespace nvcuda::wmma;
  fragment<matrix_a, 16, 16, 16, half, row_major> a;
  fragment<matrix_b, 16, 16, 16, half, col_major> b;
  fragment<accumulator, 16, 16, 16, Sum> sum;
  fill_fragment(sum, 0);
  load_matrix_sync(a, tile, 16);
  load_matrix_sync(b, tile + 256, 16);
  mma_sync(sum, a, b, sum);  //~ [in_product] warning non-finite: a product of finite matrices
  store_matrix_sync(out, sum, 16, mem_row_major);
}
__global__ void last_row_overflows(float* out, float last) {
  __shared__ __align__(32) half tile[512];
  for (int i = threadIdx.x; i < 512; i += 32) tile[i] = i / 16 == 15 ? last * threadIdx.x : 1;  //~ [through_product] warning non-finite
  __syncwarp();
  square(tile, out);
}
TWINS(through_product) {
  Raw<float> out(256);
  float rows[256];
  last_row_overflows<<<1, 32>>>(out, 1e9);
  OK(cudaMemcpy(rows, out, (Bug ? 16 : 15) * 16 * sizeof(float), kToHost));
}
template <class Sum> __global__ void large_product(Sum* out) {
  __shared__ __align__(32) half tile[512];
  for (int i = threadIdx.x; i < 512; i += 32) tile[i] = 100;
  __syncwarp();
  square(tile, out);
}
TWINS(in_product) {
  Raw<std::conditional_t<Bug, half, float>> out(256);
  large_product<<<1, 32>>>(out.at);
  out.all();
}

__global__ void add_halves(half* total, float part) { atomicAdd(total, half(part)); }  //~ [half_atomics] warning non-finite: an atomic sum
TWINS(half_atomics) {
  Zeros<half> total(2);
  add_halves<<<2, 32>>>(total, Bug ? 2000 : 1000);
  total.all();
}

__global__ void store_in_bulk(float* out) {
  __shared__ __align__(16) float tile[32];
  tile[threadIdx.x] = sqrtf(4.0F - threadIdx.x);  //~ [bulk_copied] warning non-finite: from -1
  asm volatile("fence.proxy.async;" ::: "memory");
  __syncwarp();
  if (threadIdx.x != 0) return;
  asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 128;" ::"l"(out), "r"(unsigned(__cvta_generic_to_shared(tile))) : "memory");
  asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
}
SCENARIO(bulk_copied) {
  Raw<float> out(32);
  store_in_bulk<<<1, 32>>>(out);
  out.all();
}

__global__ void grow(float* out, float by) { *out = expf(by); }  //~ [managed] warning non-finite: reaches the host
SCENARIO(managed) {
  float* out;
  OK(cudaMallocManaged(&out, 4));
  grow<<<1, 1>>>(out, 100);
  OK(cudaFree(out));
}
__global__ void show(float by) { printf("%.0f\n", 1 / by); }  //~ [printed] warning non-finite: is printed
SCENARIO(printed) { show<<<1, 1>>>(0), cudaDeviceSynchronize(); }

__global__ void correct_floats(const float* in, float* out, half* masked, int* found_inf, unsigned* bits) {
  const float x = in[threadIdx.x];
  float* row = out + 5 * threadIdx.x;
  row[0] = 1 / (1 + expf(100 * x));                   // a sigmoid, through an infinity
  row[1] = x < 8 ? x : -INFINITY;                     // a mask
  row[2] = __logf(x) + logf(x);                       // the log-sum-exp of an empty row
  row[3] = fmaxf(x / x, -INFINITY);                   // max passes over a NaN
  row[4] = (x < 8 ? x : -FLT_MAX) * 1.5F;             // a mask that overflows
  masked[threadIdx.x] = x < 8 ? x : -1e30F;
  if (!isfinite(x * 1e38F)) atomicOr(found_inf, 1);  // a loss scaler's probe
  bits[threadIdx.x] = __float_as_uint(1 / x);
}
SCENARIO(silent_floats) {
  Raw<float> out(160);
  Raw<half> masked(32);
  Raw<unsigned> bits(32);
  Zeros<> found(1);
  correct_floats<<<1, 32>>>(Ramp<float>(32), out, masked, found, bits);
  out.all(), masked.all(), bits.all();
  EXPECT(found.all()[0] == 1);
}

__global__ void mask_all(float* out) { out[threadIdx.x] = -INFINITY; }
//@ [unchecked_overwrites] options: --kernel mean_of
//@ [unchecked_overwrites] incomplete: 1 of 3 launches ran unchecked
//@ [unchecked_overwrites] status: 0
SCENARIO(unchecked_overwrites) {
  Raw<float> by_kernel(32), by_fill(32);
  for (float* out : {by_kernel.at, by_fill.at}) mean_of<true><<<1, 32>>>(Ramp<float>(32), Ramp<float>(32), out);
  mask_all<<<1, 32>>>(by_kernel);
  OK(cudaMemset(by_fill, 0xff, 128));
  by_kernel.all(), by_fill.all();
}

template <class Index> __global__ void scale_of(float* out, int rows, int columns) {
  out[threadIdx.x] = 1.0F / (Index(rows) * columns);  //~ [wrapped_scale] warning integer-overflow: 70000 * 70000 = 4900000000 wraps to 605032704
}
template <bool Bug> using IndexFor = std::conditional_t<Bug, int, int64_t>;
TWINS(wrapped_scale) {
  Raw<float> out(32);
  scale_of<IndexFor<Bug>><<<1, 32>>>(out, 70000, 70000);
  out.all();
}

template <class Index> __global__ void clear_all(float* out, int rows, int columns) {
  if (global_id() < Index(rows) * columns) out[global_id()] = 1;  //~ [wrapped_bound] warning integer-overflow: decides
}
TWINS(wrapped_bound) { clear_all<IndexFor<Bug>><<<1, 32>>>(Raw<float>(32), 50000, 50000); }

template <class Index> __global__ void mark_rows(char* rows, int stride) {
  const Index at = Index(blockIdx.x) * stride + int(threadIdx.x);  //~ [wrapped_address] out-of-bounds: 3 * 1000000000 + 0 = 3000000000 wraps
  rows[at] = 1;
}
TWINS(wrapped_address) { mark_rows<IndexFor<Bug>><<<4, 32>>>(Raw<char>(4000000000), 1000000000); }

template <bool Bug> __global__ void relax(int* distances, int unreached, int weight) {
  const int through = threadIdx.x % 2 != 0 ? unreached : threadIdx.x;
  if ((Bug || through != INT_MAX) && through + weight < distances[threadIdx.x]) distances[threadIdx.x] = 0;  //~ [infinite_distance] warning integer-overflow
}
TWINS(infinite_distance) { relax<Bug><<<1, 32>>>(Ramp<>(32), INT_MAX, 5); }

template <class T> __global__ void multiply(T* out, T by) { out[threadIdx.x] *= by; }  //~ [stored_product] warning integer-overflow: reaches the host
TWINS(stored_product) {
  Ramp<std::conditional_t<Bug, int, unsigned>> out(32);
  multiply<std::conditional_t<Bug, int, unsigned>><<<1, 32>>>(out, 1 << 28);
  out.all();
}

__global__ void correct_integers(int* out, float* uniform, unsigned large, int factor) {
  unsigned polynomial = threadIdx.x, by_parameter = threadIdx.x, mixed = (threadIdx.x + large) * 0x85ebca6bU;
  for (int i = 0; i < 9; ++i) polynomial = polynomial * 31 + i;
  for (int i = 0; i < factor; ++i) by_parameter = by_parameter * factor + i;
  curandState xorwow;
  curandStatePhilox4_32_10_t philox;
  curand_init(7, threadIdx.x, 0, &xorwow);
  curand_init(7, threadIdx.x, 0, &philox);
  int* row = out + 8 * threadIdx.x;
  row[0] = polynomial, row[1] = by_parameter, row[2] = mixed ^ mixed >> 13;
  row[3] = int((large + threadIdx.x) % 3) - 1;
  row[4] = int(large + threadIdx.x * factor - 0x7fffffffU) < 0;  // sequence numbers
  row[5] = curand(&xorwow), row[6] = curand(&philox), row[7] = threadIdx.x << 28 | factor;
  uniform[threadIdx.x] = int(threadIdx.x * 1664525U * factor + 1013904223U) * 0x1p-31F + curand_normal(&xorwow);
}
SCENARIO(silent_integers) {
  Raw<> out(256);
  Raw<float> uniform(32);
  correct_integers<<<1, 32>>>(out, uniform, 0x89abcdefU, 40);
  out.all(), uniform.all();
}

template <class Index> __global__ void fill_rows(float* out, int stride) {
  out[Index(blockIdx.x) * stride + int(threadIdx.x)] = 1;  //~ [predicted] warning integer-overflow: over 2^31 4-byte elements (8 GiB)
}
//@ [predicted, predicted_ok] options: --predict-overflow
TWINS(predicted) { fill_rows<IndexFor<Bug>><<<2, 32>>>(Raw<float>(64), 32); }
