//@ scenarios: branches loop captured nested driver_loop beside_the_host released_by_the_host updated_while_pending
//@ scenarios: racing_body ordered_body racing_iterations races_outside ordered_outside host_reads_early
//@ scenarios: setter_unordered never_set undefined_value threads_disagree threads_agree
//@ scenarios: overrun skipped_write taken_write endless long_loop left_running
//@ [left_running] incomplete: was still running
//@ [long_loop] stderr: has run its body 65536 times
#include <cuda.h>

#include <chrono>
#include <thread>
#include <vector>

#include "scenarios.h"

using Handle = cudaGraphConditionalHandle;
using Nodes = std::vector<cudaGraphNode_t>;

__global__ void put(int* at, int value) {
  *at = value;  //~ [racing_body, races_outside, host_reads_early] stream-race
}

__global__ void add(int* to, const int* from) {
  *to += *from;  //~ [racing_body] stream-race: both are nodes of one graph
  //~^ [races_outside] stream-race
  //~^^ [skipped_write] uninitialized-read
}

__global__ void set(Handle handle, const int* value, int spread) {
  cudaGraphSetConditional(handle, *value + spread * threadIdx.x);  //~ [setter_unordered] stream-race: a conditional node
  //~^ [undefined_value] uninitialized-read
  //~^^ [threads_disagree] data-race
}

__global__ void count(Handle handle, int* counter, int end) { cudaGraphSetConditional(handle, ++*counter < end); }

__global__ void mark(int* slots, const int* counter) {
  slots[*counter] = 1;  //~ [overrun] out-of-bounds
  //~^ [racing_iterations] stream-race
}

__global__ void poll(Handle handle, const volatile int* flag) { cudaGraphSetConditional(handle, *flag == 0); }

template <class... Parameters, class... Arguments>
cudaGraphNode_t add_kernel(cudaGraph_t graph, Nodes after, int threads, void (*kernel)(Parameters...),
                           const Arguments&... arguments) {
  return [&](Parameters... values) {
    void* pointers[] = {&values...};
    const cudaKernelNodeParams parameters = {reinterpret_cast<void*>(kernel), 1, threads, 0, pointers};
    cudaGraphNode_t node;
    OK(cudaGraphAddKernelNode(&node, graph, after.data(), after.size(), &parameters));
    return node;
  }(arguments...);
}

struct Conditional {
  Conditional(cudaGraph_t graph, Nodes after, Handle handle, cudaGraphConditionalNodeType type, unsigned size = 1) {
    cudaGraphNodeParams parameters = {cudaGraphNodeTypeConditional};
    parameters.conditional = {handle, type, size};
    OK(cudaGraphAddNode(&node, graph, after.data(), nullptr, after.size(), &parameters));
    //~^ [never_set] uninitialized-read: nothing has set
    //~^^ [endless] deadlock: a WHILE node never ends
    bodies = parameters.conditional.phGraph_out;
  }

  cudaGraphNode_t node;
  cudaGraph_t* bodies;
};

struct Graph {
  Graph() { OK(cudaGraphCreate(&graph, 0)); }
  ~Graph() {
    cudaDeviceSynchronize();
    cudaGraphExecDestroy(exec);
    cudaGraphDestroy(graph);
  }
  operator cudaGraph_t() const { return graph; }

  Handle handle(unsigned initial = 1, unsigned flags = cudaGraphCondAssignDefault) {
    Handle made;
    OK(cudaGraphConditionalHandleCreate(&made, graph, initial, flags));
    return made;
  }
  void launch(cudaStream_t stream = nullptr) {
    if (exec == nullptr) OK(cudaGraphInstantiate(&exec, graph));
    OK(cudaGraphLaunch(exec, stream));
  }

  cudaGraph_t graph;
  cudaGraphExec_t exec = nullptr;
};

SCENARIO(branches) {
  Ints x(kDevice, 4);
  Graph graph;
  Nodes last;
  for (int kind = 0; kind < 3; ++kind) {
    const Handle handle = graph.handle(0, 0);
    const Conditional node(graph, {add_kernel(graph, last, 1, set, handle, x + 3, 0)}, handle,
                           kind == 2 ? cudaGraphCondTypeSwitch : cudaGraphCondTypeIf, kind + 1);
    for (int body = 0; body <= kind; ++body) add_kernel(node.bodies[body], {}, 1, put, x + kind, body + 1);
    last = {node.node};
  }
  for (int value = 0; value < 4; ++value) {
    OK(cudaMemset(x, 0, 12));
    put<<<1, 1>>>(x + 3, value);
    graph.launch();
    EXPECT(fetch(x) == (value != 0) && fetch(x + 1) == (value != 0 ? 1 : 2) && fetch(x + 2) == (value + 1) % 4);
  }
}

