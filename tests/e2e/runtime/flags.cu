// A flag orders only what its writer did before it, and what its reader does after it.
//@ scenarios: handed_over read_before_wait one_warp_waits write_after_flag flag_before_barrier fence_before_data
//@ scenarios: one_block_signals last_block_signals large_hand_over flag_read_too_soon handshake waiter_then_waiter
//@ scenarios: peers peers_read_before_wait peers_write_after_flag
//@ scenarios: host_polls host_skips_flag host_reads_late_write host_exchanges host_polls_for_long plain_flag
//@ scenarios: registered_flag host_refills_after_flag host_refills_too_early host_writes_after_flag kernel_skips_flag
//@ scenarios: host_handshake threads_poll rounds rounds_without_closing parts parts_wrong_flag
//@ [peers, peers_read_before_wait, peers_write_after_flag] options: --devices 2
//@ env: CUDA_MODULE_LOADING=EAGER
#include <thread>
#include <vector>

#include "scenarios.h"

enum Fault { kNone, kReadFirst, kNoBarrier, kWriteLast, kFenceFirst };
using Flag = volatile int*;

__global__ void produce(int* data, Flag flag, Fault fault) {
  if (fault == kFenceFirst) __threadfence_system();
  if (fault != kWriteLast) data[blockIdx.x * blockDim.x + threadIdx.x] = 7;  //~ [fence_before_data] stream-race: runs no fence
  //~^ [flag_before_barrier, one_block_signals] stream-race: No flag follows
  if (fault != kFenceFirst) __threadfence_system();
  if (fault != kNoBarrier) __syncthreads();
  if (blockIdx.x == 0 && threadIdx.x == 0) *flag = 1;
  if (fault == kWriteLast) data[threadIdx.x] = 8;  //~ [write_after_flag, peers_write_after_flag, host_reads_late_write] stream-race: No flag follows
}

__global__ void consume(const int* data, Flag flag, int* out, Fault fault) {
  int sum = fault == kReadFirst ? data[threadIdx.x] : 0;  //~ [read_before_wait, peers_read_before_wait, kernel_skips_flag] stream-race: had not read it yet
  while (threadIdx.x == 0 && *flag == 0) {}
  if (fault != kNoBarrier) __syncthreads();
  __threadfence_system();
  out[threadIdx.x] = sum + data[threadIdx.x];  //~ [one_warp_waits] stream-race: had not read it yet
}

