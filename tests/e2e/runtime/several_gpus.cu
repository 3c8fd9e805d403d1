// Kernels on two GPUs that meet through flags in each other's memory.
//@ options: --devices 2
//@ env: CUDA_MODULE_LOADING=EAGER
//@ scenarios: release_acquire fences fences_by_all volatile_data relaxed no_acquire device_release device_acquire
//@ scenarios: device_fences device_flag no_wait never_comes data_after_flag no_closing early_publisher
//@ scenarios: compare_and_swap counters flags_in_turn reset_in_time reset_late volatile_reset_late
//@ scenarios: memset_in_time memset_late system_atomics device_atomics device_atomics_and_wait lock
//@ scenarios: last_block relay large large_device_fence launches launches_without_closing
//@ scenarios: copies copies_without_closing many_launches last_launch_without_closing
//@ [large, large_device_fence] incomplete: too long for their order
#include <cuda/atomic>

#include "scenarios.h"

constexpr int kBlocks = 2, kThreads = 96, kRounds = 3;
constexpr auto kRelaxed = cuda::memory_order_relaxed, kRelease = cuda::memory_order_release,
               kAcquire = cuda::memory_order_acquire;
using SystemFlag = cuda::atomic_ref<int, cuda::thread_scope_system>;
using DeviceFlag = cuda::atomic_ref<int, cuda::thread_scope_device>;

struct Box {
  int flags[2][kBlocks], counter, total;
  int values[1 << 21], sums[kBlocks * kThreads];
};

struct Gpus {
  Gpus() {
    for (int device = 0; device < 2; ++device) {
      OK(cudaSetDevice(device));
      OK(cudaDeviceEnablePeerAccess(1 - device, 0));
      OK(cudaMalloc(&box[device], sizeof(Box)));
      OK(cudaMemset(box[device], 0, sizeof(Box)));
    }
    wait();
  }
  ~Gpus() {
    for (Box* each : box) cudaFree(each);
  }
  template <class Action>
  void each(Action action) {
    for (int device = 0; device < 2; ++device) {
      OK(cudaSetDevice(device));
      action(box[device], box[1 - device], device);
    }
  }
  void wait() {
    each([](Box*, Box*, int) { cudaDeviceSynchronize(); });
  }

  Box* box[2];
};

// Rounds of an exchange, in which each block meets only the same block of its peer.

enum Way {
  kReleaseAcquire, kFences, kFencesByAll, kVolatileData, kRelaxedFlag, kNoAcquire, kDeviceRelease, kDeviceAcquire,
  kDeviceFences, kDeviceFlag, kNoWait, kNeverComes, kDataAfterFlag, kNoClosing, kEarlyPublisher, kCompareAndSwap,
  kCounters, kFlagsInTurn, kResetInTime, kResetLate, kVolatileResetLate
};

__device__ void signal(int& flag, int step, Way way) {
  if (way == kFences || way == kDeviceFlag || way == kCounters) __threadfence_system();
  if (way == kDeviceFences) __threadfence();
  if (way == kFences || way == kFencesByAll || way == kDeviceFences || way == kRelaxedFlag) {
    *(volatile int*)&flag = step;
  } else if (way == kDeviceRelease) {
    DeviceFlag(flag).store(step, kRelease);
  } else if (way == kDeviceFlag) {
    atomicExch(&flag, step);  //~ [device_flag] warning stream-race: only device scope
  } else if (way == kCounters) {
    atomicAdd_system(&flag, 1);
  } else if (way == kCompareAndSwap) {
    for (int old = 0; !SystemFlag(flag).compare_exchange_strong(old, 1, kRelease, kRelaxed);) old = 0;
  } else {
    SystemFlag(flag).store(step, kRelease);
  }
}

__device__ void await(int& flag, int step, Way way) {
  if (way == kReleaseAcquire || way == kDeviceRelease || way == kDataAfterFlag || way == kNoClosing ||
      way == kEarlyPublisher || way == kCounters) {
    while (SystemFlag(flag).load(kAcquire) < step) {}
  } else if (way == kDeviceAcquire) {
    while (DeviceFlag(flag).load(kAcquire) < step) {}
  } else if (way == kCompareAndSwap) {
    for (int old = 1; !SystemFlag(flag).compare_exchange_strong(old, 0, kAcquire, kRelaxed);) old = 1;
  } else if (way >= kFlagsInTurn) {
    while (SystemFlag(flag).load(kAcquire) != step) {}
  } else if (way != kNoWait) {
    while (*(volatile int*)&flag < step + (way == kNeverComes)) {}  //~ [never_comes] deadlock: runs on device
  }
  if (way == kFences || way == kDeviceFlag) __threadfence_system();
  if (way == kDeviceFences) __threadfence();
}

