#include "engine/simt/simd.h"

#include <algorithm>
#include <cstdlib>
#include <string_view>

namespace wg::engine {
namespace {

Simd detect() {
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("bmi2")) {
    return Simd::kSse2;
  }
  const bool wide = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                    __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                    __builtin_cpu_supports("avx512cd");
  return wide ? Simd::kAvx512 : Simd::kAvx2;
}

Simd allowed() {
  const char* setting = std::getenv("WARPGRIND_SIMD");
  const std::string_view name = setting != nullptr ? setting : "";
  return name == "sse2" ? Simd::kSse2 : name == "avx2" ? Simd::kAvx2 : Simd::kAvx512;
}

}  // namespace

Simd simd_level() {
  static const Simd level = std::min(detect(), allowed());
  return level;
}

}  // namespace wg::engine
