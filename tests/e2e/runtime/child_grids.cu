//@ nvcc: -rdc=true
//@ scenarios: barrier no_barrier writes_after reads_result tail_reads_result last_block last_block_unfenced
//@ scenarios: one_stream two_streams joined_streams fire_and_forget two_blocks grandchild grandchild_beside
//@ scenarios: tree tail_chain copies boxes copy_races copy_overruns heap heap_leak flag_between_children clustered
//@ scenarios: shared_pointer local_pointer undefined_argument padded_argument unwritten overrun child_asserts
//@ scenarios: bad_shape foreign_stream too_many_tails too_deep many_pending raised_limit
//@ scenarios: stream_waits other_stream in_graph waits_for_child graph_launch by_hand
//@ [overrun, no_barrier] golden
//@ [waits_for_child] incomplete: CUDA does not promise that such grids run side by side
//@ [graph_launch] incomplete: `cudaGraphLaunch` is a call of the device runtime that is not supported
#include <cassert>

#include "scenarios.h"

__global__ void put(int* to, int value) {
  to[threadIdx.x] = value;  //~ [reads_result] data-race: move
  //~^ [two_streams, fire_and_forget, two_blocks, grandchild_beside] data-race
  //~^^ [overrun] out-of-bounds
  //~^^^ [other_stream] stream-race
}

__global__ void add(int* to, const int* __restrict__ from) {
  to[threadIdx.x] += from[threadIdx.x];  //~ [no_barrier, writes_after, last_block_unfenced] data-race
  //~^ [unwritten] uninitialized-read
}

__global__ void ignore(const void*) {}

template <class... Parameters, class... Arguments>
void run(int expected, void (*parent)(int*, Parameters...), int blocks, int threads, Arguments... arguments) {
  Ints x(kDevice, 256);
  parent<<<blocks, threads>>>(x, arguments...);
  OK(cudaDeviceSynchronize());
  EXPECT(expected < 0 || fetch(x + 128) == expected);
}

__global__ void fill_and_launch(int* x, bool meets, bool writes_after) {
  x[threadIdx.x] = 3;  //~ [no_barrier] data-race: __syncthreads()
  if (meets) __syncthreads();
  if (threadIdx.x != 0) return;
  add<<<1, 64>>>(x + 128, x);
  if (writes_after) x[5] = 4;  //~ [writes_after] data-race
}
SCENARIO(barrier) { run(3, fill_and_launch, 1, 64, true, false); }
SCENARIO(no_barrier) { run(3, fill_and_launch, 1, 64, false, false); }
SCENARIO(writes_after) { run(3, fill_and_launch, 1, 64, true, true); }

__global__ void use_result(int* x, bool in_tail) {
  if (in_tail) add<<<1, 32, 0, cudaStreamTailLaunch>>>(x + 128, x);
  put<<<1, 32, 0, cudaStreamFireAndForget>>>(x, 7);
  if (!in_tail) x[128] = x[0];
}
SCENARIO(reads_result) { run(-1, use_result, 1, 1, false); }
SCENARIO(tail_reads_result) { run(7, use_result, 1, 1, true); }

__global__ void last_block_launches(int* x, bool fences) {
  x[blockIdx.x] = 2;
  if (fences) __threadfence();
  if (atomicAdd(x + 100, 1) == gridDim.x - 1) add<<<1, gridDim.x>>>(x + 128, x);
}
SCENARIO(last_block) { run(2, last_block_launches, 40, 1, true); }
SCENARIO(last_block_unfenced) { run(2, last_block_launches, 40, 1, false); }

__global__ void put_later(int* x) { put<<<1, 32, 0, cudaStreamFireAndForget>>>(x, 5); }

enum Order { kSame, kApart, kJoined, kForgotten };

__global__ void put_then_add(int* x, Order order, bool through_child) {
  cudaStream_t one, other;
  cudaEvent_t event;
  cudaStreamCreateWithFlags(&one, cudaStreamNonBlocking);
  cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking);
  cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
  const cudaStream_t first = order == kForgotten ? cudaStreamFireAndForget : one;
  through_child ? put_later<<<1, 1, 0, first>>>(x) : put<<<1, 32, 0, first>>>(x, 5);
  cudaEventRecord(event, one);
  if (order == kJoined) cudaStreamWaitEvent(other, event, 0);
  add<<<1, 32, 0, order == kApart || order == kJoined ? other : first>>>(x + 128, x);
  cudaEventDestroy(event);
  cudaStreamDestroy(one);
  cudaStreamDestroy(other);
}
SCENARIO(one_stream) { run(5, put_then_add, 1, 1, kSame, false); }
SCENARIO(two_streams) { run(-1, put_then_add, 1, 1, kApart, false); }
SCENARIO(joined_streams) { run(5, put_then_add, 1, 1, kJoined, false); }
SCENARIO(fire_and_forget) { run(-1, put_then_add, 1, 1, kForgotten, false); }
SCENARIO(grandchild) { run(5, put_then_add, 1, 1, kJoined, true); }
SCENARIO(grandchild_beside) { run(-1, put_then_add, 1, 1, kApart, true); }

