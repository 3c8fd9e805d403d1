// Kernels that fix their own block, and calls that pass vectors. The shapes are those that an H100 gives.
//@ scenarios: block_size block_size_in_graph wrong_block registers_as_arguments
#include "twins.h"

__global__ void __block_size__((64, 1, 1), (2, 1, 1)) count(int* out) {
  if (atomicAdd(out, 1) == 0) out[1] = gridDim.x * 10 + gridDim.y;
}

SCENARIO(block_size) {
  for (const dim3 block : {dim3(1), dim3(64)}) {
    Zeros<int> out(2);
    count<<<dim3(3, 2), block>>>(out);
    EXPECT(out.all() == std::vector({768, 62}));
  }
}

SCENARIO(block_size_in_graph) {
  Zeros<int> out(2);
  void* arguments[] = {&out.at};
  cudaKernelNodeParams given{(void*)count, dim3(3, 2), dim3(1), 0, arguments}, kept;
  cudaGraph_t graph;
  cudaGraphNode_t node;
  cudaGraphExec_t ready;
  OK(cudaGraphCreate(&graph, 0));
  OK(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &given));
  OK(cudaGraphKernelNodeGetParams(node, &kept));
  EXPECT(kept.gridDim.x == 3 && kept.blockDim.x == 1);
  OK(cudaGraphInstantiate(&ready, graph));
  OK(cudaGraphLaunch(ready, 0));
  EXPECT(out.all()[0] == 768);
}

SCENARIO(wrong_block) {
  Zeros<int> out(2);
  count<<<3, 32>>>(out);  //~ [wrong_block] api-error: it was compiled for (64, 1, 1)
  EXPECT(cudaGetLastError() == cudaErrorInvalidValue);
}

const char* const kCalls = R"(.version 8.0
.target sm_90
.address_size 64
.func (.reg .v2 .u64 pair) choose(.reg .v4 .u16 small, .reg .u32 thread, .reg .v2 .u64 large) {
  .reg .u16 chosen;
  .reg .pred odd;
  setp.eq.u32 odd, thread, 1;
  selp.u16 chosen, small.y, small.w, odd;
  cvt.u64.u16 pair.x, chosen;
  selp.u64 pair.y, large.x, large.y, odd;
  ret;
}
.visible .entry calls(.param .u64 out) {
  .reg .v4 .u16 small;
  .reg .v2 .u64 large;
  .reg .v2 .u64 pair;
  .reg .u32 thread;
  .reg .u64 at;
  mov.u32 thread, %tid.x;
  mov.u16 small.x, 1; mov.u16 small.y, 2; mov.u16 small.z, 3; mov.u16 small.w, 4;
  mov.u64 large.x, 5; mov.u64 large.y, 0x800000000;
  call (pair), choose, (small, thread, large);
  ld.param.u64 at, [out];
  mad.wide.u32 at, thread, 16, at;
  st.v2.u64 [at], pair;
  ret;
})";

SCENARIO(registers_as_arguments) {
  Raw<uint64_t> out(4);
  cudaLibrary_t library;
  cudaKernel_t kernel;
  void* arguments[] = {&out.at};
  OK(cudaLibraryLoadData(&library, kCalls, nullptr, nullptr, 0, nullptr, nullptr, 0));
  OK(cudaLibraryGetKernel(&kernel, library, "calls"));
  OK(cudaLaunchKernel(kernel, 1, 2, arguments));
  EXPECT(out.all() == std::vector<uint64_t>({4, 0x800000000, 2, 5}));
}
