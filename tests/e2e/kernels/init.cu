// Undefined values: where they come from, how they travel, and which are harmless.
//@ scenarios: accumulator accumulator_ok shared_bins shared_bins_ok address address_ok ticket ticket_ok printed
//@ scenarios: printed_ok short_memset short_memset_ok through_copies through_copies_ok managed_result
//@ scenarios: managed_result_ok managed_never_written strict_store garbage_never_fetched nothing_written long_gap
//@ scenarios: short_gap through_shuffles through_shuffles_ok garbage_in_dropped_lanes exited_lanes exited_lanes_ok
//@ scenarios: local_array local_array_ok heap_block heap_block_ok skipped_store skipped_store_ok select select_ok
//@ scenarios: branch branch_ok loop_bound loop_bound_ok ballot ballot_ok block_vote block_vote_ok bit_fields
//@ scenarios: bit_fields_ok padding half_pair half_pair_ok matrix_tail matrix_tail_ok shared_of_other_block
//@ scenarios: shared_of_other_block_ok unset_variable quotient remainder to_float lesser pitch_is_not_copied
//@ scenarios: pool_memory_reused pool_memory_reused_ok swap_loop_on_garbage swap_loop_on_garbage_ok table_not_cleared
//@ scenarios: table_not_cleared_ok never_given
#include <cuda_fp16.h>
#include <mma.h>

#include "twins.h"

template <bool Bug, class T = int> using RawIf = std::conditional_t<Bug, Raw<T>, Zeros<T>>;

__global__ void accumulate(float* sum) {
  atomicAdd(sum, 1.0f);  //~ [accumulator] uninitialized-read
}
TWINS(accumulator) {
  RawIf<Bug, float> sum(1);
  accumulate<<<2, 64>>>(sum);
  PROMISE(sum.all()[0] == 128);
}

__global__ void histogram(const int* in, int* out, int cleared) {
  __shared__ int bins[64];
  if (threadIdx.x < cleared) bins[threadIdx.x] = 0;
  __syncthreads();
  atomicAdd(&bins[in[threadIdx.x]], 1);  //~ [shared_bins] uninitialized-read: `bins`
  __syncthreads();
  atomicAdd(&out[threadIdx.x], bins[threadIdx.x]);
}
TWINS(shared_bins) {
  Zeros<> out(64);
  histogram<<<2, 64>>>(Ramp<>(64), out, Bug ? 32 : 64);
  PROMISE(out.all()[63] == 2);
}

__global__ void gather(const int* index, const int* from, int* to) {
  to[threadIdx.x] = from[index[threadIdx.x]];  //~ [address] uninitialized-read: address
}
TWINS(address) { gather<<<1, 32>>>(RawIf<Bug>(32), Ramp<>(32), Raw<>(32)); }

__global__ void append(int* length, int* queue) {
  queue[atomicAdd(length, 1)] = 1;  //~ [ticket] uninitialized-read: address
}
TWINS(ticket) { append<<<1, 32>>>(RawIf<Bug>(1), Raw<>(32)); }

__global__ void say(const int* value) {
  printf("%d\n", *value + 1);  //~ [printed] uninitialized-read: printed
}
TWINS(printed) { say<<<1, 1>>>(RawIf<Bug>(1)); }

__global__ void twice(const int* in, int* out) {
  out[threadIdx.x] = 2 * in[threadIdx.x];  //~ [short_memset, through_copies, managed_result, strict_store] uninitialized-read
}
TWINS(short_memset) {
  Raw<> in(32), out(32);
  OK(cudaMemset(in, 0, Bug ? 32 : 32 * sizeof(int)));
  twice<<<1, 32>>>(in, out);
  out.all();
}
TWINS(through_copies) {
  RawIf<Bug> first(32);
  Zeros<> second(32), third(32), fourth(32);
  OK(cudaMemcpy(second, first, 128, kWithin));
  twice<<<1, 32>>>(second, third);
  OK(cudaMemcpy(fourth, third, 128, kWithin));
  fourth.all();
}
TWINS(managed_result) { twice<<<1, 32>>>(RawIf<Bug>(32), Ints(kManaged, 32)); }
SCENARIO(managed_never_written) {
  int* in;
  OK(cudaMallocManaged(&in, 128));  //~ [managed_never_written] warning uninitialized-read
  Raw<> out(32);
  twice<<<1, 32>>>(in, out);
  out.all();
  OK(cudaFree(in));
}
//@ [strict_store] options: --strict
SCENARIO(strict_store) { twice<<<1, 32>>>(Raw<>(32), Raw<>(32)); }
SCENARIO(garbage_never_fetched) { twice<<<1, 32>>>(Raw<>(32), Raw<>(32)); }

