//@ scenarios: waits reads_early reads_other_bytes plain_launch host_waits copy_between polls_a_flag
//@ scenarios: one_warp_waits one_warp_waits_for_block overwrites_input overwrites_input_read_before skips_a_kernel
//@ scenarios: chain_waits captured captured_waits graph_edge graph_plain_edge completion_event completion_event_holds_past
//@ scenarios: captured_completion_event completion_edge programmatic_event programmatic_event_waits event_at_block_start
//@ scenarios: event_without_trigger captured_programmatic_event
#include "scenarios.h"

constexpr int kFlag = 32, kOther = 33, kResult = 34;

__global__ void produce(int* data) {
  cudaTriggerProgrammaticLaunchCompletion();
  data[threadIdx.x] = 7;  //~ [reads_early] stream-race: cudaGridDependencySynchronize
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) atomicExch(data + kFlag, 1);
}

__global__ void consume(int* data, int first, bool polls) {
  while (polls && atomicAdd(data + kFlag, 0) == 0) {
  }
  __threadfence();
  const int early = first < 0 ? 0 : data[first];  //~ [reads_early] stream-race
  cudaGridDependencySynchronize();
  data[kResult] = early + data[5];
}

void run(int first, int overlaps, void (*between)(int*) = nullptr, bool polls = false) {
  Ints data(kDevice, 64);
  produce<<<1, 32>>>(data);
  if (between != nullptr) between(data);
  cudaLaunchAttribute attribute{cudaLaunchAttributeProgrammaticStreamSerialization};
  attribute.val.programmaticStreamSerializationAllowed = overlaps;
  const cudaLaunchConfig_t config{1, 1, 0, nullptr, &attribute, 1};
  OK(cudaLaunchKernelEx(&config, consume, data.at, first, polls));
  EXPECT(fetch(data + kResult) == (first == 3 ? 14 : 7));
}

SCENARIO(waits) { run(-1, 1); }
SCENARIO(reads_early) { run(3, 1); }
SCENARIO(reads_other_bytes) { run(kOther, 1); }
SCENARIO(plain_launch) { run(3, 0); }
SCENARIO(host_waits) {
  run(3, 1, [](int*) { OK(cudaDeviceSynchronize()); });
}
SCENARIO(copy_between) {
  run(3, 1, [](int* data) { OK(cudaMemcpyAsync(data + kOther, data, sizeof(int), kWithin)); });
}
SCENARIO(polls_a_flag) { run(3, 1, nullptr, true); }

__global__ void put(int* x, bool triggers) {
  if (triggers) cudaTriggerProgrammaticLaunchCompletion();
  x[threadIdx.x] = 7;
}

enum Wait { kNever, kAll, kFirstWarp, kFirstWarpForBlock };

__global__ void get(const int* x, int* out, Wait wait) {
  if (wait == kAll || (wait != kNever && threadIdx.x < 32)) cudaGridDependencySynchronize();
  if (wait == kFirstWarpForBlock) __syncthreads();
  out[threadIdx.x] = x[threadIdx.x];  //~ [one_warp_waits, skips_a_kernel, captured, graph_edge] stream-race: had not waited
  //~^ [event_at_block_start, captured_programmatic_event] stream-race: had not waited
  //~^^ [programmatic_event] warning stream-race: programmatic event
  //~^^^ [completion_event, captured_completion_event, completion_edge] stream-race
}

__global__ void get_and_trigger(const int* x, int* out, bool reads_first) {
  if (!reads_first) cudaTriggerProgrammaticLaunchCompletion();
  out[threadIdx.x] = x[threadIdx.x];  //~ [overwrites_input] stream-race: had not waited
  cudaTriggerProgrammaticLaunchCompletion();
}

__global__ void relay(bool waits_first) {
  if (waits_first) cudaGridDependencySynchronize();
  cudaTriggerProgrammaticLaunchCompletion();
  cudaGridDependencySynchronize();
}

struct Fixture {
  Ints x{kDevice, 64}, out{kDevice, 64};
  cudaStream_t a = new_stream(), b = new_stream();
  cudaEvent_t event = recorded(a);
  cudaGraph_t graph;

  void begin_capture() { OK(cudaStreamBeginCapture(a, cudaStreamCaptureModeGlobal)); }
  void end_capture() { OK(cudaStreamEndCapture(a, &graph)); }
  void launch_graph() {
    cudaGraphExec_t exec;
    OK(cudaGraphInstantiate(&exec, graph));
    OK(cudaGraphLaunch(exec, a));
  }
};

static cudaLaunchAttribute early(bool allowed = true) {
  cudaLaunchAttribute attribute{cudaLaunchAttributeProgrammaticStreamSerialization};
  attribute.val.programmaticStreamSerializationAllowed = allowed;
  return attribute;
}

