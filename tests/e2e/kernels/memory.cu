// Bounds, lifetimes and alignment in every memory space, and kernels that fail.
//@ scenarios: past_end past_end_ok before_start before_start_ok far_jump far_jump_ok null_pointer pageable stale
//@ scenarios: stale_ok stale_managed index_overflow index_overflow_ok vector_tail vector_tail_ok vector_offset
//@ scenarios: vector_offset_ok carved_shared carved_shared_ok no_dynamic_shared no_dynamic_shared_ok next_shared
//@ scenarios: next_shared_ok previous_shared missing_halo edge_pointers next_local next_local_ok local_histogram
//@ scenarios: local_histogram_ok constant_array constant_array_ok device_array parameter_array atomic_bin
//@ scenarios: atomic_bin_ok last_half heap_stale heap_stale_ok heap_twice heap_leak heap_inside host_object
//@ scenarios: host_object_ok dead_frame endless_recursion endless_recursion_ok grid_rounded_up block_too_large
//@ scenarios: large_frames
//@ scenarios: assertion assertion_ok trap launch_bounds launch_bounds_ok shared_opt_in shared_opt_in_ok
#include <cuda_fp16.h>

#include "twins.h"

__global__ void put(int* to, long long at) {
  to[at] = 1;  //~ [past_end, before_start, far_jump, null_pointer, pageable] out-of-bounds //~ [stale, stale_managed] use-after-free
}
TWINS(past_end) { put<<<1, 1>>>(Zeros<>(100), Bug ? 100 : 99); }
TWINS(before_start) { put<<<1, 1>>>(Zeros<>(100), Bug ? -1 : 0); }
TWINS(far_jump) {
  Zeros<> first(1 << 20), second(1 << 20);
  put<<<1, 1>>>(first, Bug ? (1 << 20) + (1 << 19) : 0);
}
SCENARIO(null_pointer) {
  put<<<1, 1>>>(nullptr, 4);
  cudaDeviceSynchronize();
}
SCENARIO(pageable) {
  std::vector<int> host(8);
  put<<<1, 1>>>(host.data(), 0);
  cudaDeviceSynchronize();
}
TWINS(stale) {
  int* old = Raw<>(64).at;
  Raw<> again(64);
  put<<<1, 1>>>(Bug ? old : again.at, 0);
}
SCENARIO(stale_managed) {
  int* old;
  OK(cudaMallocManaged(&old, 64));
  OK(cudaFree(old));
  put<<<1, 1>>>(old, 0);
  cudaDeviceSynchronize();
}

template <class Index> __global__ void wide_index(char* to, int row, int stride) {
  to[Index(row) * stride] = 1;  //~ [index_overflow] out-of-bounds
}
TWINS(index_overflow) {
  Raw<char> huge(size_t{3} << 30);
  wide_index<std::conditional_t<Bug, int, long long>><<<1, 1>>>(huge, 40000, 65536);
}

__global__ void vector_copy(const float* from, float* to, int vectors) {
  if (global_id() >= vectors) return;
  ((float4*)to)[global_id()] = __ldg((const float4*)from + global_id());  //~ [vector_tail] out-of-bounds //~ [vector_offset] misaligned
}
TWINS(vector_tail) { vector_copy<<<1, 32>>>(Ramp<float>(30), Zeros<float>(32), Bug ? 8 : 7); }
TWINS(vector_offset) { vector_copy<<<1, 32>>>(Ramp<float>(64).at + (Bug ? 2 : 4), Zeros<float>(32), 8); }

__global__ void carve(double* out, int offset) {
  extern __shared__ __align__(16) char bytes[];
  double* sums = (double*)(bytes + offset);
  sums[threadIdx.x] = threadIdx.x;  //~ [carved_shared] misaligned //~ [no_dynamic_shared] out-of-bounds
  __syncthreads();
  out[threadIdx.x] = sums[31 - threadIdx.x];  //~ [carved_shared] misaligned //~ [no_dynamic_shared] out-of-bounds
}
TWINS(carved_shared) { carve<<<1, 32, 512>>>(Zeros<double>(32), Bug ? 12 : 16); }
TWINS(no_dynamic_shared) { carve<<<1, 32, Bug ? 0 : 256>>>(Zeros<double>(32), 0); }

__device__ __noinline__ int peek(const int* array, int at) {
  return array[at];  //~ [next_shared, previous_shared, next_local] out-of-bounds
}
__global__ void two_tiles(int* out, int shift) {
  __shared__ int a[32], b[32], c[32];
  const int t = threadIdx.x;
  a[t] = b[t] = c[t] = t;
  __syncthreads();
  out[t] = peek(a, t) + peek(b, t + shift) + peek(c, t);
}
TWINS(next_shared) { two_tiles<<<1, 32>>>(Zeros<>(32), Bug); }
SCENARIO(previous_shared) { two_tiles<<<1, 32>>>(Zeros<>(32), -1); }