/// Each iteration marks the slot that the counter names, and then counts.
static void mark_slots(int slots, int iterations, bool ordered) {
  Ints marks(kDevice, slots), counter(kDevice, 1);
  Graph graph;
  const Handle handle = graph.handle();
  const cudaGraph_t body = Conditional(graph, {}, handle, cudaGraphCondTypeWhile).bodies[0];
  const cudaGraphNode_t marked = add_kernel(body, {}, 1, mark, marks, counter);
  add_kernel(body, ordered ? Nodes{marked} : Nodes{}, 1, count, handle, counter, iterations);
  graph.launch();
  EXPECT(fetch(counter) == iterations && (!ordered || fetch(marks + slots - 1) == 1));
}
SCENARIO(loop) { mark_slots(300, 300, true); }
SCENARIO(overrun) { mark_slots(5, 6, true); }
SCENARIO(racing_iterations) { mark_slots(6, 5, false); }

SCENARIO(captured) {
  Ints x(kDevice, 3);
  Graph graph;
  const cudaStream_t stream = new_stream(), inner = new_stream(), side = new_stream();
  const Handle handle = graph.handle();
  OK(cudaStreamBeginCaptureToGraph(stream, graph, nullptr, nullptr, 0, cudaStreamCaptureModeGlobal));
  OK(cudaMemsetAsync(x, 0, 12, stream));
  cudaStreamCaptureStatus status;
  const cudaGraphNode_t* frontier;
  size_t size;
  OK(cudaStreamGetCaptureInfo(stream, &status, nullptr, nullptr, &frontier, nullptr, &size));
  Conditional loop(graph, {frontier, frontier + size}, handle, cudaGraphCondTypeWhile);
  OK(cudaStreamUpdateCaptureDependencies(stream, &loop.node, nullptr, 1, cudaStreamSetCaptureDependencies));

  OK(cudaStreamBeginCaptureToGraph(inner, loop.bodies[0], nullptr, nullptr, 0, cudaStreamCaptureModeGlobal));
  count<<<1, 1, 0, inner>>>(handle, x, 4);
  OK(cudaStreamWaitEvent(side, recorded(inner)));
  add<<<1, 1, 0, inner>>>(x + 1, x);
  OK(cudaMemcpyAsync(x + 2, x, 4, kWithin, side));
  OK(cudaStreamWaitEvent(inner, recorded(side)));
  OK(cudaStreamEndCapture(inner, nullptr));

  add<<<1, 1, 0, stream>>>(x + 1, x + 2);
  OK(cudaStreamEndCapture(stream, &graph.graph));
  for (int launch = 0; launch < 3; ++launch) graph.launch();
  EXPECT(fetch(x + 1) == 1 + 2 + 3 + 4 + 4);
}

// Two inner loops run beside each other, and the rest of the outer body comes after both.
SCENARIO(nested) {
  Ints x(kDevice, 8);
  Graph graph, child;
  const Handle outer = graph.handle();
  const cudaGraph_t body = Conditional(graph, {}, outer, cudaGraphCondTypeWhile).bodies[0];
  Nodes loops;
  for (int side = 0; side < 2; ++side) {
    const Handle inner = graph.handle(0, 0);
    const cudaGraphNode_t zeroed = add_kernel(body, {}, 1, put, x + side, 0);
    const Conditional loop(body, {add_kernel(body, {zeroed}, 1, count, inner, x + side, 9)}, inner,
                           cudaGraphCondTypeWhile);
    add_kernel(loop.bodies[0], {}, 1, count, inner, x + side, 3 + side);
    add_kernel(loop.bodies[0], {}, 1, put, x + 6 + side, 1);
    loops.push_back(loop.node);
    add_kernel(child, {}, 1, add, x + 2 + side, x + 1 - side);
  }
  cudaGraphNode_t sums;
  OK(cudaGraphAddChildGraphNode(&sums, body, loops.data(), 2, child));
  add_kernel(body, {sums}, 1, count, outer, x + 4, 5);
  graph.launch();
  child.launch();
  EXPECT(fetch(x + 2) == 6 * 4 && fetch(x + 3) == 6 * 3);
}

template <class Function>
Function* driver(const char* name) {
  void* function;
  OK(cudaGetDriverEntryPointByVersion(name, &function, 12030, 0));
  return reinterpret_cast<Function*>(function);
}

SCENARIO(driver_loop) {
  Ints counter(kDevice, 1);
  Graph graph;
  CUgraphNodeParams parameters = {CU_GRAPH_NODE_TYPE_CONDITIONAL};
  CUDA_CONDITIONAL_NODE_PARAMS& loop = parameters.conditional = {0, CU_GRAPH_COND_TYPE_WHILE, 1};
  CUgraphNode node;
  EXPECT(driver<decltype(cuCtxGetCurrent)>("cuCtxGetCurrent")(&loop.ctx) == 0);
  EXPECT(driver<decltype(cuGraphConditionalHandleCreate)>("cuGraphConditionalHandleCreate")(
             &loop.handle, graph, loop.ctx, 1, CU_GRAPH_COND_ASSIGN_DEFAULT) == 0);
  EXPECT(driver<decltype(cuGraphAddNode)>("cuGraphAddNode")(&node, graph, nullptr, nullptr, 0, &parameters) == 0);
  add_kernel(loop.phGraph_out[0], {}, 1, count, loop.handle, counter, 7);
  graph.launch();
  EXPECT(fetch(counter) == 7);
}

