// Building one handler for several instruction sets, and picking one at run time.
//
// Only these wrappers carry target attributes, and all that they call is inlined into them. Compiling whole files with
// other flags would let the linker pick an AVX-512 copy of some inline function for everybody.
#pragma once

#include <cstdint>

#include "engine/simt/context.h"

namespace wg::engine {

enum class Simd : uint8_t { kSse2, kAvx2, kAvx512 };

/// The best that this processor has, or less if WARPGRIND_SIMD says sse2 or avx2.
Simd simd_level();

#define WG_AVX2 gnu::target("avx2,fma,f16c,bmi,bmi2,lzcnt,popcnt")
#ifdef __clang__
#define WG_AVX512 gnu::target("avx512f,avx512vl,avx512bw,avx512dq,avx512cd,avx2,fma,f16c,bmi,bmi2,lzcnt,popcnt")
#else
#define WG_AVX512                                                                                            \
  gnu::target(                                                                                               \
      "avx512f,avx512vl,avx512bw,avx512dq,avx512cd,avx2,fma,f16c,bmi,bmi2,lzcnt,popcnt,prefer-vector-width=" \
      "512")
#endif

/// `Body::run<Simd>(args...)`, compiled once for each level.
template <class Body, class Result, class... Args>
struct SimdVariants {
  [[gnu::flatten]] static Result sse2(Args... args) { return Body::template run<Simd::kSse2>(args...); }
  [[gnu::flatten, WG_AVX2]] static Result avx2(Args... args) { return Body::template run<Simd::kAvx2>(args...); }
  [[gnu::flatten, WG_AVX512]] static Result avx512(Args... args) { return Body::template run<Simd::kAvx512>(args...); }

  static auto best() {
    const Simd level = simd_level();
    return level == Simd::kAvx512 ? &avx512 : level == Simd::kAvx2 ? &avx2 : &sse2;
  }
};

/// Everything that Body::run calls is inlined, unless it is marked noinline.
template <class Body>
Handler simd_handler() {
  return SimdVariants<Body, const Instr*, Context&, const Instr*>::best();
}

}  // namespace wg::engine