__global__ void halo(int* out) {
  __shared__ int tile[64];
  const int t = threadIdx.x;
  tile[t] = t;
  __syncthreads();
  out[t] = tile[t + 1] + tile[t - 1];  //~ [missing_halo] out-of-bounds
}
SCENARIO(missing_halo) { halo<<<1, 64>>>(Zeros<>(64)); }

// The compiler forms addresses that lie outside the array, and adds a constant to them.
__global__ void one_based(int* out, int n) {
  __shared__ int before[32], tile[32];
  int local[8], other[8];
  const int t = threadIdx.x;
  before[t] = tile[t] = t;
  for (int i = 0; i < n; ++i) local[i] = other[n - 1 - i] = i;
  __syncthreads();
  int sum = before[31 - t];
  for (int i = 1; i <= n; ++i) sum += (tile - 1)[i] + local[i - 1] + other[n - i];
  for (const int* p = local + 8; p != local + 8 - n;) sum += *--p;
  const int* chosen = t % 2 ? local : other;
  const int* chosen_tile = t % 2 ? before : tile;
  out[t] = sum + chosen[t % 8] + chosen_tile[t];
}
SCENARIO(edge_pointers) {
  Zeros<> out(32);
  one_based<<<1, 32>>>(out, 8);
  EXPECT(out.all()[1] == 30 + 4 * 28 + 2);
}

__global__ void two_locals(int* out, int at) {
  int a[8], b[8];
  for (int i = 0; i < 8; ++i) a[i] = b[i] = i;
  *out = peek(a, at) + peek(b, 0);
}
TWINS(next_local) { two_locals<<<1, 1>>>(Zeros<>(1), Bug ? 8 : 7); }

// Together they take more than 1 MiB, as the frames of a large -G build do.
template <int Left> __device__ __noinline__ int deep_and_wide(int depth) {
  constexpr int kCount = 100'001;
  int cells[kCount];
  cells[kCount - 1 - depth] = depth;
  int below = 0;
  if constexpr (Left > 0) below = deep_and_wide<Left - 1>(depth - 1);
  return below + peek(cells, kCount - 1 - depth);
}
__global__ void wide_frames(int* out, int depth) { *out = deep_and_wide<3>(depth); }
SCENARIO(large_frames) {
  Zeros<> out(1);
  wide_frames<<<1, 1>>>(out, 3);
  EXPECT(out.all()[0] == 6);
}

__global__ void local_bins(const int* in, int* out, int bins) {
  int counts[8] = {}, sums[8] = {};
  for (int i = 0; i < 32; ++i) {
    counts[in[i] % bins] += 1;  //~ [local_histogram] out-of-bounds
    sums[in[i] % 8] += i;
  }
  *out = counts[in[1]] + sums[in[2]];
}
TWINS(local_histogram) { local_bins<<<1, 1>>>(Ramp<>(32), Zeros<>(1), Bug ? 9 : 8); }

__constant__ int taps[4] = {1, 2, 3, 4}, more_taps[4];
__device__ int table[4], next_table[4];
struct Shape {
  int sizes[4];
};
__global__ void look_up(int* out, int a, int b, int c, const __grid_constant__ Shape shape) {
  out[0] = taps[a] + more_taps[0];    //~ [constant_array] out-of-bounds
  out[1] = table[b] + next_table[0];  //~ [device_array] out-of-bounds
  out[2] = shape.sizes[c];            //~ [parameter_array] out-of-bounds
}
TWINS(constant_array) { look_up<<<1, 1>>>(Zeros<>(3), Bug ? 4 : 3, 3, 3, {}); }
SCENARIO(device_array) { look_up<<<1, 1>>>(Zeros<>(3), 0, 4, 0, {}); }
SCENARIO(parameter_array) { look_up<<<1, 1>>>(Zeros<>(3), 0, 0, 4, {}); }

__global__ void count(const int* labels, int* bins) {
  atomicAdd(&bins[labels[threadIdx.x]], 1);  //~ [atomic_bin] out-of-bounds
}
TWINS(atomic_bin) { count<<<1, 32>>>(Ramp<>(32), Zeros<>(Bug ? 31 : 32)); }

// Half-precision atomics work on the word around the element.
__global__ void add_half(__half* to, int at) { atomicAdd(to + at, __float2half(1)); }
SCENARIO(last_half) { add_half<<<2, 32>>>(Zeros<__half>(7), 6); }

