// The driver as NVIDIA's runtime reaches it: opened at run time, with each function from cuGetProcAddress.
#pragma once

#include <cuda.h>
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>

inline void* find_function(const char* name) {
  using Find = CUresult (*)(const char*, void**, int, cuuint64_t, void*);
  static const auto find = reinterpret_cast<Find>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuGetProcAddress_v2"));
  void* function = nullptr;
  if (find(name, &function, 12050, 0, nullptr) != CUDA_SUCCESS || function == nullptr) std::abort();
  return function;
}

#define TRY(name, ...) reinterpret_cast<decltype(&name)>(find_function(#name))(__VA_ARGS__)
/// Ends the program with status 3 if the call fails.
#define CU(name, ...) succeed(reinterpret_cast<decltype(&name)>(find_function(#name))(__VA_ARGS__), #name)

inline void succeed(CUresult result, const char* name) {
  if (result == CUDA_SUCCESS) return;
  std::printf("%s: %d\n", name, result);
  std::exit(3);
}