__device__ void meet(Box* mine, Box* peer, int step, Way way, bool gathers = true) {
  const int set = way >= kFlagsInTurn ? step % 2 : 0;
  if (way == kFencesByAll) __threadfence_system();
  if (gathers) __syncthreads();
  if (threadIdx.x == kThreads - 1) {
    int &flag = mine->flags[set][blockIdx.x], &next = mine->flags[1 - set][blockIdx.x];
    if (way == kResetInTime) next = 0;
    signal(peer->flags[set][blockIdx.x], step, way);
    if (way == kResetLate) next = 0;  //~ [reset_late] stream-race: The signal is then lost
    if (way == kVolatileResetLate) *(volatile int*)&next = 0;  //~ [volatile_reset_late] stream-race: The signal is then lost
    await(flag, step, way);
  }
  __syncthreads();
  if (way == kFencesByAll) __threadfence_system();
}

template <Way way>
__global__ void exchange(Box* mine, Box* peer) {
  const int at = blockIdx.x * kThreads + threadIdx.x;
  for (int round = 1; round <= kRounds; ++round) {
    if (way != kDataAfterFlag) peer->values[at] = round;
    //~^ [relaxed, device_release, device_fences] stream-race: no release or fence of system scope
    //~^^ [no_acquire, device_acquire] stream-race: no acquire or fence of system scope
    //~^^^ [no_wait] stream-race: of device 0
    //~^^^^ [no_closing, early_publisher] stream-race: follows this very access
    meet(mine, peer, 2 * round - 1, way, way != kEarlyPublisher);
    if (way == kDataAfterFlag) peer->values[at] = round;  //~ [data_after_flag] stream-race
    mine->sums[at] += way == kVolatileData ? +*(volatile int*)&mine->values[at] : mine->values[at];
    if (way != kNoClosing) meet(mine, peer, 2 * round, way);
  }
}

template <Way way>
static void exchange_rounds(bool is_right = false) {
  Gpus gpus;
  gpus.each([](Box* mine, Box* peer, int) { exchange<way><<<kBlocks, kThreads>>>(mine, peer); });
  gpus.wait();
  for (Box* box : gpus.box) EXPECT(!is_right || fetch(&box->sums[kBlocks * kThreads - 1]) == 6);
}
SCENARIO(release_acquire) { exchange_rounds<kReleaseAcquire>(true); }
SCENARIO(fences) { exchange_rounds<kFences>(true); }
SCENARIO(fences_by_all) { exchange_rounds<kFencesByAll>(true); }
SCENARIO(volatile_data) { exchange_rounds<kVolatileData>(true); }
SCENARIO(compare_and_swap) { exchange_rounds<kCompareAndSwap>(true); }
SCENARIO(counters) { exchange_rounds<kCounters>(true); }
SCENARIO(flags_in_turn) { exchange_rounds<kFlagsInTurn>(true); }
SCENARIO(reset_in_time) { exchange_rounds<kResetInTime>(true); }
SCENARIO(relaxed) { exchange_rounds<kRelaxedFlag>(); }
SCENARIO(no_acquire) { exchange_rounds<kNoAcquire>(); }
SCENARIO(device_release) { exchange_rounds<kDeviceRelease>(); }
SCENARIO(device_acquire) { exchange_rounds<kDeviceAcquire>(); }
SCENARIO(device_fences) { exchange_rounds<kDeviceFences>(); }
SCENARIO(device_flag) { exchange_rounds<kDeviceFlag>(); }
SCENARIO(no_wait) { exchange_rounds<kNoWait>(); }
SCENARIO(never_comes) { exchange_rounds<kNeverComes>(); }
SCENARIO(data_after_flag) { exchange_rounds<kDataAfterFlag>(); }
SCENARIO(no_closing) { exchange_rounds<kNoClosing>(); }
SCENARIO(early_publisher) { exchange_rounds<kEarlyPublisher>(); }
SCENARIO(reset_late) { exchange_rounds<kResetLate>(); }
SCENARIO(volatile_reset_late) { exchange_rounds<kVolatileResetLate>(); }

// Counters.

__global__ void count_and_wait(Box* mine, Box* peer) {
  atomicAdd_system(&peer->counter, 1);  //~ [memset_late] stream-race: The signal is then lost
  while (SystemFlag(mine->counter).load(kAcquire) == 0) {}
}

static void reset_counters(bool waits) {
  Gpus gpus;
  gpus.each([](Box* mine, Box*, int) { OK(cudaMemsetAsync(&mine->counter, 0, sizeof(int))); });
  if (waits) gpus.wait();
  gpus.each([](Box* mine, Box* peer, int) { count_and_wait<<<1, 1>>>(mine, peer); });
  gpus.wait();
}
SCENARIO(memset_in_time) { reset_counters(true); }
SCENARIO(memset_late) { reset_counters(false); }

__global__ void tally(int* counter, bool system, bool waits) {
  system ? atomicAdd_system(counter, 1) : atomicAdd(counter, 1);  //~ [device_atomics, device_atomics_and_wait] stream-race: atomicAdd_system
  while (waits && *(volatile int*)counter < 2) {}
}

