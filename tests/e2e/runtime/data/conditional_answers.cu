// What the runtime answers to right and wrong uses of conditional nodes. conditional_answers.txt is an H100's output.
#include <cstdio>

#define SHOW(...) printf("%s: %s\n", #__VA_ARGS__, cudaGetErrorName(__VA_ARGS__)), cudaGetLastError()

using Handle = cudaGraphConditionalHandle;

__device__ int total;
__global__ void add(int amount) { total += amount; }
__global__ void set(Handle handle, unsigned value) { cudaGraphSetConditional(handle, value); }
__global__ void parent() { add<<<1, 1>>>(1); }
void nothing(void*) {}

cudaGraph_t fresh() {
  cudaGraph_t graph;
  cudaGraphCreate(&graph, 0);
  return graph;
}

Handle handle_of(cudaGraph_t graph, unsigned value = 1, unsigned flags = cudaGraphCondAssignDefault) {
  Handle handle = 0;
  cudaGraphConditionalHandleCreate(&handle, graph, value, flags);
  return handle;
}

cudaGraphNode_t node;
cudaGraph_t* bodies;
cudaGraphExec_t exec;

cudaError_t add_conditional(cudaGraph_t graph, Handle handle, int type = cudaGraphCondTypeIf, unsigned size = 1) {
  cudaGraphNodeParams parameters = {cudaGraphNodeTypeConditional};
  parameters.conditional = {handle, static_cast<cudaGraphConditionalNodeType>(type), size};
  const cudaError_t status = cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &parameters);
  bodies = parameters.conditional.phGraph_out;
  return status;
}

cudaError_t add_kernel(cudaGraph_t graph, int amount, void* kernel = reinterpret_cast<void*>(add)) {
  void* arguments[] = {&amount};
  const cudaKernelNodeParams parameters = {kernel, 1, 1, 0, arguments};
  return cudaGraphAddKernelNode(&node, graph, nullptr, 0, &parameters);
}

cudaGraph_t one_conditional(unsigned value = 1, int type = cudaGraphCondTypeIf, unsigned size = 1, int amount = 1) {
  cudaGraph_t graph = fresh();
  add_conditional(graph, handle_of(graph, value), type, size);
  for (unsigned body = 0; body < size && amount != 0; ++body) add_kernel(bodies[body], amount * (body + 1));
  return graph;
}

void instantiate(const char* what, cudaGraph_t graph) {
  cudaGraphInstantiateParams parameters{};
  const cudaError_t status = cudaGraphInstantiateWithParams(&exec, graph, &parameters);
  printf("instantiate %s: %s %d\n", what, cudaGetErrorName(status), parameters.result_out);
  cudaGetLastError();
}

void launch(const char* what) {
  int result = 0;
  cudaMemcpyToSymbol(total, &result, sizeof result);
  const cudaError_t status = cudaGraphLaunch(exec, 0);
  cudaMemcpyFromSymbol(&result, total, sizeof result);
  printf("launch %s: %s %d\n", what, cudaGetErrorName(status), result);
}

void update(const char* what, cudaGraph_t graph) {
  cudaGraphExecUpdateResultInfo info{};
  const cudaError_t status = cudaGraphExecUpdate(exec, graph, &info);
  printf("update %s: %s %d\n", what, cudaGetErrorName(status), info.result);
  cudaGetLastError();
}

template <class Add>
void in_body(const char* what, Add add_node) {
  cudaGraph_t graph = one_conditional(1, cudaGraphCondTypeIf, 1, 0);
  printf("add %s: %s\n", what, cudaGetErrorName(add_node(bodies[0])));
  instantiate(what, graph);
}

void handles() {
  Handle handle;
  cudaGraph_t graph = fresh(), other = fresh();
  SHOW(cudaGraphConditionalHandleCreate(nullptr, graph, 0, 0));
  SHOW(cudaGraphConditionalHandleCreate(&handle, nullptr, 0, 0));
  SHOW(cudaGraphConditionalHandleCreate(&handle, fresh(), 0, 2));
  handle = handle_of(graph);
  instantiate("an unused handle", graph);
  SHOW(cudaGraphClone(&other, graph));
  SHOW(add_conditional(graph, 0));
  SHOW(add_conditional(graph, handle, cudaGraphCondTypeIf, 0));
  SHOW(add_conditional(graph, handle, cudaGraphCondTypeIf, 3));
  SHOW(add_conditional(graph, handle, cudaGraphCondTypeWhile, 2));
  SHOW(add_conditional(graph, handle, cudaGraphCondTypeSwitch, 0));
  SHOW(add_conditional(graph, handle, 3, 1));
  SHOW(add_conditional(graph, handle));
  instantiate("an empty body", graph);
  SHOW(add_conditional(graph, handle));

  graph = fresh();
  SHOW(add_conditional(graph, handle_of(fresh())));
  instantiate("the handle of another graph", graph);
  for (const bool of_root : {true, false}) {
    graph = one_conditional(1, cudaGraphCondTypeIf, 1, 0);
    cudaGraph_t body = bodies[0];
    SHOW(add_conditional(body, handle_of(of_root ? graph : body)));
    add_kernel(bodies[0], 5);
    instantiate(of_root ? "a nested node with a handle of the root" : "a nested node with a handle of its body", graph);
    launch("it");
  }
  graph = one_conditional();
  handle_of(bodies[0]);
  instantiate("an unused handle of a body", graph);
}

