// The real driver's functions, past our hooks.
#pragma once

#include <cuda.h>

#include <string_view>

#include "device/model/cuda_enums.h"

namespace wg::gpu {

/// The C library's dlsym, which the preloaded library hides.
using Dlsym = void* (*)(void*, const char*);
Dlsym next_dlsym();

/// Null if there is no driver, or it lacks the function. Without `load`, also if the program has not loaded it yet.
void* find_driver_function(const char* name, bool load = true);
/// Throws Unsupported in place of null.
void* driver_function(const char* name);

/// Such as "CUDA_ERROR_INVALID_VALUE".
const char* name_of(CUresult result);
const char* description_of(CUresult result);
/// Whether it is a kernel's fault, after which its context can only be reset.
bool is_sticky(CUresult result);

/// For warpgrind's own calls. Throws Unsupported, or after a kernel's fault a quiet device::Error.
void require_success(CUresult result, std::string_view purpose);

}  // namespace wg::gpu

/// The function of this type and exported name. It is for those that some release of cuda.h lacks or renames.
#define WG_DRIVER_AS(name, ...)                                                                                \
  ([] {                                                                                                        \
    static auto* const function = reinterpret_cast<CUresult (*)(__VA_ARGS__)>(wg::gpu::driver_function(name)); \
    return function;                                                                                           \
  }())
#define WG_QUOTED(name) #name
/// The function as cuda.h declares it, in the version that the header picks.
#define WG_DRIVER(name)                                                                                           \
  ([] {                                                                                                           \
    static auto* const function = reinterpret_cast<decltype(&(name))>(wg::gpu::driver_function(WG_QUOTED(name))); \
    return function;                                                                                              \
  }())