template <class Kernel, class... Arguments>
static void launch(cudaStream_t stream, cudaLaunchAttribute attribute, Kernel kernel, Arguments... arguments) {
  const cudaLaunchConfig_t config{1, 64, 0, stream, &attribute, 1};
  OK(cudaLaunchKernelEx(&config, kernel, arguments...));
}

static void put_then_get(Wait wait, bool captured = false) {
  Fixture f;
  if (captured) f.begin_capture();
  put<<<1, 64, 0, f.a>>>(f.x, true);
  launch(f.a, early(), get, f.x.at, f.out.at, wait);
  if (captured) f.end_capture(), f.launch_graph();
}
SCENARIO(one_warp_waits) { put_then_get(kFirstWarp); }
SCENARIO(one_warp_waits_for_block) { put_then_get(kFirstWarpForBlock); }
SCENARIO(captured) { put_then_get(kNever, true); }
SCENARIO(captured_waits) { put_then_get(kAll, true); }

static void get_then_put(bool reads_first) {
  Fixture f;
  get_and_trigger<<<1, 64, 0, f.a>>>(f.x, f.out, reads_first);
  launch(f.a, early(), put, f.x.at, false);
}
SCENARIO(overwrites_input) { get_then_put(false); }
SCENARIO(overwrites_input_read_before) { get_then_put(true); }

static void chain(bool waits_first) {
  Fixture f;
  put<<<1, 64, 0, f.a>>>(f.x, true);
  launch(f.a, early(), relay, waits_first);
  launch(f.a, early(), get, f.x.at, f.out.at, kNever);
}
SCENARIO(skips_a_kernel) { chain(false); }
SCENARIO(chain_waits) { chain(true); }

static void through_edge(unsigned char port) {
  Fixture f;
  f.begin_capture();
  put<<<1, 64, 0, f.a>>>(f.x, true);
  get<<<1, 64, 0, f.a>>>(f.x, f.out, kNever);
  f.end_capture();
  cudaGraphNode_t from, to;
  size_t count = 1;
  cudaGraphEdgeData edge{};
  OK(cudaGraphGetEdges(f.graph, &from, &to, &edge, &count));
  OK(cudaGraphRemoveDependencies(f.graph, &from, &to, &edge, 1));
  edge.from_port = port;
  edge.type = port == cudaGraphKernelNodePortProgrammatic ? cudaGraphDependencyTypeProgrammatic : 0;
  OK(cudaGraphAddDependencies(f.graph, &from, &to, &edge, 1));
  f.launch_graph();
}
SCENARIO(graph_edge) { through_edge(cudaGraphKernelNodePortProgrammatic); }
SCENARIO(graph_plain_edge) { through_edge(cudaGraphKernelNodePortDefault); }
SCENARIO(completion_edge) { through_edge(cudaGraphKernelNodePortLaunchCompletion); }

static void through_completion_event(bool by_earlier_kernel, bool captured = false) {
  Fixture f;
  cudaLaunchAttribute started{cudaLaunchAttributeLaunchCompletionEvent};
  started.val.launchCompletionEvent = {f.event, 0};
  if (captured) f.begin_capture();
  put<<<1, 64, 0, f.a>>>(f.x, false);
  by_earlier_kernel ? launch(f.a, started, relay, true) : launch(f.a, started, put, f.x.at, false);
  OK(cudaStreamWaitEvent(f.b, f.event));
  get<<<1, 64, 0, f.b>>>(f.x, f.out, kAll);
  OK(cudaStreamWaitEvent(f.a, recorded(f.b)));
  if (captured) f.end_capture(), f.launch_graph();
}
SCENARIO(completion_event) { through_completion_event(false); }
SCENARIO(completion_event_holds_past) { through_completion_event(true); }
SCENARIO(captured_completion_event) { through_completion_event(false, true); }

static void through_programmatic_event(bool triggers, bool at_start, bool asks, Wait wait, bool captured = false) {
  Fixture f;
  cudaLaunchAttribute triggered{cudaLaunchAttributeProgrammaticEvent};
  triggered.val.programmaticEvent = {f.event, 0, at_start};
  if (captured) f.begin_capture();
  launch(f.a, triggered, put, f.x.at, triggers);
  OK(cudaStreamWaitEvent(f.b, f.event));
  launch(f.b, early(asks), get, f.x.at, f.out.at, wait);
  OK(cudaStreamWaitEvent(f.a, recorded(f.b)));
  if (captured) f.end_capture(), f.launch_graph();
}
SCENARIO(programmatic_event) { through_programmatic_event(true, false, false, kNever); }
SCENARIO(programmatic_event_waits) { through_programmatic_event(true, true, true, kAll); }
SCENARIO(event_at_block_start) { through_programmatic_event(false, true, true, kNever); }
SCENARIO(event_without_trigger) { through_programmatic_event(false, false, true, kNever); }
SCENARIO(captured_programmatic_event) { through_programmatic_event(true, false, false, kNever, true); }
