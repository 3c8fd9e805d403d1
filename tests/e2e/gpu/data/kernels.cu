// The kernels of scenarios.cu.
#include <cuda.h>

#include <cassert>
#include <cstdint>

struct Parameters {
  int* out;
  int* spare;
  int count;
};

__device__ int bias = 5;
__constant__ int factor = 1;

__device__ int twice(int x) { return 2 * x; }
__device__ int thrice(int x) { return 3 * x; }
__device__ int (*operations[2])(int) = {twice, thrice};

extern "C" {

__global__ void fill(int* out, int count, int offset) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) out[offset + i] = i;  // the store of fill
}

__global__ void add(const int* in, int* out, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) out[i] = in[i] * factor + bias;  // the load of add
}

__global__ void stray_in_one_block(int* out, int block) {
  if (blockIdx.x == block) out[threadIdx.x + 4096] = 1;  // the store of one block
}

__global__ void count_up(int* counter) { atomicAdd(counter, 1); }

__global__ void take_tickets(int* counter, int* out) { out[atomicAdd(counter, 1)] = blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void fill_from_struct(Parameters given) {
  if (threadIdx.x < given.count) given.out[threadIdx.x] = 1;
}

__global__ void fill_through_table(int** table, int index) { table[0][index] = 1; }  // the store through the table

__global__ void signal_through_table(volatile int** table) {
  __threadfence_system();
  *table[0] = 1;
}

__global__ void produce(int* data, volatile int* done) {
  *data = 7;
  __threadfence();
  *done = 1;
}

__global__ void consume(const int* data, volatile int* done, int* out) {
  while (*done == 0) {
  }
  __threadfence();
  *out = *data;
}

/// Its PTX does not show what becomes of the pointer.
__global__ void keep_pointer(int* data, int** place) { *place = data; }

__global__ void reverse(int* data) {
  __shared__ int tile[64];
  tile[threadIdx.x] = data[threadIdx.x];  // the write of reverse
  data[threadIdx.x] = tile[63 - threadIdx.x];
}

__global__ void apply(int* data) { data[threadIdx.x] = operations[threadIdx.x % 2](data[threadIdx.x]); }

__global__ void exponentials(float* out) { out[threadIdx.x] = __expf(threadIdx.x * 0.1f); }

__global__ void reciprocals(float* out) { out[threadIdx.x] = 1.0f / threadIdx.x; }

__global__ void insist(int value) { assert(value == 0); }

__global__ void load_tile(const __grid_constant__ CUtensorMap map, int* out) {
  __shared__ alignas(128) int tile[64];
  __shared__ uint64_t arrived;
  const auto barrier = static_cast<uint32_t>(__cvta_generic_to_shared(&arrived));
  if (threadIdx.x == 0) {
    asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;" ::"r"(barrier) : "memory");
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], 256;" ::"r"(barrier) : "memory");
    asm volatile("cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {64}], [%2];" ::"r"(
                     static_cast<uint32_t>(__cvta_generic_to_shared(tile))),
                 "l"(&map), "r"(barrier)
                 : "memory");
  }
  __syncthreads();
  asm volatile("{ .reg .pred p; WAIT: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra WAIT; }" ::"r"(barrier) : "memory");
  out[threadIdx.x] = tile[threadIdx.x];
}

}  // extern "C"