__global__ void one_each(int* x) { blockIdx.x == 0 ? put<<<1, 32>>>(x, 5) : add<<<1, 32>>>(x + 128, x); }
SCENARIO(two_blocks) { run(-1, one_each, 2, 1); }

// Each node sums its two halves once their subtrees have ended.
__global__ void count_leaves(int* x, int node) {
  if (node >= 64) return void(x[127 + node] = 1);
  for (int half = 0; half < 2; ++half) {
    count_leaves<<<1, 1, 0, cudaStreamFireAndForget>>>(x, 2 * node + half);
    add<<<1, 1, 0, cudaStreamTailLaunch>>>(x + 127 + node, x + 127 + 2 * node + half);
  }
}
SCENARIO(tree) { run(64, count_leaves, 1, 1, 1); }

__global__ void descend(int* x, int left, cudaStream_t stream) {
  ++x[128];
  if (left > 1) descend<<<1, 1, 0, stream>>>(x, left - 1, stream);  //~ [too_deep] api-error: PendingCountExceeded
}
SCENARIO(tail_chain) { run(3000, descend, 1, 1, 3000, cudaStreamTailLaunch); }
SCENARIO(too_deep) { run(2049, descend, 1, 1, 3000, nullptr); }

__global__ void fill_and_copy(int* x, int to, cudaStream_t second) {
  cudaMemsetAsync(x, 1, 16, nullptr);  //~ [copy_races] data-race: no stream, event or tail launch
  cudaMemcpyAsync(x + to, x, 3, cudaMemcpyDeviceToDevice, second);  //~ [copy_overruns] out-of-bounds
}
SCENARIO(copies) { run(0x010101, fill_and_copy, 1, 1, 128, nullptr); }
SCENARIO(copy_races) { run(-1, fill_and_copy, 1, 1, 128, cudaStreamFireAndForget); }
SCENARIO(copy_overruns) { run(-1, fill_and_copy, 1, 1, 256, nullptr); }

// Two slices of two rows of 8 bytes each are filled in part, and their second rows copied on.
__global__ void move_boxes(int* x) {
  cudaMemset3DAsync({x, 8, 8, 2}, 1, {3, 2, 2}, nullptr);
  cudaMemset2DAsync(x + 6, 4, 2, 1, 2, nullptr);
  cudaMemcpy3DParms box{};
  box.srcPtr = {x, 8, 8, 2};
  box.srcPos = {0, 1, 0};
  box.dstPtr = {x + 16, 4, 4, 1};
  box.extent = {4, 1, 2};
  box.kind = cudaMemcpyDefault;
  cudaMemcpy3DAsync(&box, nullptr);
  cudaMemcpy2DAsync(x + 128, 2, x + 16, 4, 2, 2, cudaMemcpyDefault, nullptr);
}
SCENARIO(boxes) { run(0x01020101, move_boxes, 1, 1); }

__global__ void release(int* block) { cudaFree(block); }

__global__ void through_heap(int* x, bool writes, bool frees) {
  int* block;
  cudaMalloc(&block, 32 * sizeof(int));  //~ [heap_leak] leak
  if (writes) put<<<1, 32>>>(block, 6);
  add<<<1, 32>>>(x + 128, block);
  if (frees) release<<<1, 1>>>(block);
}
SCENARIO(heap) { run(6, through_heap, 1, 1, true, true); }
SCENARIO(heap_leak) { run(6, through_heap, 1, 1, true, false); }
SCENARIO(unwritten) { run(0, through_heap, 1, 1, false, true); }

// Whichever child ends last adds up what all have written.
__global__ void sum_if_last(int* x, int index, int count) {
  x[index] = index;
  __threadfence();
  if (atomicAdd(x + 100, 1) != count - 1) return;
  __threadfence();
  for (int each = 0; each < count; ++each) x[128] += x[each];
}
__global__ void launch_summers(int* x) {
  sum_if_last<<<1, 1, 0, cudaStreamFireAndForget>>>(x, threadIdx.x, blockDim.x);
}
SCENARIO(flag_between_children) { run(45, launch_summers, 1, 10); }

#if __CUDA_ARCH_LIST__ >= 900
__global__ void __cluster_dims__(2) in_pairs(int* x) { x[128 + blockIdx.x] = x[0]; }
__global__ void launch_pairs(int* x) {
  *x = 8;
  in_pairs<<<4, 1>>>(x);
}
SCENARIO(clustered) { run(8, launch_pairs, 1, 1); }
#endif