enum Misuse { kNone, kUseFreed, kFreeTwice, kFreeInside, kKeep };
__global__ void heap_user(int* out, Misuse misuse, int at) {
  int* volatile block = (int*)malloc(16);  //~ [heap_leak, heap_inside] leak
  block[at] = 1;
  if (misuse != kKeep) free(block + (misuse == kFreeInside));  //~ [heap_inside] invalid-free
  if (misuse == kUseFreed) *out = block[at];                   //~ [heap_stale] use-after-free
  if (misuse == kFreeTwice) free(block);                       //~ [heap_twice] invalid-free
}
TWINS(heap_stale) { heap_user<<<2, 32>>>(Zeros<>(1), Bug ? kUseFreed : kNone, 3); }
SCENARIO(heap_twice) { heap_user<<<2, 32>>>(Zeros<>(1), kFreeTwice, 3); }
SCENARIO(heap_leak) { heap_user<<<2, 32>>>(Zeros<>(1), kKeep, 3); }
SCENARIO(heap_inside) { heap_user<<<1, 1>>>(Zeros<>(1), kFreeInside, 3); }

struct Figure {
  __host__ __device__ virtual int area() const = 0;
};
struct Square : Figure {
  int side = 3;
  __host__ __device__ int area() const override { return side * side; }
};
__global__ void build(Square* place) { new (place) Square; }
__global__ void measure(const Figure* figure, int* out) {
  *out = figure->area();  //~ [host_object] out-of-bounds
}
TWINS(host_object) {
  Raw<Square> figure(1);
  Zeros<> out(1);
  Square host;
  OK(cudaMemcpy(figure, &host, sizeof host, kToDevice));
  if (!Bug) build<<<1, 1>>>(figure);
  measure<<<1, 1>>>(figure, out);
  PROMISE(out.all()[0] == 9);
}

__device__ __noinline__ void leak_address(int** where, int value) {
  int local[4] = {value, value, value, value};
  *where = local + value % 4;
}
__global__ void dangle(int* out, int value) {
  int* pointer;
  leak_address(&pointer, value);
  *out = *pointer;  //~ [dead_frame] use-after-free
}
SCENARIO(dead_frame) { dangle<<<1, 1>>>(Zeros<>(1), 1); }

__device__ __noinline__ int descend(int depth, const int* steps) {
  return depth == 0 ? 1 : descend(depth - *steps, steps) * 3 % 7 + descend(0, steps);  //~ [endless_recursion] out-of-bounds: stack
}
__global__ void recurse(int* out, int depth, const int* steps) { *out = descend(depth, steps); }
TWINS(endless_recursion) { recurse<<<1, 1>>>(Zeros<>(1), Bug ? 9 : 8, Ramp<>(3).at + 2); }

// One fault must not bring findings of other kinds in its wake.
__global__ void reduce_unguarded(const float* in, float* out) {
  __shared__ float tile[64];
  const int t = threadIdx.x;
  tile[t] = in[global_id()];  //~ [grid_rounded_up, block_too_large] out-of-bounds
  for (int step = blockDim.x / 2; step > 0; step /= 2) {
    __syncthreads();
    if (t < step) tile[t] += tile[t + step];  //~ [block_too_large] out-of-bounds
  }
  if (t == 0) atomicAdd(out, tile[0]);
}
SCENARIO(grid_rounded_up) {
  Zeros<float> out(1);
  reduce_unguarded<<<4, 64>>>(Ramp<float>(200), out);
  out.all();
}
SCENARIO(block_too_large) {
  Zeros<float> out(1);
  reduce_unguarded<<<2, 128>>>(Ramp<float>(256), out);
  out.all();
}

__global__ void check_labels(const int* labels, int classes, bool traps) {
  if (traps && labels[threadIdx.x] >= classes) __trap();  //~ [trap] assertion
  assert(labels[threadIdx.x] < classes);                  //~ [assertion] assertion: classes
  __syncthreads();
}
TWINS(assertion) {
  check_labels<<<4, 64>>>(Ramp<>(64), Bug ? 40 : 64, false);
  EXPECT(cudaDeviceSynchronize() == (Bug ? cudaErrorAssert : cudaSuccess));
}
SCENARIO(trap) {
  check_labels<<<4, 64>>>(Ramp<>(64), 40, true);
  EXPECT(cudaDeviceSynchronize() == cudaErrorLaunchFailure);
}

__global__ void __launch_bounds__(64) bounded() {}
TWINS(launch_bounds) {
  bounded<<<1, Bug ? 128 : 64>>>();  //~ [launch_bounds] api-error
}
TWINS(shared_opt_in) {
  if (!Bug) OK(cudaFuncSetAttribute(carve, cudaFuncAttributeMaxDynamicSharedMemorySize, 65536));
  carve<<<1, 32, 65536>>>(Zeros<double>(32), 65000);  //~ [shared_opt_in] api-error
}
