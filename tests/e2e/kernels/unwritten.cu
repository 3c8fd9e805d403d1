// What memory holds before it is written, what that may decide, and which gaps in a copy are padding.
//@ scenarios: loud skipped_count skipped_count_ok tail_threads endless_loop lock lock_ok discarded discarded_ok
//@ scenarios: last_element first_element one_struct array_of_structs no_results
//@ scenarios: cancelled cancelled_ok stepped_past
#include <cmath>

#include "twins.h"

template <bool Bug> using Cleared = std::conditional_t<Bug, Raw<>, Zeros<>>;

__global__ void both_spaces(const float* fresh, float* out) {
  __shared__ volatile float tile[2];
  out[0] = fresh[0], out[1] = tile[1];
}
//@ [loud] options: --check memory
SCENARIO(loud) {
  for (const size_t count : {1, 100'000, 100'000'000}) {
    Raw<float> out(2);
    both_spaces<<<1, 1>>>(Raw<float>(count), out);
    EXPECT(std::isnan(out.all()[0]) && std::isnan(out.all()[1]));
  }
}

__global__ void count_ones(const int* flags, int* total) {
  if (flags[threadIdx.x] == 1) atomicAdd(total, 1);  //~ [skipped_count] uninitialized-read: decides whether
}
TWINS(skipped_count) { count_ones<<<1, 64>>>(Cleared<Bug>(64), Zeros<>(1)); }

__global__ void guarded(const int* in, int* out, int count) {
  __shared__ int tile[64];
  if (threadIdx.x < count) tile[threadIdx.x] = in[threadIdx.x];
  __syncthreads();
  if (tile[threadIdx.x] == 5) {
    __nanosleep(1);
    if (threadIdx.x < count) *out = 1;
  }
}
SCENARIO(tail_threads) { guarded<<<1, 64>>>(Ramp<>(40), Raw<>(1), 40); }

__global__ void repeat(const unsigned* count, float* out) {
  float x = 1;
#pragma unroll 1
  for (unsigned i = 0; i < *count; ++i) x = x * 0.5f + 1;  //~ [endless_loop] uninitialized-read: how long a loop
  asm volatile("" ::"f"(x));
}
SCENARIO(endless_loop) { repeat<<<1, 1>>>(Raw<unsigned>(1), Raw<float>(1)); }

__global__ void take_lock(int* lock) {
  while (atomicCAS(lock, 0, 1) != 0) continue;  //~ [lock] uninitialized-read: how long a loop //~ [lock] deadlock
  atomicExch(lock, 0);
}
TWINS(lock) { take_lock<<<2, 1>>>(Cleared<Bug>(1)); }

__global__ void drop(int* line) {
  asm volatile("discard.global.L2 [%0], 128;" ::"l"(line) : "memory");  //~ [discarded] uninitialized-read: discarded memory
}
__global__ void triple(int* data) { data[threadIdx.x] *= 3; }
TWINS(discarded) {
  Ramp<> data(64);
  drop<<<1, 1>>>(data + (Bug ? 0 : 32));
  triple<<<1, 32>>>(data);
  int host[32];
  cudaMemcpy(host, data, sizeof host, kToHost);
}

/// Lanes from 20 on have no input. Lane 20 still gets a defined sum of those before it.
template <class T> __global__ void exclusive_sum(const T* in, T* out, int last) {
  const T own = in[threadIdx.x];  //~ [cancelled] uninitialized-read
  T sum = own;
  for (int step = 1; step < 32; step *= 2) {
    const T below = __shfl_up_sync(kFull, sum, step);
    if (threadIdx.x >= step) sum += below;
  }
  if (threadIdx.x == last) *out = sum - own;
}
template <class T> static void scan_part(int last) {
  Raw<T> in(32), out(1);
  OK(cudaMemset(in, 0, 20 * sizeof(T)));
  exclusive_sum<T><<<1, 32>>>(in, out, last);
  out.all();
}
TWINS(cancelled) {
  scan_part<int>(Bug ? 21 : 20);
  scan_part<long>(20);
}

__global__ void step_on(const int* keys, const int* table, int* out, int end) {
  int at = end;
  if (keys[0] < 5) at += table[0] + 1;  //~ [stepped_past] warning uninitialized-read: either way
  *out = at < end ? table[at] : 3;
}
SCENARIO(stepped_past) {
  Raw<> out(1);
  step_on<<<1, 1>>>(Raw<>(1), Ramp<>(8), out, 4);
  out.all();
}

__global__ void fill(int* out, int first, int end) {
  if (threadIdx.x >= first && threadIdx.x < end) out[threadIdx.x] = 1;
}
static void fetch_part(int first, int end) {
  Raw<> out(32);
  fill<<<1, 32>>>(out, first, end);
  out.all();  //~ [last_element, first_element, no_results] warning uninitialized-read
}
SCENARIO(last_element) { fetch_part(0, 31); }
SCENARIO(first_element) { fetch_part(1, 32); }
SCENARIO(no_results) { fetch_part(0, 0); }

struct Padded {
  char tag;
  double value;
  int count;
};
__global__ void set_members(Padded* out) {
  out[threadIdx.x].tag = 1, out[threadIdx.x].value = 2, out[threadIdx.x].count = 3;
}
static void fetch_structs(int count) {
  Raw<Padded> out(count);
  set_members<<<1, count>>>(out);
  out.all();
}
SCENARIO(one_struct) { fetch_structs(1); }
SCENARIO(array_of_structs) { fetch_structs(500); }
