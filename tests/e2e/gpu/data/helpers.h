// Usage of each program: PROGRAM KERNELS SCENARIO. They use only the driver API, so that warpgrind's own driver can stand
// in for a GPU's.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "driver.h"

using Pointer = CUdeviceptr;

struct Parameters {
  Pointer out, spare;
  int count;
};

CUmodule module;

Pointer ints(size_t count) {
  Pointer at = 0;
  CU(cuMemAlloc, &at, count * sizeof(int));
  return at;
}

Pointer pooled_ints(size_t count, CUstream stream) {
  Pointer at = 0;
  CU(cuMemAllocAsync, &at, count * sizeof(int), stream);
  return at;
}

CUstream new_stream(unsigned flags = CU_STREAM_NON_BLOCKING) {
  CUstream stream = nullptr;
  CU(cuStreamCreate, &stream, flags);
  return stream;
}

template <class... Arguments>
void launch(const char* name, int threads, CUstream stream, Arguments... arguments) {
  CUfunction function = nullptr;
  void* pointers[] = {&arguments...};
  CU(cuModuleGetFunction, &function, module, name);
  CU(cuLaunchKernel, function, (threads + 63) / 64, 1, 1, 64, 1, 1, 0, stream, pointers, nullptr);
}

void fill(Pointer out, int count, CUstream stream = nullptr, int offset = 0) { launch("fill", count, stream, out, count, offset); }
void add(Pointer in, Pointer out, int count, CUstream stream = nullptr) { launch("add", count, stream, in, out, count); }
void wait() { CU(cuCtxSynchronize); }

void order(CUstream first, CUstream second) {
  CUevent event = nullptr;
  CU(cuEventCreate, &event, 0);
  CU(cuEventRecord, event, first);
  CU(cuStreamWaitEvent, second, event, 0);
  CU(cuEventDestroy, event);
}

void print(Pointer at) {
  int value = 0;
  CU(cuMemcpyDtoH, &value, at, sizeof value);
  std::printf("%d\n", value);
}

CUgraphExec captured(CUstream stream, const std::function<void()>& work) {
  CUgraph graph = nullptr;
  CUgraphExec exec = nullptr;
  CU(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
  work();
  CU(cuStreamEndCapture, stream, &graph);
  CU(cuGraphInstantiateWithFlags, &exec, graph, 0);
  return exec;
}

void run(const std::map<std::string, std::function<void()>>& scenarios, char** arguments) {
  CUcontext context = nullptr;
  CU(cuInit, 0);
  CU(cuDevicePrimaryCtxRetain, &context, 0);
  CU(cuCtxSetCurrent, context);
  CU(cuModuleLoad, &module, arguments[1]);
  scenarios.at(arguments[2])();
}