__global__ void fill(int* out, int n) {
  if (threadIdx.x < n) out[threadIdx.x] = 1;
}
void fetch_after_filling(int n) {
  Raw<> out(32);
  fill<<<1, 32>>>(out, n);
  out.all();  //~ [nothing_written, long_gap, short_gap] warning uninitialized-read
}
SCENARIO(nothing_written) { fetch_after_filling(0); }
SCENARIO(never_given) { Raw<>(32).all(); }  //~ [never_given] uninitialized-read: only bytes
SCENARIO(long_gap) { fetch_after_filling(28); }
SCENARIO(short_gap) { fetch_after_filling(29); }

template <bool Bug> __global__ void warp_sum(const float* in, float* out, int n) {
  __shared__ float tile[32];
  if (threadIdx.x < n) tile[threadIdx.x] = in[threadIdx.x];
  __syncthreads();
  float value = tile[threadIdx.x];  //~ [through_shuffles] uninitialized-read
  if (!Bug) value = threadIdx.x < n ? value : 0;
  for (int step = 16; step > 0; step /= 2) value += __shfl_down_sync(kFull, value, step);
  if (threadIdx.x == 0) *out = value;
}
TWINS(through_shuffles) {
  Raw<float> out(1);
  warp_sum<Bug><<<1, 32>>>(Ramp<float>(32), out, 20);
  PROMISE(out.all()[0] == 190);
}

// Only the lanes whose sums are dropped read garbage.
__global__ void prefix_sum(const int* in, int* out, int n) {
  int value = in[threadIdx.x];
  for (int step = 1; step < 32; step *= 2) {
    const int below = __shfl_up_sync(kFull, value, step);
    if (threadIdx.x >= step) value += below;
  }
  if (threadIdx.x < n) out[threadIdx.x] = value;
}
SCENARIO(garbage_in_dropped_lanes) {
  Raw<> in(32), out(20);
  fill<<<1, 32>>>(in, 20);
  prefix_sum<<<1, 32>>>(in, out, 20);
  EXPECT(out.all()[19] == 20);
}

template <bool Bug> __global__ void tail_sum(int* out, int n) {
  int value = threadIdx.x < n;
  if (Bug && threadIdx.x >= n) return;
  for (int step = 16; step > 0; step /= 2) value += __shfl_down_sync(kFull, value, step);  //~ [exited_lanes] uninitialized-read: shuffle
  if (threadIdx.x == 0) *out = value;
}
TWINS(exited_lanes) {
  Raw<> out(1);
  tail_sum<Bug><<<1, 32>>>(out, 20);
  PROMISE(out.all()[0] == 20);
}

__global__ void local_sums(const int* in, int* out, int cleared) {
  int sums[8];
  for (int i = 0; i < cleared; ++i) sums[i] = 0;
  for (int i = 0; i < 32; ++i) sums[in[i] % 8] += i;  //~ [local_array] uninitialized-read: local
  *out = sums[in[7]];
}
TWINS(local_array) {
  Raw<> out(1);
  local_sums<<<1, 1>>>(Ramp<>(32), out, Bug ? 7 : 8);
  PROMISE(out.all()[0] == 76);
}

__global__ void heap_sum(int* out, int cleared) {
  int* volatile block = new int[4];
  for (int i = 0; i < cleared; ++i) block[i] = 1;
  *out = block[0] + block[3];  //~ [heap_block] uninitialized-read
  delete[] block;
}
TWINS(heap_block) {
  Raw<> out(1);
  heap_sum<<<1, 1>>>(out, Bug ? 3 : 4);
  PROMISE(out.all()[0] == 2);
}

// The garbage only decides whether a store happens, and the -1 that stands for it here says no.
__global__ void keep_least(const int* in, int* least, int* where) {
  for (int i = 1; i < 32; ++i) {
    if (in[i] < *least) *least = in[i], *where = i;  //~ [skipped_store] uninitialized-read: decides whether
  }
}
TWINS(skipped_store) {
  Raw<> least(1);
  Zeros<> where(1);
  if (!Bug) OK(cudaMemset(least, 0x7f, 4));
  keep_least<<<1, 1>>>(Ramp<>(32), least, where);
  least.all();  //~ [skipped_store] warning uninitialized-read
  PROMISE(where.all()[0] == 1);
}

__global__ void choose(const int* flags, int* out) {
  out[threadIdx.x] = flags[threadIdx.x] > 0 ? 5 : 7;  //~ [select] uninitialized-read
}
TWINS(select) {
  Raw<> out(32);
  choose<<<1, 32>>>(RawIf<Bug>(32), out);
  out.all();
}

