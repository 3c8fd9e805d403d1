// A function of the driver, for programs that link only the runtime.
#pragma once

#include <cuda.h>
#include <cuda_runtime.h>

#define DRIVER_CALL(name) reinterpret_cast<decltype(&name)>(find_driver_call(#name))

inline void* find_driver_call(const char* name) {
  void* function = nullptr;
  cudaGetDriverEntryPointByVersion(name, &function, 12080, 0);
  return function;
}
