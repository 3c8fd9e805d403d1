// Findings that lead to a cause elsewhere: the last writer of the bytes that misled a kernel, another order of its
// blocks, or a GPU with fewer SMs.
//@ scenarios: bad_index bad_pointer trampled_flag skipped_output lucky_lock lucky_lock_ok lucky_lock_untried
//@ scenarios: trials_leave_no_trace few_sms few_sms_ok
#include "twins.h"

__global__ void spoil(int* cells, int first, int value) {
  cells[first + 2 * threadIdx.x] = value;  //~ [bad_index] out-of-bounds: launch 1 last wrote those bytes
  //~^ [trampled_flag] deadlock: launch 1 last wrote the word that it waits on
  //~^^ [skipped_output] uninitialized-read: launch 1 last wrote the bytes that it loads
}
__global__ void spoil_others(int* cells) { cells[2 * threadIdx.x] = 0; }
__global__ void gather(const int* indices, const int* table, int* out) { out[threadIdx.x] = table[indices[threadIdx.x]]; }
//@ [bad_index] golden
SCENARIO(bad_index) {
  Zeros<> indices(32);
  spoil<<<1, 2>>>(indices, 5, 99);
  spoil_others<<<1, 16>>>(indices);
  gather<<<1, 32>>>(indices, Ramp<>(32), Raw<>(32));
}

__global__ void follow(int* const* pointers) { *pointers[threadIdx.x] = 1; }
SCENARIO(bad_pointer) {
  Raw<> target(1);
  Zeros<int*> pointers(2);
  OK(cudaMemset(pointers.at + 1, 1, 8));  //~ [bad_pointer] out-of-bounds: `cudaMemset` last wrote those bytes
  OK(cudaMemcpy(pointers, &target.at, 8, kToDevice));
  follow<<<1, 2>>>(pointers);
}

__global__ void meet(int* arrived) {
  atomicAdd(arrived, 1);
  while (atomicAdd(arrived, 0) < int(gridDim.x)) continue;  //~ [few_sms] deadlock: this GPU holds 8 of the blocks
}
SCENARIO(trampled_flag) {
  Zeros<> arena(64);
  spoil<<<1, 17>>>(arena, 0, -9);
  meet<<<2, 1>>>(arena + 32);
  cudaDeviceSynchronize();
}

__global__ void last_block_writes(int* count, int* out) {
  if (atomicAdd(count, 1) == gridDim.x - 1) *out = 1;
}
SCENARIO(skipped_output) {
  Zeros<> count(1);
  Raw<> out(1);
  spoil<<<1, 1>>>(count, 0, 50);
  last_block_writes<<<4, 1>>>(count, out);
  gather<<<1, 1>>>(out, Zeros<>(1), Raw<>(1));
}

template <bool Bug> __global__ void add_under_lock(int* lock, int* total) {
  if (Bug && blockIdx.x == 0) *total = 0;  //~ [lucky_lock] data-race: `--seed 2 --jobs 1` runs in that order
  while (atomicCAS(lock, 0, 1) != 0) continue;
  __threadfence();
  *total += 1;
  __threadfence();
  atomicExch(lock, 0);
}
TWINS(lucky_lock) {
  Zeros<> total(1);
  add_under_lock<Bug><<<4, 1>>>(Zeros<>(1), total);
  EXPECT(total.all()[0] == 4);
}
//@ [lucky_lock_untried] options: --other-orders no
SCENARIO(lucky_lock_untried) { run_lucky_lock<true>(); }

__global__ void take_tickets(int* next, int* owners) {
  const int ticket = atomicAdd(next, 1);
  owners[ticket] = blockIdx.x;
  if (ticket == 0) printf("first %d\n", blockIdx.x);
}
//@ [trials_leave_no_trace] stdout: first 0
SCENARIO(trials_leave_no_trace) {
  Zeros<> next(1), owners(4);
  take_tickets<<<4, 1>>>(next, owners);
  EXPECT(next.all()[0] == 4 && owners.all() == std::vector({0, 1, 2, 3}));
}

//@ [few_sms, few_sms_ok] options: --sms 4
TWINS(few_sms) {
  int sms = 132;
  if (!Bug) OK(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0));
  Zeros<> arrived(1);
  OK(cudaFuncSetAttribute(meet, cudaFuncAttributeMaxDynamicSharedMemorySize, 100 << 10));
  meet<<<2 * sms, 1, 100 << 10>>>(arrived);
  cudaDeviceSynchronize();
}
