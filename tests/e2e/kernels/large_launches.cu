// Launches that are large enough for the race check's shortcuts: reads of an input are left out, and a strided access
// is one record. Each race is between the last blocks, long after the shortcuts have begun.
//@ scenarios: separate same_array through_table through_halves through_variable at_a_distance late_at_a_distance
//@ scenarios: own_members neighbours_member columns overlapping_columns
//@ [late_at_a_distance] incomplete: through the pointer to another
#include "../runtime/scenarios.h"

constexpr int kBlocks = 512, kThreads = 256, kCount = kBlocks * kThreads;

/// The last block writes what the one before it has read.
__device__ void copy_and_disturb(const int* in, int* out, int* target) {
  const int i = blockIdx.x * kThreads + threadIdx.x;
  out[i] = in[i];                                   //~ [same_array, through_table, through_halves] data-race
  if (i == kCount - 1) target[i - kThreads] = 1;  //~ [same_array, through_table, through_halves] data-race
}

__global__ void direct(const int* in, int* out, int* target) { copy_and_disturb(in, out, target); }
__global__ void indirect(const int* in, int* out, int** table) { copy_and_disturb(in, out, *table); }
__global__ void joined(const int* in, int* out, unsigned low, unsigned high) {
  copy_and_disturb(in, out, reinterpret_cast<int*>(uint64_t(high) << 32 | low));
}

SCENARIO(separate) {
  const Ints in(kDevice, kCount), out(kDevice, kCount), other(kDevice, kCount);
  direct<<<kBlocks, kThreads>>>(in, out, other);
}

SCENARIO(same_array) {
  const Ints in(kDevice, kCount + 8), out(kDevice, kCount);
  direct<<<kBlocks, kThreads>>>(in, out, in + 8);
}

SCENARIO(through_table) {
  const Ints in(kDevice, kCount), out(kDevice, kCount), table(kDevice, 2);
  OK(cudaMemcpy(table, &in.at, sizeof in.at, kToDevice));
  indirect<<<kBlocks, kThreads>>>(in, out, reinterpret_cast<int**>(table.at));
}

SCENARIO(through_halves) {
  const Ints in(kDevice, kCount), out(kDevice, kCount);
  joined<<<kBlocks, kThreads>>>(in, out, uintptr_t(in.at), uintptr_t(in.at) >> 32);
}

__device__ int variable[kCount];

__global__ void named(const int* in, int* out) {
  const int i = blockIdx.x * kThreads + threadIdx.x;
  out[i] = in[i];                                     //~ [through_variable] data-race
  if (i == kCount - 1) variable[i - kThreads] = 1;  //~ [through_variable] data-race
}

SCENARIO(through_variable) {
  void* in;
  OK(cudaGetSymbolAddress(&in, variable));
  named<<<kBlocks, kThreads>>>(static_cast<int*>(in), Ints(kDevice, kCount));
}

/// From block `first` on, each writes the first element that the next one reads.
__global__ void distant(const int* in, int* out, long distance, int first) {
  const int i = blockIdx.x * kThreads + threadIdx.x;
  out[i] = in[i];  //~ [at_a_distance] data-race
  if (blockIdx.x >= first && threadIdx.x == 0) out[distance + i + kThreads] = 1;  //~ [at_a_distance] data-race
}

void write_at_a_distance(int first) {
  const Ints in(kDevice, kCount + 1), out(kDevice, kCount);
  distant<<<kBlocks, kThreads>>>(in, out, in - out, first);
}

SCENARIO(at_a_distance) { write_at_a_distance(0); }
SCENARIO(late_at_a_distance) { write_at_a_distance(kBlocks - 1); }

struct Body {
  int place, speed, mass, age, kind;
};

__global__ void move(Body* bodies, int reach) {
  const int i = blockIdx.x * kThreads + threadIdx.x;
  const int pull = bodies[i == kCount - 7 ? i + reach : i].speed;  //~ [neighbours_member] data-race
  bodies[i].speed = pull + bodies[i].mass;                         //~ [neighbours_member] data-race
}

SCENARIO(own_members) { move<<<kBlocks, kThreads>>>(reinterpret_cast<Body*>(Ints(kDevice, 5 * kCount).at), 0); }
SCENARIO(neighbours_member) { move<<<kBlocks, kThreads>>>(reinterpret_cast<Body*>(Ints(kDevice, 5 * kCount).at), 1); }

/// Each block has a column, so a warp's lanes lie in 32 pages.
__global__ void add_to_column(int* matrix, int last) {
  matrix[threadIdx.x * 4 * kBlocks + min(blockIdx.x, last)] += 1;  //~ [overlapping_columns] data-race
}

SCENARIO(columns) { add_to_column<<<kBlocks, kThreads>>>(Ints(kDevice, 4 * kCount), kBlocks - 1); }
SCENARIO(overlapping_columns) { add_to_column<<<kBlocks, kThreads>>>(Ints(kDevice, 4 * kCount), kBlocks - 2); }
