// Races between streams, and the ways of ordering them that must stay silent.
//@ scenarios: two_streams event through_third_stream recorded_too_early legacy_orders legacy_and_non_blocking
//@ scenarios: other_bytes readers atomics memset_returns_early copy_within_returns_early small_upload large_upload
//@ scenarios: small_upload_strict same_upload pitched_columns pitched_overlap query_orders blocking_sync_skips_legacy
//@ scenarios: per_thread threads_that_wait use_before_allocation use_after_async_free launch_beside_free copy_beside_free
//@ scenarios: free_skips_pool_work graph_missing_edge graph_joined graph_relaunch flag_between_kernels flag_without_fence
//@ scenarios: copy_releases_kernel kernels_take_turns two_devices peer_copy_orders long_backlog many_streams constant
//@ [small_upload_strict] options: --strict
//@ [two_devices, peer_copy_orders] options: --devices 2  //@ env: CUDA_MODULE_LOADING=EAGER
//@ [legacy_and_non_blocking] golden
#include <thread>
#include <vector>

#include "scenarios.h"

__global__ void put(int* x, int stride = 1) {
  x[threadIdx.x * stride] = 7;  //~ [two_streams, legacy_and_non_blocking, long_backlog, two_devices] stream-race: write by `put`
}
__global__ void get(const int* x, int* out) { out[threadIdx.x] = x[threadIdx.x]; }
__global__ void count(int* x) { atomicAdd(x, 1); }
__global__ void publish(int* x, volatile int* flag, bool fence) {
  *x = 7;  //~ [flag_without_fence] stream-race: runs no fence
  if (fence) __threadfence();
  *flag = 1;
}
__global__ void await(volatile int* flag) {
  while (*flag == 0) {}
  __threadfence();
}
__global__ void take_turns(volatile int* turn, int mine) {
  for (int next = mine; next < 400; next += 2) {
    while (*turn != next) {}
    *turn = next + 1;
  }
}

struct Fixture {
  Ints x{kDevice, 1 << 18}, out{kDevice, 64}, flag{kDevice, 1};
  cudaStream_t a = new_stream(), b = new_stream();
  ~Fixture() { OK(cudaDeviceSynchronize()); }
};

SCENARIO(two_streams) {
  Fixture f;
  put<<<1, 32, 0, f.a>>>(f.x);
  get<<<1, 32, 0, f.b>>>(f.x, f.out);  //~ [two_streams] stream-race: `cudaStreamWaitEvent` on non-blocking stream 2
}

SCENARIO(event) {
  Fixture f;
  put<<<1, 32, 0, f.a>>>(f.x);
  OK(cudaStreamWaitEvent(f.b, recorded(f.a)));
  get<<<1, 32, 0, f.b>>>(f.x, f.out);
}

SCENARIO(through_third_stream) {
  Fixture f;
  const cudaStream_t between = new_stream();
  put<<<1, 32, 0, f.a>>>(f.x);
  OK(cudaStreamWaitEvent(between, recorded(f.a)));
  OK(cudaStreamWaitEvent(f.b, recorded(between)));
  OK(cudaStreamDestroy(between));
  get<<<1, 32, 0, f.b>>>(f.x, f.out);
}

SCENARIO(recorded_too_early) {
  Fixture f;
  const cudaEvent_t event = recorded(f.a);
  put<<<1, 32, 0, f.a>>>(f.x);
  OK(cudaStreamWaitEvent(f.b, event));  //~ [recorded_too_early] stream-race: was last recorded before (1)
  get<<<1, 32, 0, f.b>>>(f.x, f.out);
}

SCENARIO(legacy_orders) {
  Fixture f;
  put<<<1, 32, 0, new_stream(0)>>>(f.x);
  get<<<1, 32>>>(f.x, f.out);
  put<<<1, 32, 0, cudaStreamPerThread>>>(f.x);
}

SCENARIO(legacy_and_non_blocking) {
  Fixture f;
  put<<<1, 32, 0, f.a>>>(f.x);
  fetch(f.x + 5);
}

SCENARIO(other_bytes) {
  Fixture f;
  put<<<1, 32, 0, f.a>>>(f.x, 2);
  put<<<1, 32, 0, f.b>>>(f.x + 1, 2);
  OK(cudaMemsetAsync((char*)f.x.at + 256, 1, 1, f.a));
  OK(cudaMemsetAsync((char*)f.x.at + 257, 2, 1, f.b));
}

SCENARIO(readers) {
  Fixture f;
  get<<<1, 32, 0, f.a>>>(f.x, f.out);
  get<<<1, 32, 0, f.b>>>(f.x, f.out + 32);
}

