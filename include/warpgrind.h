// Tells warpgrind how a program divides up memory by itself. docs/reference/pools.md is the manual.
//
// The file stands alone and needs no library, so it may be copied into a project. Outside warpgrind each host function
// costs one test of a pointer, and `carve` nothing.
#pragma once

#include <dlfcn.h>

#include <cstddef>

namespace warpgrind {
namespace detail {

enum Request : int { kPool, kEndPool, kRegion, kRelease, kReadOnly, kWritable, kDefined };  // NOLINT(*-enum-size)

inline void describe(const char* call, Request request, const void* first, size_t bytes = 0, const char* name = "") {
  using Describe = void (*)(const char*, Request, const void*, size_t, const char*);
  static const auto tool = reinterpret_cast<Describe>(dlsym(RTLD_DEFAULT, "warpgrindDescribePool"));
  if (tool != nullptr) tool(call, request, first, bytes, name);
}

}  // namespace detail

/// From now on these bytes may be touched only inside regions.
inline void pool(const void* first, size_t bytes, const char* name = "") {
  detail::describe("warpgrind::pool", detail::kPool, first, bytes, name);
}
/// Needed only if the memory lives on.
inline void end_pool(const void* first) { detail::describe("warpgrind::end_pool", detail::kEndPool, first); }

/// The pool hands out a region.
inline void allocated(const void* first, size_t bytes, const char* name = "") {
  detail::describe("warpgrind::allocated", detail::kRegion, first, bytes, name);
}
/// It takes the region back, and the bytes become undefined.
inline void freed(const void* first) { detail::describe("warpgrind::freed", detail::kRelease, first); }

inline void read_only(const void* region) { detail::describe("warpgrind::read_only", detail::kReadOnly, region); }
inline void writable(const void* region) { detail::describe("warpgrind::writable", detail::kWritable, region); }
/// The bytes count as written, as for a pool that clears what it takes back.
inline void defined(const void* first, size_t bytes) {
  detail::describe("warpgrind::defined", detail::kDefined, first, bytes);
}

#ifdef __CUDACC__
/// The same pointer into shared memory, through which only `count` elements may be touched.
template <class T>
__device__ __forceinline__ T* carve(void* first, unsigned count) {
  auto address = static_cast<unsigned>(__cvta_generic_to_shared(first));
  // The low half of this selector leaves the address as it is. warpgrind knows the instruction by the upper half.
  asm("prmt.b32 %0, %0, %1, 0x77673210;" : "+r"(address) : "r"(count * static_cast<unsigned>(sizeof(T))));
  return static_cast<T*>(__cvta_shared_to_generic(address));
}
#endif

}  // namespace warpgrind