static void tally_on_both(bool system, bool waits) {
  Gpus gpus;
  gpus.each([&](Box*, Box*, int) { tally<<<1, 1>>>(&gpus.box[0]->counter, system, waits); });
  gpus.wait();
}
SCENARIO(system_atomics) { tally_on_both(true, true); }
SCENARIO(device_atomics) { tally_on_both(false, false); }
SCENARIO(device_atomics_and_wait) { tally_on_both(false, true); }

__global__ void add_under_lock(Box* box) {
  for (int turn = 0; turn < 4; ++turn) {
    while (SystemFlag(box->counter).exchange(1, kAcquire) != 0) {}
    box->total += 1;
    SystemFlag(box->counter).store(0, kRelease);
  }
}

SCENARIO(lock) {
  Gpus gpus;
  gpus.each([&](Box*, Box*, int) { add_under_lock<<<kBlocks, 1>>>(gpus.box[0]); });
  gpus.wait();
  EXPECT(fetch(&gpus.box[0]->total) == 16);
}

// One fence of system scope serves for all that its thread has acquired on its own device.

enum Herald { kLastBlock, kLastBlockNarrowly, kOtherKernel };

__global__ void produce(Box* mine, Box* peer, int each, Herald herald) {
  for (int i = 0; i < each; ++i) mine->values[(i * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x] = 1;
  //~^ [large_device_fence] stream-race: no release or fence of system scope
  __syncthreads();
  if (threadIdx.x != 0) return;
  __threadfence();
  if (atomicAdd(&mine->counter, 1) != gridDim.x - 1 || herald == kOtherKernel) return;
  herald == kLastBlock ? __threadfence_system() : __threadfence();
  *(volatile int*)&peer->flags[0][0] = 1;
}

__global__ void pass_on(Box* mine, Box* peer) {
  while (DeviceFlag(mine->counter).load(kAcquire) != kBlocks) {}
  SystemFlag(peer->flags[0][0]).store(1, kRelease);
}

__global__ void consume(Box* mine, Box* peer, int count) {
  while (SystemFlag(mine->flags[0][0]).load(kAcquire) == 0) {}
  for (int i = threadIdx.x; i < count; i += blockDim.x) mine->sums[threadIdx.x] += peer->values[i];
}

static void hand_over(int each, Herald herald) {
  Gpus gpus;
  consume<<<1, kThreads>>>(gpus.box[1], gpus.box[0], each * kBlocks * kThreads);
  OK(cudaSetDevice(0));
  if (herald == kOtherKernel) pass_on<<<1, 1, 0, new_stream()>>>(gpus.box[0], gpus.box[1]);
  produce<<<kBlocks, kThreads>>>(gpus.box[0], gpus.box[1], each, herald);
  gpus.wait();
  EXPECT(fetch(gpus.box[1]->sums) == each * kBlocks);
}
SCENARIO(last_block) { hand_over(1, kLastBlock); }
SCENARIO(relay) { hand_over(1, kOtherKernel); }
SCENARIO(large) { hand_over(10000, kLastBlock); }
SCENARIO(large_device_fence) { hand_over(10000, kLastBlockNarrowly); }

// A flag needs no fence to hand over what earlier launches wrote, or to say that reading has ended.

__global__ void refill(int* values, int value) { values[blockIdx.x * kThreads + threadIdx.x] = value; }

__global__ void reduce(Box* mine, Box* peer, int round, bool closes) {
  const int at = blockIdx.x * kThreads + threadIdx.x;
  meet(mine, peer, 2 * round - 1, kRelaxedFlag);
  mine->sums[at] += mine->values[at] + peer->values[at];  //~ [launches_without_closing, copies_without_closing, last_launch_without_closing] stream-race
  if (closes) meet(mine, peer, 2 * round, kRelaxedFlag);
}

static void reduce_rounds(bool closes, bool copies = false, int sound_rounds = 0) {
  const int rounds = sound_rounds + kRounds;
  Gpus gpus;
  for (int round = 1; round <= rounds; ++round) {
    gpus.each([&](Box* mine, Box* peer, int) {
      refill<<<kBlocks, kThreads>>>(mine->values + (copies ? 1024 : 0), round);
      if (copies) OK(cudaMemcpyAsync(mine->values, mine->values + 1024, kBlocks * kThreads * sizeof(int), kWithin));
      reduce<<<kBlocks, kThreads>>>(mine, peer, round, closes || round <= sound_rounds);
    });
  }
  gpus.wait();
  EXPECT(!closes || fetch(gpus.box[0]->sums) == rounds * (rounds + 1));
}
SCENARIO(launches) { reduce_rounds(true); }
SCENARIO(launches_without_closing) { reduce_rounds(false); }
SCENARIO(many_launches) { reduce_rounds(true, false, 300); }
SCENARIO(last_launch_without_closing) { reduce_rounds(false, false, 300); }
SCENARIO(copies) { reduce_rounds(true, true); }
SCENARIO(copies_without_closing) { reduce_rounds(false, true); }