SCENARIO(atomics) {
  Fixture f;
  count<<<1, 32, 0, f.a>>>(f.x);
  count<<<1, 32, 0, f.b>>>(f.x);
}

SCENARIO(memset_returns_early) {
  Fixture f;
  OK(cudaMemset(f.x, 0, 4));  //~ [memset_returns_early] stream-race: may return before the memory is set
  count<<<1, 32, 0, f.a>>>(f.x);
}

SCENARIO(copy_within_returns_early) {
  Fixture f;
  OK(cudaMemcpy(f.x, f.flag, 4, kWithin));  //~ [copy_within_returns_early] stream-race: may return before
  get<<<1, 1, 0, f.a>>>(f.x, f.out);
}

static void upload_then_read(size_t count) {
  Fixture f;
  const std::vector<int> ones(count, 1);
  OK(cudaMemcpy(f.x, ones.data(), count * 4, kToDevice));  //~ [large_upload] warning stream-race: reach the device
  //~^ [small_upload_strict] stream-race
  get<<<1, 1, 0, f.a>>>(f.x, f.out);
}
SCENARIO(small_upload) { upload_then_read(1024); }
SCENARIO(small_upload_strict) { upload_then_read(1024); }
SCENARIO(large_upload) { upload_then_read(1 << 18); }

SCENARIO(same_upload) {
  Fixture f;
  const int values[] = {1, 2, 3};
  for (cudaStream_t stream : {f.a, f.b}) OK(cudaMemcpyAsync(f.x, values, sizeof values, kToDevice, stream));
}

static void fill_columns(int width) {
  Fixture f;
  OK(cudaMemset2DAsync(f.x, 100, 1, width, 90, f.a));  //~ [pitched_overlap] stream-race: byte 50
  OK(cudaMemset2DAsync((char*)f.x.at + 50, 100, 2, 50, 90, f.b));
}
SCENARIO(pitched_columns) { fill_columns(50); }
SCENARIO(pitched_overlap) { fill_columns(51); }

SCENARIO(query_orders) {
  Fixture f;
  put<<<1, 32, 0, f.a>>>(f.x);
  while (cudaStreamQuery(f.a) == cudaErrorNotReady) {}
  get<<<1, 32, 0, f.b>>>(f.x, f.out);
}

SCENARIO(blocking_sync_skips_legacy) {
  Fixture f;
  put<<<1, 32>>>(f.x);  //~ [blocking_sync_skips_legacy] stream-race
  OK(cudaStreamSynchronize(new_stream(0)));
  get<<<1, 32, 0, f.b>>>(f.x, f.out);
}

SCENARIO(per_thread) {
  Fixture f;
  std::thread([&] { put<<<1, 32, 0, cudaStreamPerThread>>>(f.x); }).join();
  get<<<1, 32, 0, cudaStreamPerThread>>>(f.x, f.out);  //~ [per_thread] stream-race: host thread 2's default stream
}

SCENARIO(threads_that_wait) {
  Fixture f;
  std::thread([&] {
    put<<<1, 32, 0, cudaStreamPerThread>>>(f.x);
    OK(cudaStreamSynchronize(cudaStreamPerThread));
  }).join();
  get<<<1, 32, 0, cudaStreamPerThread>>>(f.x, f.out);
}

SCENARIO(use_before_allocation) {
  Fixture f;
  int* x;
  OK(cudaMallocAsync(&x, 128, f.a));  //~ [use_before_allocation] stream-race: allocates
  put<<<1, 32, 0, f.b>>>(x);
  OK(cudaStreamWaitEvent(f.a, recorded(f.b)));
  OK(cudaFreeAsync(x, f.a));
}

static int* freed_on(cudaStream_t stream) {
  int* x;
  OK(cudaMallocAsync(&x, 128, stream));
  OK(cudaStreamSynchronize(stream));
  OK(cudaFreeAsync(x, stream));  //~ [launch_beside_free, copy_beside_free] stream-race: frees //~ [use_after_async_free] use-after-free
  return x;
}
SCENARIO(use_after_async_free) {
  Fixture f;
  OK(cudaMemsetAsync(freed_on(f.a), 0, 4, f.a));
}
SCENARIO(launch_beside_free) {
  Fixture f;
  put<<<1, 32, 0, f.b>>>(freed_on(f.a));
}
SCENARIO(copy_beside_free) {
  Fixture f;
  OK(cudaMemcpyAsync(freed_on(f.a), f.x, 4, kWithin, f.b));
}

