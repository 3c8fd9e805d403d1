#include "gpu/driver.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <atomic>

#include "device/model/status.h"
#include "support/error.h"

namespace wg::gpu {

Dlsym next_dlsym() {
  // No lock and no guard: an allocator or a sanitizer may ask before anything has started.
  static constinit std::atomic<Dlsym> next = nullptr;
  if (next == nullptr) next = reinterpret_cast<Dlsym>(dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5"));
  return next;
}

void* find_driver_function(const char* name, bool load) {
  static constinit std::atomic<void*> library = nullptr;
  if (library == nullptr) library = dlopen("libcuda.so.1", RTLD_LAZY | (load ? 0 : RTLD_NOLOAD));
  return library != nullptr ? next_dlsym()(library, name) : nullptr;
}

void* driver_function(const char* name) {
  void* function = find_driver_function(name);
  if (function == nullptr) throw Unsupported(fmt::format("the driver has no `{}`", name));
  return function;
}

const char* name_of(CUresult result) {
  const char* name = nullptr;
  return WG_DRIVER(cuGetErrorName)(result, &name) == CUDA_SUCCESS ? name : "an unknown error";
}

const char* description_of(CUresult result) {
  const char* text = nullptr;
  return WG_DRIVER(cuGetErrorString)(result, &text) == CUDA_SUCCESS ? text : "the driver does not say why";
}

bool is_sticky(CUresult result) {
  return result == CUDA_ERROR_ILLEGAL_ADDRESS || result == CUDA_ERROR_LAUNCH_TIMEOUT || result == CUDA_ERROR_ASSERT ||
         (result >= CUDA_ERROR_HARDWARE_STACK_ERROR && result <= CUDA_ERROR_LAUNCH_FAILED);
}

void require_success(CUresult result, std::string_view purpose) {
  if (is_sticky(result)) throw device::Error::quiet(static_cast<device::Status>(result));
  if (result != CUDA_SUCCESS) throw Unsupported(fmt::format("warpgrind could not {}: {}", purpose, name_of(result)));
}

}  // namespace wg::gpu
