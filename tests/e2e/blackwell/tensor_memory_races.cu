// Each wait, barrier and fence that tensor memory needs, left out beside its twin.
//@ nvcc: -gencode=arch=compute_100a,code=compute_100a
//@ options: --arch sm_100a
//@ scenarios: read_early read_early_ok operand_reused operand_reused_ok operand_not_arrived operand_not_arrived_ok
//@ scenarios: no_proxy_fence no_proxy_fence_ok load_in_flight load_in_flight_ok store_in_flight store_in_flight_ok
//@ scenarios: shared_lanes shared_lanes_ok other_chain other_chain_ok other_issuer other_issuer_ok
//@ scenarios: freed_early freed_early_ok peer_still_reads peer_still_reads_ok no_work no_work_ok shortcuts
//@ scenarios: one_turn_waits
#include "tcgen05.h"

constexpr uint32_t kForm = kIntoF32 | kOfBf16 | shape(128, 16), kOnes = 0x3f803f80;

/// 64 columns, a matrix of ones to stand for A and B, and two mbarriers. Each product leaves 16 in every cell.
struct Shared {
  alignas(128) uint32_t ones[128 * 8];
  uint64_t done, again;
  uint32_t base;

  template <int kGroup = 1>
  DEVICE void set_up(bool fences = true) {
    for (int i = threadIdx.x; i < 128 * 8; i += blockDim.x) ones[i] = kOnes;
    if (threadIdx.x == 0) ptx::mbarrier_init(&done, 1), ptx::mbarrier_init(&again, 1);
    if (kGroup == 2) sync_cluster();
    __syncwarp();
    if (warp_index() == 0) allocate<kGroup>(&base, 64);
    if (fences) ptx::fence_proxy_async();
    kGroup == 2 ? sync_cluster() : __syncthreads();
  }
  DEVICE void product(uint32_t column, bool adds = false) { multiply(base + column, describe(ones), describe(ones), kForm, adds); }
  DEVICE void tear_down() {
    __syncthreads();
    if (warp_index() == 0) deallocate(base, 64);
  }
};

template <class... Arguments>
bool gives(float wanted, void (*kernel)(float*, bool, Arguments...), bool bug, int threads = 128, Arguments... arguments) {
  Zeros<float> out(128);
  kernel<<<1, threads>>>(out, bug, arguments...);
  return out.all() == std::vector<float>(128, wanted);
}

__global__ void read_early(float* out, bool bug) {
  __shared__ Shared s;
  s.set_up();
  if (threadIdx.x == 0) s.product(0), commit(&s.done);
  __syncthreads();
  if (!bug) wait(&s.done);
  out[threadIdx.x] = __uint_as_float(load(own(s.base)));  //~ [read_early] data-race: run tcgen05.commit after it
  wait(&s.done);
  s.tear_down();
}
TWINS(read_early) { PROMISE(gives(16, read_early, Bug)); }

__global__ void operand_reused(float* out, bool bug) {
  __shared__ Shared s;
  s.set_up();
  if (threadIdx.x == 0) {
    // A commit covers only what came before it.
    if (!bug) s.product(0);
    commit(&s.done);
    if (bug) s.product(0);
    commit(&s.again);
  }
  wait(&s.done);
  s.ones[threadIdx.x] = 0;  //~ [operand_reused] data-race: a tcgen05 operation reads
  wait(&s.again);
  __syncwarp();
  out[threadIdx.x] = __uint_as_float(load(own(s.base)));
  s.tear_down();
}
TWINS(operand_reused) { PROMISE(gives(16, operand_reused, Bug)); }