__global__ void produce_in_blocks(int* data, unsigned* count, Flag flag) {
  for (int i = 0; i < 64; ++i) data[(i * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x] = 7;
  __syncthreads();
  if (threadIdx.x != 0) return;
  __threadfence();
  if (atomicAdd(count, 1) != gridDim.x - 1) return;
  __threadfence();
  *flag = 1;
}

__global__ void wait_and_sum(const int* data, int count, Flag flag, int* out) {
  while (*flag == 0) {}
  __threadfence();
  for (int i = threadIdx.x; i < count; i += blockDim.x) out[threadIdx.x] += data[i];
}

struct Fixture {
  Ints data{kDevice, 1 << 18}, out{kDevice, 128}, flag{kDevice, 2}, shared{kPinned, 2048}, signal{kPinned, 2};
  cudaStream_t a = new_stream(), b = new_stream();
  ~Fixture() { OK(cudaDeviceSynchronize()); }
};

static void pair(Fault producer, Fault consumer, bool peers = false) {
  Fixture f;
  if (peers) {
    OK(cudaSetDevice(1));
    OK(cudaDeviceEnablePeerAccess(0, 0));
  }
  consume<<<1, 64, 0, new_stream()>>>(f.data, f.flag, f.out, consumer);
  OK(cudaSetDevice(0));
  produce<<<1, 64, 0, f.a>>>(f.data, f.flag, producer);
}
SCENARIO(handed_over) { pair(kNone, kNone); }
SCENARIO(read_before_wait) { pair(kNone, kReadFirst); }
SCENARIO(one_warp_waits) { pair(kNone, kNoBarrier); }
SCENARIO(write_after_flag) { pair(kWriteLast, kNone); }
SCENARIO(flag_before_barrier) { pair(kNoBarrier, kNone); }
SCENARIO(fence_before_data) { pair(kFenceFirst, kNone); }
SCENARIO(peers) { pair(kNone, kNone, true); }
SCENARIO(peers_read_before_wait) { pair(kNone, kReadFirst, true); }
SCENARIO(peers_write_after_flag) { pair(kWriteLast, kNone, true); }

SCENARIO(one_block_signals) {
  Fixture f;
  produce<<<2, 32, 0, f.a>>>(f.data, f.flag, kNone);
  consume<<<1, 64, 0, f.b>>>(f.data, f.flag, f.out, kNone);
}

static void through_last_block(int blocks) {
  Fixture f;
  wait_and_sum<<<1, 128, 0, f.b>>>(f.data, blocks * 64 * 64, f.flag, f.out);
  produce_in_blocks<<<blocks, 64, 0, f.a>>>(f.data, (unsigned*)f.flag.at + 1, f.flag);
}
SCENARIO(last_block_signals) { through_last_block(4); }
SCENARIO(large_hand_over) { through_last_block(64); }

__global__ void glance(const int* data, Flag flag, int* out) {
  out[0] = *flag;
  out[1] = data[0];  //~ [flag_read_too_soon] stream-race
}

SCENARIO(flag_read_too_soon) {
  Fixture f;
  glance<<<1, 1, 0, f.b>>>(f.data, f.flag, f.out);
  produce<<<1, 1, 0, f.a>>>(f.data, f.flag, kNone);
}

__global__ void take_turns(int* data, Flag turn, int mine) {
  for (int next = mine; next < 20; next += 2) {
    while (*turn != next) {}
    __threadfence_system();
    *data += 1;
    __threadfence_system();
    *turn = next + 1;
  }
}

SCENARIO(handshake) {
  Fixture f;
  take_turns<<<1, 1, 0, f.a>>>(f.data, f.flag, 0);
  take_turns<<<1, 1, 0, f.b>>>(f.data, f.flag, 1);
  OK(cudaDeviceSynchronize());
  EXPECT(fetch(f.data) == 20);
}

__global__ void produce_and_stay(int* data, Flag flag) {
  data[0] = data[1] = 7;
  __threadfence();
  flag[0] = 1;
  while (flag[1] == 0) {}
}

SCENARIO(waiter_then_waiter) {
  Fixture f;
  produce_and_stay<<<1, 1, 0, f.a>>>(f.data, f.flag);
  for (int i = 0; i < 2; ++i) consume<<<1, 1, 0, f.b>>>(f.data + i, f.flag, f.out, kNone);
  OK(cudaMemsetAsync(f.flag + 1, 1, 4, f.b));
}

// The host.

static volatile int sink;

static void await(Flag flag, int value = 1) {
  while (*flag != value) {}
}

static void read_result(Fault fault, void (*wait)(int*)) {
  Fixture f;
  produce<<<1, 64, 0, f.a>>>(f.shared, f.signal, fault);
  wait(f.signal);
  sink = f.shared[63];  //~ [host_skips_flag] stream-race: has not waited
}
SCENARIO(host_polls) { read_result(kNone, [](int* flag) { await(flag); }); }
SCENARIO(host_skips_flag) { read_result(kNone, [](int*) {}); }
SCENARIO(host_reads_late_write) { read_result(kWriteLast, [](int* flag) { await(flag); }); }
SCENARIO(host_exchanges) {
  read_result(kNone, [](int* flag) {
    while (__atomic_exchange_n(flag, 0, __ATOMIC_ACQUIRE) == 0) {}
  });
}
SCENARIO(host_polls_for_long) {
  read_result(kNone, [](int* flag) {
    for (int i = 0; i < 9000; ++i) sink = ((Flag)flag)[1];  // more than are checked one by one
    await(flag);
  });
}

__global__ void produce_plainly(int* data, int* flag) {
  *data = 7;
  __threadfence_system();
  *flag = 1;
}

SCENARIO(plain_flag) {
  Fixture f;
  produce_plainly<<<1, 1, 0, f.a>>>(f.shared, f.signal);
  await(f.signal);
  EXPECT(f.shared[0] == 7);
}

SCENARIO(registered_flag) {
  Fixture f;
  alignas(4096) static int flag[1024];
  OK(cudaHostRegister(flag, sizeof flag, cudaHostRegisterMapped));
  produce<<<1, 64, 0, f.a>>>(f.shared, flag, kNone);
  await(flag);
  EXPECT(f.shared[63] == 7);
  OK(cudaHostUnregister(flag));
}

__global__ void drain(const int* in, int* out, Flag done) {
  *out = *in;
  *done = 1;
}

static void refill(bool polls) {
  Fixture f;
  drain<<<1, 1, 0, f.a>>>(f.shared, f.out, f.signal);
  if (polls) await(f.signal);
  f.shared[0] = 2;  //~ [host_refills_too_early] stream-race
}
SCENARIO(host_refills_after_flag) { refill(true); }
SCENARIO(host_refills_too_early) { refill(false); }

SCENARIO(host_writes_after_flag) {
  Fixture f;
  consume<<<1, 1, 0, f.a>>>(f.shared, f.signal, f.out, kNone);
  *(Flag)f.signal.at = 1;
  *(Flag)f.shared.at = 5;  //~ [host_writes_after_flag] stream-race
}

SCENARIO(kernel_skips_flag) {
  Fixture f;
  consume<<<1, 1, 0, f.a>>>(f.shared, f.signal, f.out, kReadFirst);
  *(Flag)f.shared.at = 5;
  *(Flag)f.signal.at = 1;
}

SCENARIO(host_handshake) {
  Fixture f;
  take_turns<<<1, 1, 0, f.a>>>(f.shared, f.signal, 1);
  for (int next = 0; next < 20; next += 2) {
    await(f.signal, next);
    *(Flag)f.shared.at += 1;
    *(Flag)f.signal.at = next + 1;
  }
  await(f.signal, 20);
  EXPECT(f.shared[0] == 20);
}

SCENARIO(threads_poll) {
  Fixture f;
  const auto serve = [&](int part) {
    for (int round = 0; round < 10; ++round) {
      *(Flag)(f.signal + part) = 0;
      produce<<<1, 64, 0, part == 0 ? f.a : f.b>>>(f.shared + 64 * part, f.signal + part, kNone);
      await(f.signal + part);
      EXPECT(f.shared[64 * part] == 7);
    }
  };
  std::thread other(serve, 1);
  serve(0);
  other.join();
}

__device__ void meet(Flag mine, Flag peer, int step) {
  __threadfence();
  *peer = step;
  while (*mine < step) {}
  __threadfence();
}

__global__ void exchange(int* values, Flag flags, int* out, int me, bool closes) {
  for (int round = 1; round <= 3; ++round) {
    values[1 - me] = round;  //~ [rounds_without_closing] stream-race: in the next round
    meet(flags + me, flags + 1 - me, 2 * round - 1);
    out[me] += values[me];
    if (closes) meet(flags + me, flags + 1 - me, 2 * round);
  }
}

static void exchange_rounds(bool closes) {
  Fixture f;
  exchange<<<1, 1, 0, f.a>>>(f.data, f.flag, f.out, 0, closes);
  exchange<<<1, 1, 0, f.b>>>(f.data, f.flag, f.out, 1, closes);
}
SCENARIO(rounds) { exchange_rounds(true); }
SCENARIO(rounds_without_closing) { exchange_rounds(false); }

__global__ void produce_parts(int* data, Flag flags) {
  data[blockIdx.x] = 7;  //~ [parts_wrong_flag] stream-race: follows this very access
  __threadfence();
  flags[blockIdx.x] = 1;
}

__global__ void consume_parts(const int* data, Flag flags, int* out, bool own_flag) {
  while (flags[own_flag ? blockIdx.x : 0] == 0) {}
  __threadfence();
  out[blockIdx.x] = data[blockIdx.x];
}

static void hand_over_parts(bool own_flag) {
  Fixture f;
  produce_parts<<<2, 1, 0, f.a>>>(f.data, f.flag);
  consume_parts<<<2, 1, 0, f.b>>>(f.data, f.flag, f.out, own_flag);
}
SCENARIO(parts) { hand_over_parts(true); }
SCENARIO(parts_wrong_flag) { hand_over_parts(false); }