__global__ void visit(const int* seen, int* out) {
  if (seen[threadIdx.x]) return;  //~ [branch] uninitialized-read
  out[threadIdx.x] = 1;
}
TWINS(branch) {
  Zeros<> out(32);
  visit<<<1, 32>>>(RawIf<Bug>(32), out);
  out.all();
}

__global__ void sum_first(const int* length, const int* in, int* out) {
  int sum = 0;
  for (int i = 0; i < *length; ++i) sum += in[i];  //~ [loop_bound] uninitialized-read
  *out = sum;
}
TWINS(loop_bound) {
  Raw<> out(1);
  sum_first<<<1, 1>>>(RawIf<Bug>(1), Ramp<>(32), out);
  out.all();
}

__global__ void vote(const int* flags, int* out, int how) {
  const bool set = flags[threadIdx.x] != 0;  //~ [ballot, block_vote] uninitialized-read
  const int total = how == 0 ? __popc(__ballot_sync(kFull, set)) : __syncthreads_count(set);
  if (threadIdx.x == 0) *out = total;
}
template <bool Bug> void count_votes(int how) {
  Raw<> flags(64), out(1);
  fill<<<1, 64>>>(flags, Bug ? (how == 0 ? 31 : 63) : 64);
  vote<<<1, 64>>>(flags, out, how);
  PROMISE(out.all()[0] == (how == 0 ? 32 : 64));
}
TWINS(ballot) { count_votes<Bug>(0); }
TWINS(block_vote) { count_votes<Bug>(1); }

struct Packed {
  unsigned kind : 3, spare : 9, length : 20;
};
__global__ void set_fields(Packed* to) { to->kind = 5, to->length = 100; }
__global__ void use_fields(const Packed* from, int* out, bool spare) {
  *out = from->kind + from->length + (spare ? from->spare : 0);  //~ [bit_fields] uninitialized-read
}
TWINS(bit_fields) {
  Raw<Packed> packed(1);
  Raw<> out(1);
  set_fields<<<1, 1>>>(packed);
  use_fields<<<1, 1>>>(packed, out, Bug);
  PROMISE(out.all()[0] == 105 && packed.all()[0].kind == 5);
}

struct alignas(16) Padded {
  char tag;
  short small;
  double value;
};
__device__ __noinline__ Padded make_padded(int t) {
  Padded made;
  made.tag = 1, made.small = 2, made.value = t;
  return made;
}
__global__ void reverse_padded(Padded* out) {
  __shared__ Padded tile[32];
  tile[threadIdx.x] = make_padded(threadIdx.x);
  __syncthreads();
  Padded mine = tile[31 - threadIdx.x];
  int words[4];
  memcpy(words, &mine, sizeof mine);
  for (int& word : words) word = __shfl_xor_sync(kFull, word, 1);
  memcpy(&mine, words, sizeof mine);
  mine.small += mine.tag;
  out[threadIdx.x] = mine;
}
SCENARIO(padding) {
  Raw<Padded> out(32);
  reverse_padded<<<1, 32>>>(out);
  EXPECT(out.all()[0].value == 30 && out.all()[0].small == 3);
}

__global__ void square_pairs(const __half2* in, __half* out, int n) {
  const __half2 pair = __hmul2(in[threadIdx.x], in[threadIdx.x]);  //~ [half_pair] uninitialized-read
  if (2 * threadIdx.x < n) out[2 * threadIdx.x] = pair.x;
  if (2 * threadIdx.x + 1 < n) out[2 * threadIdx.x + 1] = pair.y;
}
TWINS(half_pair) {
  Raw<__half2> in(4);
  Zeros<__half> out(8);
  OK(cudaMemset(in, 0, 14));
  square_pairs<<<1, 4>>>(in, out, Bug ? 8 : 7);
  out.all();
}