__global__ void operand_not_arrived(float* out, bool bug, const uint32_t* twos) {
  __shared__ Shared s;
  s.set_up();
  if (threadIdx.x == 0) {
    ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &s.again, sizeof s.ones);
    ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, s.ones, twos, sizeof s.ones, &s.again);
    if (!bug) wait(&s.again);
    s.product(0);  //~ [operand_not_arrived] data-race: wait for the mbarrier phase that the copy completes
    commit(&s.done);
  }
  wait(&s.again), wait(&s.done);
  __syncwarp();
  out[threadIdx.x] = __uint_as_float(load(own(s.base)));
  s.tear_down();
}
TWINS(operand_not_arrived) {
  Raw<uint32_t> twos(128 * 8);
  OK(cudaMemcpy(twos, std::vector<uint32_t>(128 * 8, 0x40004000).data(), 128 * 32, kToDevice));
  PROMISE(gives<const uint32_t*>(64, operand_not_arrived, Bug, 128, twos));
}

__global__ void no_proxy_fence(float* out, bool bug) {
  __shared__ Shared s;
  s.set_up(!bug);
  if (threadIdx.x == 0) s.product(0), commit(&s.done);  //~ [no_proxy_fence] data-race: no proxy fence between them
  wait(&s.done);
  __syncwarp();
  out[threadIdx.x] = __uint_as_float(load(own(s.base)));
  s.tear_down();
}
TWINS(no_proxy_fence) { PROMISE(gives(16, no_proxy_fence, Bug)); }

__global__ void load_in_flight(float* out, bool bug) {
  __shared__ Shared s;
  s.set_up();
  if (threadIdx.x == 0) s.product(0), commit(&s.done);
  wait(&s.done);
  __syncwarp();
  const uint32_t sum = load(own(s.base));  //~ [load_in_flight] data-race: run tcgen05.wait::ld before
  if (!bug) wait_for_loads();
  __syncthreads();
  if (threadIdx.x == 0) s.product(0, true), commit(&s.again);
  wait(&s.again);
  out[threadIdx.x] = __uint_as_float(sum);
  s.tear_down();
}
TWINS(load_in_flight) { PROMISE(gives(16, load_in_flight, Bug)); }

__global__ void store_in_flight(float* out, bool bug) {
  __shared__ Shared s;
  s.set_up();
#pragma unroll 1
  for (int word = 0; word < 8; ++word) store(own(s.base + 32 + word), kOnes);  //~ [store_in_flight] data-race: tcgen05.wait::st
  if (!bug) wait_for_stores();
  __syncthreads();
  if (threadIdx.x == 0) multiply_from(s.base, s.base + 32, describe(s.ones), kForm, false), commit(&s.done);
  wait(&s.done);
  __syncwarp();
  wait_for_stores();
  out[threadIdx.x] = __uint_as_float(load(own(s.base)));
  s.tear_down();
}
TWINS(store_in_flight) { PROMISE(gives(16, store_in_flight, Bug)); }

/// Warps 0 and 4 reach the same lanes.
__global__ void shared_lanes(float* out, bool bug) {
  __shared__ Shared s;
  s.set_up();
  if (warp_index() < 4) store(own(s.base), __float_as_uint(3)), wait_for_stores();
  if (!bug) __syncthreads();
  if (warp_index() >= 4) out[threadIdx.x - 128] = __uint_as_float(load(own(s.base)));  //~ [shared_lanes] data-race: no barrier or mbarrier
  s.tear_down();
}
TWINS(shared_lanes) { PROMISE(gives(3, shared_lanes, Bug, 256)); }

/// The second accumulator overlaps half of the first.
__global__ void other_chain(float* out, bool bug) {
  __shared__ Shared s;
  s.set_up();
  if (threadIdx.x == 0) {
    s.product(0);
    if (!bug) commit(&s.again), wait(&s.again);
    s.product(8);  //~ [other_chain] warning data-race: one accumulator, shape and kind
    commit(&s.done);
  }
  wait(&s.done);
  __syncwarp();
  out[threadIdx.x] = __uint_as_float(load(own(s.base + 8)));
  s.tear_down();
}
TWINS(other_chain) { PROMISE(gives(16, other_chain, Bug)); }