void structure() {
  cudaGraph_t graph = one_conditional(1, cudaGraphCondTypeIf, 1, 0), other;
  const cudaGraphNode_t conditional = node;
  const cudaGraph_t body = bodies[0];
  cudaGraphNodeType type;
  cudaGraphNodeGetType(conditional, &type);
  printf("type %d\n", type);
  SHOW(cudaGraphClone(&other, graph));
  SHOW(cudaGraphClone(&other, body));
  SHOW(cudaGraphAddChildGraphNode(&node, fresh(), nullptr, 0, graph));
  SHOW(cudaGraphChildGraphNodeGetGraph(conditional, &other));
  instantiate("a body", body);
  instantiate("once", graph);
  const cudaGraphExec_t first = exec;
  SHOW(cudaGraphNodeSetEnabled(first, conditional, 0));
  cudaGraphNodeParams parameters = {cudaGraphNodeTypeConditional};
  parameters.conditional = {handle_of(fresh()), cudaGraphCondTypeIf, 1};
  SHOW(cudaGraphNodeSetParams(conditional, &parameters));
  SHOW(cudaGraphExecNodeSetParams(first, conditional, &parameters));
  instantiate("twice", graph);
  cudaGraphExecDestroy(first);
  instantiate("after the first has gone", graph);
  graph = one_conditional(1, cudaGraphCondTypeIf, 1, 0);
  SHOW(cudaGraphDestroyNode(node));
  instantiate("without its node", graph);
}

void contents() {
  cudaEvent_t event;
  cudaEventCreate(&event);
  static int pageable;
  int *device, *pinned, *managed;
  cudaMalloc(&device, 8);
  cudaMallocHost(&pinned, 4);
  cudaMallocManaged(&managed, 4);
  const cudaHostNodeParams host = {nothing};
  in_body("a host node", [&](cudaGraph_t body) { return cudaGraphAddHostNode(&node, body, nullptr, 0, &host); });
  in_body("a record", [&](cudaGraph_t body) { return cudaGraphAddEventRecordNode(&node, body, nullptr, 0, event); });
  in_body("a wait", [&](cudaGraph_t body) { return cudaGraphAddEventWaitNode(&node, body, nullptr, 0, event); });
  in_body("an allocation", [&](cudaGraph_t body) {
    cudaMemAllocNodeParams parameters{};
    parameters.poolProps.allocType = cudaMemAllocationTypePinned;
    parameters.poolProps.location.type = cudaMemLocationTypeDevice;
    parameters.bytesize = 4;
    return cudaGraphAddMemAllocNode(&node, body, nullptr, 0, &parameters);
  });
  in_body("a child with a host node", [&](cudaGraph_t body) {
    cudaGraph_t child = fresh();
    cudaGraphAddHostNode(&node, child, nullptr, 0, &host);
    return cudaGraphAddChildGraphNode(&node, body, nullptr, 0, child);
  });
  const auto copy_from = [&](const char* what, int* from) {
    in_body(what, [&](cudaGraph_t body) {
      return cudaGraphAddMemcpyNode1D(&node, body, nullptr, 0, device, from, 4, cudaMemcpyDefault);
    });
  };
  copy_from("a copy from the device", device + 1);
  copy_from("a copy from pinned memory", pinned);
  copy_from("a copy from managed memory", managed);
  copy_from("a copy from pageable memory", &pageable);
  in_body("a copy to an array", [&](cudaGraph_t body) {
    const cudaChannelFormatDesc format = cudaCreateChannelDesc<int>();
    cudaMemcpy3DParms copy{};
    cudaMallocArray(&copy.dstArray, &format, 1, 1);
    copy.srcPtr = {device, 4, 1, 1};
    copy.extent = {1, 1, 1};
    copy.kind = cudaMemcpyDefault;
    return cudaGraphAddMemcpyNode(&node, body, nullptr, 0, &copy);
  });
  in_body("a kernel that launches", [&](cudaGraph_t body) { return add_kernel(body, 0, reinterpret_cast<void*>(parent)); });
}

void values() {
  for (const unsigned value : {0, 1, 2, 3, 256}) {
    printf("value %u\n", value);
    instantiate("if and else", one_conditional(value, cudaGraphCondTypeIf, 2));
    launch("it");
    instantiate("switch", one_conditional(value, cudaGraphCondTypeSwitch, 3));
    launch("it");
  }
}

void updates() {
  instantiate("to update", one_conditional(1, cudaGraphCondTypeIf, 2));
  const cudaGraphNode_t in_else = node;
  update("the amount", one_conditional(1, cudaGraphCondTypeIf, 2, 10));
  launch("it");
  cudaGraph_t graph = one_conditional(0, cudaGraphCondTypeIf, 2, 10);
  update("the default", graph);
  launch("it");
  int amount = 7;
  void* arguments[] = {&amount};
  const cudaKernelNodeParams parameters = {reinterpret_cast<void*>(add), 1, 1, 0, arguments};
  SHOW(cudaGraphExecKernelNodeSetParams(exec, in_else, &parameters));
  launch("it");
  SHOW(cudaGraphNodeSetEnabled(exec, in_else, 0));
  launch("it");
  update("the size", one_conditional(1, cudaGraphCondTypeIf, 1));
  update("the type", one_conditional(1, cudaGraphCondTypeSwitch, 2));
  update("the bodies", one_conditional(1, cudaGraphCondTypeIf, 2, 0));
  instantiate("the graph of an update", graph);
}

int main() {
  setvbuf(stdout, nullptr, _IONBF, 0);
  values();
  updates();
  contents();
  handles();
  structure();
}