SCENARIO(free_skips_pool_work) {
  Fixture f;
  int* x;
  OK(cudaMallocAsync(&x, 128, f.a));
  OK(cudaStreamSynchronize(f.a));
  put<<<1, 32, 0, f.a>>>(x);
  OK(cudaFree(x));  //~ [free_skips_pool_work] stream-race: has not waited
}

static cudaGraphExec_t forked_graph(Fixture& f, bool ordered) {
  cudaGraph_t graph;
  cudaGraphExec_t exec;
  OK(cudaStreamBeginCapture(f.a, cudaStreamCaptureModeGlobal));
  OK(cudaStreamWaitEvent(f.b, recorded(f.a)));
  put<<<1, 32, 0, f.a>>>(f.x);  //~ [graph_missing_edge] stream-race: no path of dependencies
  if (ordered) OK(cudaStreamWaitEvent(f.b, recorded(f.a)));
  get<<<1, 32, 0, f.b>>>(f.x, f.out);
  OK(cudaStreamWaitEvent(f.a, recorded(f.b)));
  OK(cudaStreamEndCapture(f.a, &graph));
  OK(cudaGraphInstantiate(&exec, graph));
  return exec;
}
SCENARIO(graph_missing_edge) {
  Fixture f;
  OK(cudaGraphLaunch(forked_graph(f, false), f.a));
}
SCENARIO(graph_joined) {
  Fixture f;
  OK(cudaGraphLaunch(forked_graph(f, true), f.a));
  put<<<1, 32, 0, f.a>>>(f.out);
}
SCENARIO(graph_relaunch) {
  Fixture f;
  const cudaGraphExec_t exec = forked_graph(f, true);
  for (cudaStream_t stream : {f.a, f.b}) OK(cudaGraphLaunch(exec, stream));
}

static void hand_over(bool fence) {
  Fixture f;
  await<<<1, 1, 0, f.b>>>(f.flag);
  get<<<1, 2, 0, f.b>>>(f.x, f.out);
  put<<<1, 1, 0, f.a>>>(f.x + 1);
  publish<<<1, 1, 0, f.a>>>(f.x, f.flag, fence);
}
SCENARIO(flag_between_kernels) { hand_over(true); }
SCENARIO(flag_without_fence) { hand_over(false); }

SCENARIO(copy_releases_kernel) {
  Fixture f;
  await<<<1, 1, 0, f.b>>>(f.flag);
  get<<<1, 1, 0, f.b>>>(f.x, f.out);
  put<<<1, 1, 0, f.a>>>(f.x);
  OK(cudaMemsetAsync(f.flag, 1, 4, f.a));
}

SCENARIO(kernels_take_turns) {
  Fixture f;
  take_turns<<<1, 1, 0, f.a>>>(f.flag, 0);
  take_turns<<<1, 1, 0, f.b>>>(f.flag, 1);
  OK(cudaDeviceSynchronize());
  EXPECT(fetch(f.flag) == 400);
}

SCENARIO(two_devices) {
  Fixture f;
  put<<<1, 32>>>(f.x);
  OK(cudaSetDevice(1));
  OK(cudaDeviceEnablePeerAccess(0, 0));
  get<<<1, 32>>>(f.x, f.out);  //~ [two_devices] stream-race: different devices
}

SCENARIO(peer_copy_orders) {
  Fixture f;
  OK(cudaSetDevice(1));
  Ints far(kDevice, 32);
  put<<<1, 32>>>(far);
  OK(cudaSetDevice(0));
  OK(cudaMemcpyPeer(f.x, 0, far, 1, 128));
  EXPECT(fetch(f.x + 31) == 7);
}

SCENARIO(long_backlog) {
  Fixture f;
  put<<<1, 1, 0, f.a>>>(f.x);
  for (int i = 1; i < 20000; ++i) OK(cudaMemsetAsync(f.x + i, 0, 4, f.a));
  get<<<1, 1, 0, f.b>>>(f.x, f.out);
}

SCENARIO(many_streams) {
  Fixture f;
  for (int i = 0; i < 500; ++i) {
    const cudaStream_t stream = new_stream();
    put<<<1, 1, 0, stream>>>(f.x + i);
    OK(cudaStreamDestroy(stream));
  }
}

__constant__ int factor;
__global__ void get_factor(int* out) { *out = factor; }  //~ [constant] stream-race: `factor`

SCENARIO(constant) {
  Fixture f;
  const int two = 2;
  get_factor<<<1, 1, 0, f.a>>>(f.out);
  OK(cudaMemcpyToSymbolAsync(factor, &two, 4, 0, kToDevice, f.b));
}