/// A barrier keeps the products of two threads in order, with no wait for the first.
__global__ void other_issuer(float* out, bool bug) {
  __shared__ Shared s;
  s.set_up();
  if (threadIdx.x == 0) s.product(0), commit(&s.done);
  if (!bug) __syncthreads();
  if (threadIdx.x == 32) s.product(0, true), commit(&s.again);  //~ [other_issuer] data-race: a tcgen05.mma writes column 0
  wait(&s.done), wait(&s.again);
  __syncwarp();
  out[threadIdx.x] = __uint_as_float(load(own(s.base)));
  s.tear_down();
}
TWINS(other_issuer) { PROMISE(gives(32, other_issuer, Bug)); }

/// The last warp frees the columns, so that this run's order hides the bug.
__global__ void freed_early(float* out, bool bug) {
  __shared__ Shared s;
  s.set_up();
  store(own(s.base), __float_as_uint(5)), wait_for_stores();
  __syncthreads();
  out[threadIdx.x] = __uint_as_float(load(own(s.base)));
  if (!bug) __syncthreads();
  if (warp_index() == 3) __nanosleep(1), deallocate(s.base, 64);  //~ [freed_early] data-race: may be freed while they are in use
}
TWINS(freed_early) { PROMISE(gives(5, freed_early, Bug)); }

__global__ __cluster_dims__(2) void peer_still_reads(float* out, bool bug) {
  __shared__ Shared s;
  s.set_up<2>();
  if (blockIdx.x == 0 && threadIdx.x == 0)
    multiply<2>(s.base, describe(s.ones), describe(s.ones), kIntoF32 | kOfBf16 | shape(256, 16), false), commit_to_pair(&s.done);
  wait(&s.done);
  sync_cluster();
  const uint32_t sum = load(own(s.base + 15));
  out[global_id()] = __uint_as_float(sum);
  bug ? __syncthreads() : sync_cluster();
  if (warp_index() == 0) deallocate<2>(s.base, 64);  //~ [peer_still_reads] data-race: the peer block's too
}
TWINS(peer_still_reads) {
  Zeros<float> out(256);
  peer_still_reads<<<2, 128>>>(out, Bug);
  PROMISE(out.all() == std::vector<float>(256, 16));
}

/// For a tile with no steps, the issuer skips its commit.
__global__ void no_work(float* out, bool bug, int steps) {
  __shared__ Shared s;
  s.set_up();
  if (threadIdx.x == 0 && steps != 0) s.product(0), commit(&s.done);
  if (bug || steps != 0) wait(&s.done);  //~ [no_work] deadlock: 1 of its 1 arrivals are missing
  out[threadIdx.x] = 7;
  s.tear_down();
}
TWINS(no_work) { PROMISE(gives(7, no_work, Bug, 128, 0)); }

/// What shipped kernels do without: the lane in an address, a wait between a warp's own accesses, a wait for a load
/// whose value has been stored, and a wait before a product overwrites what an earlier one reads.
__global__ void shortcuts(float* out, bool) {
  __shared__ Shared s;
  s.set_up();
  store(s.base, kOnes);
  const uint32_t ones = load(s.base);
  __syncthreads();
  for (int word = 0; word < 8; ++word) store(s.base + word, ones);
  wait_for_stores();
  __syncthreads();
  if (threadIdx.x == 0) multiply_from(s.base + 32, s.base, describe(s.ones), kForm, false), s.product(0), commit(&s.done);
  wait(&s.done);
  __syncwarp();
  out[threadIdx.x] = __uint_as_float(load(s.base)) + __uint_as_float(load(s.base + 32));
  s.tear_down();
}
SCENARIO(shortcuts) { EXPECT(gives(32, shortcuts, false)); }

/// Only the first turn waits for its load. The values of the others are stored.
__global__ void one_turn_waits(float* out, bool skips) {
  __shared__ Shared s;
  s.set_up();
  store(s.base, __float_as_uint(3));
  wait_for_stores();
#pragma unroll 1
  for (int turn = 0; turn < 2 + skips; ++turn) {
    const uint32_t bits = load(s.base);
    if (turn == 0) wait_for_loads();
    out[threadIdx.x] = __uint_as_float(bits);
  }
  s.tear_down();
}
SCENARIO(one_turn_waits) { EXPECT(gives(3, one_turn_waits, false)); }