// Unwritten rows of A reach only their own rows of the product, but unwritten columns reach all of it.
__global__ void product(float* out, int rows, int columns) {
  using namespace nvcuda::wmma;
  __shared__ __align__(32) __half a[256], b[256];
  __shared__ __align__(32) float c[256];
  for (int i = threadIdx.x; i < 256; i += 32) {
    if (i / 16 < rows && i % 16 < columns) a[i] = 1;
    b[i] = i / 16 < columns ? 1 : 0;
  }
  __syncthreads();
  fragment<matrix_a, 16, 16, 16, __half, row_major> left;
  fragment<matrix_b, 16, 16, 16, __half, row_major> right;
  fragment<accumulator, 16, 16, 16, float> sum;
  fill_fragment(sum, 0);
  load_matrix_sync(left, a, 16);  //~ [matrix_tail] uninitialized-read
  load_matrix_sync(right, b, 16);
  mma_sync(sum, left, right, sum);
  store_matrix_sync(c, sum, 16, mem_row_major);
  __syncthreads();
  for (int i = threadIdx.x; i < 256; i += 32) {
    float value = c[i];
    if (value > 100) value = __expf(value);
    if (i / 16 < rows) out[i] = value;
  }
}
TWINS(matrix_tail) {
  Raw<float> out(160);
  product<<<1, 32>>>(out, 10, Bug ? 12 : 16);
  PROMISE(out.all()[159] == 16);
}

// A block finds no trace of the one before it.
__global__ void first_block_clears(int* out, bool all) {
  __shared__ int total;
  if (threadIdx.x == 0 && (all || blockIdx.x == 0)) total = 0;
  __syncthreads();
  atomicAdd(&total, 1);  //~ [shared_of_other_block] uninitialized-read
  __syncthreads();
  out[blockIdx.x] = total;
}
TWINS(shared_of_other_block) {
  Raw<> out(4);
  first_block_clears<<<4, 32>>>(out, !Bug);
  PROMISE(out.all()[3] == 32);
}

__global__ void running_total(const float* in, float* out, int n) {
  float total;
  for (int i = 0; i < n; ++i) total += in[i];
  *out = total;
}
SCENARIO(unset_variable) {
  Raw<float> out(1);
  running_total<<<1, 1>>>(Ramp<float>(8), out, 8);
  out.all();  //~ [unset_variable] uninitialized-read
}

// Integer arithmetic that the compiler turns into shifts, masks and conversions.
template <int kHow> __global__ void derive(const unsigned* in, unsigned* out) {
  const unsigned x = in[threadIdx.x];  //~ [quotient, remainder,  to_float, lesser] uninitialized-read
  out[threadIdx.x] = kHow == 0 ? x / 4 : kHow == 1 ? (x + 1) % 8 : kHow == 2 ? __float_as_uint(x) : min(x, 9);
}
template <int kHow> void run_derive() {
  Raw<unsigned> in(32), out(32);
  OK(cudaMemset(in, 0, 124));
  derive<kHow><<<1, 32>>>(in, out);
  out.all();
}
SCENARIO(quotient) { run_derive<0>(); }
SCENARIO(remainder) { run_derive<1>(); }
SCENARIO(to_float) { run_derive<2>(); }
SCENARIO(lesser) { run_derive<3>(); }

__global__ void fill_rows(int* rows, size_t pitch) { rows[blockIdx.x * pitch / 4 + threadIdx.x] = 1; }
SCENARIO(pitch_is_not_copied) {
  int *rows, host[4][10];
  size_t pitch;
  OK(cudaMallocPitch(&rows, &pitch, sizeof host[0], 4));
  fill_rows<<<4, 10>>>(rows, pitch);
  OK(cudaMemcpy2D(host, sizeof host[0], rows, pitch, sizeof host[0], 4, kToHost));
  OK(cudaFree(rows));
}

__global__ void count_up(int* total) {
  *total += 1;  //~ [pool_memory_reused] uninitialized-read
}
TWINS(pool_memory_reused) {
  int* total;
  for (int round = 0; round < 2; ++round) {
    OK(cudaMallocAsync(&total, 4, nullptr));
    if (round == 0 || !Bug) OK(cudaMemsetAsync(total, 0, 4));
    count_up<<<1, 1>>>(total);
    fetch(total);
    OK(cudaFreeAsync(total, nullptr));
  }
}

__global__ void greatest(const float* in, float* most) {
  float seen = *most;  //~ [swap_loop_on_garbage] uninitialized-read
  while (seen < in[threadIdx.x]) seen = __int_as_float(atomicCAS((int*)most, __float_as_int(seen), __float_as_int(in[threadIdx.x])));
}
TWINS(swap_loop_on_garbage) {
  RawIf<Bug, float> most(1);
  greatest<<<1, 1>>>(Ramp<float>(32).at + 5, most);
  most.all();  //~ [swap_loop_on_garbage] warning uninitialized-read
}

__global__ void claim(int* table, int* out) {
  out[threadIdx.x] = atomicCAS(table + threadIdx.x, 0, 1) == 0;  //~ [table_not_cleared] uninitialized-read
}
TWINS(table_not_cleared) {
  Raw<> out(32);
  claim<<<1, 32>>>(RawIf<Bug>(32), out);
  out.all();
}
