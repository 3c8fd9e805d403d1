// Uses the driver API beside the runtime, rightly and wrongly, by the scenario that its argument names.
#include <cuda.h>

#include <cstdio>
#include <string>

extern "C" __global__ void bump(int* at) { *at += 1; }

int show(CUdeviceptr at) {
  int value = 0;
  cuMemcpyDtoH(&value, at, sizeof value);
  return printf("%d\n", value) < 0;
}

void mapping(const std::string& scenario) {
  const CUmemAllocationProp kind{CU_MEM_ALLOCATION_TYPE_PINNED, {}, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  const CUmemAccessDesc access{kind.location, scenario == "read_only" ? CU_MEM_ACCESS_FLAGS_PROT_READ : CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  const size_t page = 2 << 20;
  CUmemGenericAllocationHandle memory;
  CUdeviceptr at;
  cuMemCreate(&memory, page, &kind, 0), cuMemAddressReserve(&at, 2 * page, 0, 0, 0);
  cuMemMap(at, page, 0, memory, 0), cuMemSetAccess(at, page, &access, 1), cuMemsetD32(at, 41, 1);
  cuMemUnmap(at, page);
  cuMemMap(at + page, page, 0, memory, 0), cuMemSetAccess(at + page, page, &access, 1), cuMemRelease(memory);
  bump<<<1, 1>>>((int*)(scenario == "unmapped" ? at : at + page));
  show(at + page);
  cuMemUnmap(at + page, page), cuMemAddressFree(at, 2 * page);
}

int main(int, char** argv) {
  const std::string scenario = argv[1];
  CUcontext context;
  CUdeviceptr at;
  cuInit(0), cuDevicePrimaryCtxRetain(&context, 0), cuCtxSetCurrent(context);
  cudaMalloc((void**)&at, 4), cudaMemset((void*)at, 0, 4);
  void* arguments[] = {&at};
  CUmodule module;
  CUfunction function;
  if (scenario == "remapped" || scenario == "unmapped" || scenario == "read_only") mapping(scenario);
  if (scenario == "file" && cuModuleLoad(&module, argv[2]) == CUDA_SUCCESS) {
    cuModuleGetFunction(&function, module, "bump");
    cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr), show(at);
  }
  if (scenario == "linked") {
    CUlinkState link;
    void* image;
    cuLinkCreate(0, nullptr, nullptr, &link), cuLinkAddFile(link, CU_JIT_INPUT_OBJECT, argv[2], 0, nullptr, nullptr);
    cuLinkComplete(link, &image, nullptr), cuModuleLoadData(&module, image), cuLinkDestroy(link);
    cuModuleGetFunction(&function, module, "bump");
    cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr), show(at);
  }
  if (scenario == "per_thread" || scenario == "legacy") {
    decltype(&cuLaunchKernel) launch;
    cudaGetDriverEntryPointByVersion("cuLaunchKernel", (void**)&launch, 12000, scenario == "legacy" ? cudaEnableLegacyStream : cudaEnablePerThreadDefaultStream);
    cudaStream_t other;
    cudaStreamCreate(&other), cudaGetFuncBySymbol(&function, (void*)bump);
    bump<<<1, 1, 0, other>>>((int*)at);
    launch(function, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr);
    cudaDeviceSynchronize(), show(at);
  }
  if (scenario == "context_event" || scenario == "early_context_event") {
    CUstream one, other;
    CUevent event;
    cuCtxSynchronize(), cuEventCreate(&event, 0);
    cuStreamCreate(&one, CU_STREAM_NON_BLOCKING), cuStreamCreate(&other, CU_STREAM_NON_BLOCKING);
    if (scenario == "early_context_event") cuCtxRecordEvent(context, event);
    bump<<<1, 1, 0, one>>>((int*)at);
    if (scenario == "context_event") cuCtxRecordEvent(context, event);
    cuStreamWaitEvent(other, event, 0);
    bump<<<1, 1, 0, other>>>((int*)at);
    cuCtxSynchronize(), show(at);
  }
  if (scenario == "released") {
    cuDevicePrimaryCtxRelease(0);  // the runtime still holds it
    bump<<<1, 1>>>((int*)at), show(at);
  }
  if (scenario == "unsupported") printf("%d\n", cuDestroyExternalMemory(nullptr));
  if (scenario == "private") {
    const void* table = nullptr;
    const CUuuid which{};
    const CUresult status = cuGetExportTable(&table, &which);
    printf("%d %d\n", status, table != nullptr);
  }
  cuMemFree(at);
}