SCENARIO(updated_while_pending) {
  Ints x(kDevice, 2);
  Graph first, second;
  for (Graph* graph : {&first, &second}) {
    const Handle handle = graph->handle();
    const cudaGraph_t body = Conditional(*graph, {}, handle, cudaGraphCondTypeWhile).bodies[0];
    add_kernel(body, {}, 1, count, handle, x + (graph == &second), 200);
  }
  first.launch();
  cudaGraphExecUpdateResultInfo result;
  OK(cudaGraphExecUpdate(first.exec, second, &result));
  first.launch();
  second.launch();
  EXPECT(fetch(x) == 200 && fetch(x + 1) == 201);
}

static void write_and_read_in_body(bool ordered) {
  Ints x(kDevice, 2);
  Graph graph;
  const cudaGraph_t body = Conditional(graph, {}, graph.handle(), cudaGraphCondTypeIf).bodies[0];
  const cudaGraphNode_t written = add_kernel(body, {}, 1, put, x, 1);
  add_kernel(body, ordered ? Nodes{written} : Nodes{}, 1, add, x + 1, x);
  graph.launch();
}
SCENARIO(racing_body) { write_and_read_in_body(false); }
SCENARIO(ordered_body) { write_and_read_in_body(true); }

static void read_in_another_stream(bool waits) {
  Ints x(kDevice, 2);
  Graph graph;
  add_kernel(Conditional(graph, {}, graph.handle(), cudaGraphCondTypeIf).bodies[0], {}, 1, put, x, 1);
  const cudaStream_t one = new_stream(), other = new_stream();
  graph.launch(one);
  if (waits) OK(cudaStreamWaitEvent(other, recorded(one)));
  add<<<1, 1, 0, other>>>(x + 1, x);
}
SCENARIO(races_outside) { read_in_another_stream(false); }
SCENARIO(ordered_outside) { read_in_another_stream(true); }

static void read_on_host(int index) {
  Ints x(kManaged, 2);
  Graph graph;
  add_kernel(Conditional(graph, {}, graph.handle(), cudaGraphCondTypeIf).bodies[0], {}, 1, put, x, 1);
  graph.launch();
  EXPECT(static_cast<volatile int*>(x)[index] < 2);  //~ [host_reads_early] stream-race
}
SCENARIO(host_reads_early) { read_on_host(0); }
SCENARIO(beside_the_host) { read_on_host(1); }

static void decide(const int* value, bool ordered, int spread) {
  Graph graph;
  const Handle handle = graph.handle();
  const cudaGraphNode_t setter = add_kernel(graph, {}, 64, set, handle, value, spread);
  Conditional(graph, ordered ? Nodes{setter} : Nodes{}, handle, cudaGraphCondTypeIf);
  graph.launch();
}
SCENARIO(setter_unordered) { decide(Ints(kDevice, 1), false, 0); }
SCENARIO(threads_disagree) { decide(Ints(kDevice, 1), true, 1); }
SCENARIO(threads_agree) { decide(Ints(kDevice, 1), true, 0); }

SCENARIO(undefined_value) {
  int* fresh;
  OK(cudaMalloc(&fresh, 4));
  decide(fresh, true, 0);
  OK(cudaFree(fresh));
}

SCENARIO(never_set) {
  Graph graph;
  Conditional(graph, {}, graph.handle(1, 0), cudaGraphCondTypeIf);
  graph.launch();
}

static void write_if(bool taken) {
  Ints sum(kDevice, 1);
  int* fresh;
  OK(cudaMalloc(&fresh, 4));
  Graph graph;
  const Conditional node(graph, {}, graph.handle(taken), cudaGraphCondTypeIf);
  add_kernel(node.bodies[0], {}, 1, put, fresh, 1);
  add_kernel(graph, {node.node}, 1, add, sum, fresh);
  graph.launch();
  fetch(sum);
  OK(cudaFree(fresh));
}
SCENARIO(skipped_write) { write_if(false); }
SCENARIO(taken_write) { write_if(true); }

static void poll_flag(Where where, bool releases) {
  Ints flag(where, 1);
  Graph graph;
  const Handle handle = graph.handle();
  add_kernel(Conditional(graph, {}, handle, cudaGraphCondTypeWhile).bodies[0], {}, 1, poll, handle, flag);
  graph.launch();
  std::this_thread::sleep_for(std::chrono::milliseconds(300));
  if (releases) *static_cast<volatile int*>(flag) = 1;
  EXPECT(cudaDeviceSynchronize() == (releases ? cudaSuccess : cudaErrorLaunchTimeout));
}
SCENARIO(endless) { poll_flag(kDevice, false); }
SCENARIO(released_by_the_host) { poll_flag(kPinned, true); }

SCENARIO(long_loop) { mark_slots(66000, 66000, true); }

SCENARIO(left_running) {
  Graph& graph = *new Graph;
  const Handle handle = graph.handle();
  add_kernel(Conditional(graph, {}, handle, cudaGraphCondTypeWhile).bodies[0], {}, 1, poll, handle,
             *new Ints(kPinned, 1));
  graph.launch();
}
//@ [left_running] options: --check stream