__global__ void pass_private(int* x, bool shared) {
  __shared__ int tile[4];
  int own[4];
  const void* volatile pointer = shared ? tile : own;
  ignore<<<1, 1>>>(pointer);  //~ [shared_pointer] api-error: points to shared memory
  //~^ [local_pointer] api-error: points to local memory
}
SCENARIO(shared_pointer) { run(0, pass_private, 1, 1, true); }
SCENARIO(local_pointer) { run(0, pass_private, 1, 1, false); }

struct Padded {
  char small;
  int large;
};
__global__ void take(Padded, long long) {}

__global__ void pass_fresh(int* x, bool whole) {
  auto* fresh = static_cast<long long*>(malloc(2 * sizeof(long long)));
  auto* padded = reinterpret_cast<volatile Padded*>(fresh);
  padded->small = padded->large = 1;
  Padded copy;
  memcpy(&copy, fresh, sizeof copy);
  // The constant has the top bits of a local address.
  take<<<1, 1>>>(copy, whole ? fresh[1] : 0xd123456789abcdef);  //~ [undefined_argument] uninitialized-read: child grid
  free(fresh);
}
SCENARIO(undefined_argument) { run(0, pass_fresh, 1, 1, true); }
SCENARIO(padded_argument) { run(0, pass_fresh, 1, 1, false); }

__global__ void put_from(int* x, int first, int threads) {
  put<<<1, threads>>>(x + first, 1);  //~ [bad_shape] api-error: cudaErrorInvalidConfiguration
  x[128] = cudaGetLastError();
}
SCENARIO(overrun) { run(0, put_from, 1, 1, 250, 7); }
SCENARIO(bad_shape) { run(cudaErrorInvalidConfiguration, put_from, 1, 1, 0, 1025); }

__global__ void refuse(int value) { assert(value != 0); }  //~ [child_asserts] assertion
__global__ void launch_refusal() { refuse<<<1, 1>>>(0); }
SCENARIO(child_asserts) {
  launch_refusal<<<1, 1>>>();
  EXPECT(cudaDeviceSynchronize() == cudaErrorAssert);
}

__global__ void launch_into(int*, cudaStream_t stream, int count) {
  for (int launch = 0; launch < count; ++launch) {
    ignore<<<1, 1, 0, stream>>>(nullptr);  //~ [foreign_stream] api-error: not created by this grid
    //~^ [too_many_tails] api-error: cudaErrorLaunchPendingCountExceeded
    //~^^ [many_pending] warning api-error: may be pending
  }
}
SCENARIO(foreign_stream) { run(0, launch_into, 1, 1, new_stream(), 1); }
SCENARIO(too_many_tails) { run(0, launch_into, 1, 1, cudaStreamTailLaunch, 2049); }
SCENARIO(many_pending) { run(0, launch_into, 1, 1, cudaStreamFireAndForget, 2049); }
SCENARIO(raised_limit) {
  OK(cudaDeviceSetLimit(cudaLimitDevRuntimePendingLaunchCount, 2049));
  run(0, launch_into, 1, 1, cudaStreamTailLaunch, 2049);
}

static void read_after_family(bool same_stream, bool captures) {
  Ints x(kDevice, 256);
  const cudaStream_t stream = new_stream();
  if (captures) OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  put_later<<<1, 1, 0, stream>>>(x);
  add<<<1, 32, 0, same_stream ? stream : new_stream()>>>(x + 128, x);
  if (captures) {
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaGraphInstantiate(&exec, graph));
    for (int launch = 0; launch < 2; ++launch) OK(cudaGraphLaunch(exec, stream));
  }
  OK(cudaDeviceSynchronize());
  EXPECT(!same_stream || fetch(x + 128) == (captures ? 10 : 5));
}
SCENARIO(stream_waits) { read_after_family(true, false); }
SCENARIO(other_stream) { read_after_family(false, false); }
SCENARIO(in_graph) { read_after_family(true, true); }

__global__ void wait_for_child(int* x) {
  put<<<1, 1>>>(x, 1);
  while (atomicAdd(x, 0) == 0) {
  }
}
SCENARIO(waits_for_child) { wait_for_child<<<1, 1>>>(Ints(kDevice, 1)); }

__global__ void launch_graph(cudaGraphExec_t exec) { cudaGraphLaunch(exec, cudaStreamGraphTailLaunch); }
SCENARIO(graph_launch) {
  launch_graph<<<1, 1>>>(nullptr);
  cudaDeviceSynchronize();
}

__global__ void launch_by_hand(int* x) {
  struct Arguments {
    int* to;
    int value;
  };
  auto* buffer = static_cast<Arguments*>(cudaGetParameterBuffer(alignof(Arguments), sizeof(Arguments)));
  *buffer = {x + 97, 9};
  cudaLaunchDevice(reinterpret_cast<void*>(put), buffer, 1, 32, 0, nullptr);
}
SCENARIO(by_hand) { run(9, launch_by_hand, 1, 1); }
